package ingest

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/text/patch"
)

// checkPatch inflates and parses a patch.
func (v *Validator) checkPatch(ctx context.Context, up *upload) error {
	const withHeader = 2 // times the length of its text
	value, err := inflate.Reserved(up.data, withHeader*max(v.limits.Inflated, v.limits.Body), reserveText(ctx))
	if err != nil {
		return v.inflateFault(up.field, err)
	}
	if up.patch, err = patch.Parse(value); err != nil {
		return refusal.Invalid("%s %v", up.field, err)
	}
	for _, source := range up.patch.Sources {
		for _, name := range []string{source.ThreadTS, source.Channel, source.Version, source.Task} {
			if err := CheckName("each name in the sources of "+up.field, name, MaxName); err != nil {
				return err
			}
		}
	}
	return nil
}

// errHeld means that a patch does not apply, but the workflow has its row already. That is so when a file is imported
// again after a redaction of the copy, and the row then stays as it is.
var errHeld = errors.New("held already")

// applyPatches gives each patch among a checkpoint's blobs its text.
func (w *Writer) applyPatches(ctx context.Context, workflow int64, c *Checkpoint) error {
	unstored := map[patch.Source]string{} // the write's earlier blobs, from which a patch may copy too
	for i := 0; i < len(c.uploads); i++ {
		up, blob := &c.uploads[i], &c.blobs[i]
		name := patch.Source{ThreadTS: c.header.ThreadTS, Channel: blob.Channel, Version: blob.Version, Action: blob.Action}
		if up.isPatch {
			err := w.patchBlob(ctx, patchTarget{workflow, &c.expected, name, unstored}, up, blob)
			if errors.Is(err, errHeld) {
				c.uploads, c.blobs = slices.Delete(c.uploads, i, i+1), slices.Delete(c.blobs, i, i+1)
				i--
				continue
			} else if err != nil {
				return err
			}
		}
		unstored[name] = blob.Text
	}
	return nil
}

func (w *Writer) patchBlob(ctx context.Context, target patchTarget, up *upload, blob *text.NewBlob) error {
	v := w.validator
	if up.patch.Size() > v.limits.Inflated {
		return v.inflateFault(up.field, inflate.ErrTooLarge)
	} else if up.patch.Quoting != 0 {
		return refusal.Invalid("%s has a quoting, which is for pending writes", up.field)
	}
	value, err := w.applyPatch(ctx, target, up)
	if err != nil {
		return err
	}
	if err := v.checkValue(up, value, blob); err != nil {
		return err
	}
	blob.SHA256 = blob.Outline.Digest()
	return nil
}

// patchPending returns a batch's writes, each patch with its data. Together those may be as large as a body.
func (w *Writer) patchPending(ctx context.Context, workflow int64, expected *store.Expected, batch PendingBatch) ([]store.PendingWrite, error) {
	limits := w.validator.limits
	room := limits.Body
	for _, patched := range batch.patches {
		up, write := &patched.upload, &batch.writes[patched.position]
		if err := w.validator.checkPatch(ctx, up); err != nil {
			return nil, err
		} else if room -= up.patch.Size(); room < 0 {
			return nil, refusal.TooLarge("the patches of checkpoint_writes stand for more than the limit of %d bytes (--max-body)", limits.Body)
		}
		name := patch.Source{ThreadTS: write.ThreadTS, Task: write.Task, Index: write.Index}
		value, err := w.applyPatch(ctx, patchTarget{workflow, expected, name, nil}, up)
		if errors.Is(err, errHeld) {
			continue
		} else if err != nil {
			return nil, err
		}
		if write.Data, err = limits.clean(up.field+", once applied,", value, 0); err != nil || !rawjson.IsString(write.Data) {
			return nil, cmp.Or[error](err, refusal.Invalid("%s, once applied, must be a JSON string", up.field))
		}
	}
	return slices.DeleteFunc(batch.writes, func(write store.PendingWrite) bool { return write.Data == "" }), nil
}

// patchTarget is the row that a patch is for, and the request that brings it.
type patchTarget struct {
	workflow int64
	expected *store.Expected
	name     patch.Source
	unstored map[patch.Source]string
}

// applyPatch makes the request expect the epoch that it reads in, or it could copy text from before a redaction to
// after it.
func (w *Writer) applyPatch(ctx context.Context, target patchTarget, up *upload) (string, error) {
	if target.expected.Epoch == nil {
		workflow, err := w.store.Workflow(ctx, target.workflow)
		if err != nil {
			return "", err
		}
		target.expected.Epoch = new(workflow.Head.Epoch)
	}
	if err := reserveText(ctx)(up.patch.Size()); err != nil {
		return "", err
	}
	value, err := up.patch.Apply(func(use func(int, text.Text)) error {
		names := make([]store.TextName, len(up.patch.Sources))
		for i, source := range up.patch.Sources {
			names[i] = rowName(source)
			if value, found := target.unstored[source]; found {
				use(i, text.Uncut(value))
			}
		}
		return w.texts.LoadNamed(ctx, target.workflow, names, use)
	})
	if !errors.Is(err, patch.ErrOtherSource) {
		return value, err
	}
	held, _, err := w.store.Unlocked(target.workflow).NamedRows(ctx, []store.TextName{rowName(target.name)})
	if err != nil || len(held) > 0 {
		return "", cmp.Or(err, errHeld)
	}
	return "", refusal.Conflict("no_base", up.field+" "+patch.ErrOtherSource.Error()+
		": an earlier line is missing, or one of the two workflows was redacted since they were alike")
}

func rowName(s patch.Source) store.TextName {
	return store.TextName{ThreadTS: s.ThreadTS, Channel: s.Channel, Version: s.Version, Action: s.Action, Task: s.Task, Index: s.Index}
}
