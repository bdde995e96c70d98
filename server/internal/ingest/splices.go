package ingest

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/splice"
	"github.com/chatfold/chatfold/server/internal/store"
)

// joinSplices gives each splice among a checkpoint's blobs its text, from the parent's state.
func (w *Writer) joinSplices(ctx context.Context, workflow int64, c *Checkpoint) error {
	if !slices.ContainsFunc(c.uploads, func(up upload) bool { return up.isSplice }) {
		return nil
	}
	parent, err := w.store.Header(ctx, store.Place{Workflow: workflow, ThreadTS: c.header.ParentTS})
	if err != nil {
		return err
	}
	for i := 0; i < len(c.uploads) && err == nil; i++ {
		if !c.uploads[i].isSplice {
			continue
		}
		err = w.joinSplice(ctx, workflow, c, parent, i)
		if errors.Is(err, chats.ErrMissingBlob) {
			err = w.joinSplice(ctx, workflow, c, parent, i)
		}
	}
	return err
}

func (w *Writer) joinSplice(ctx context.Context, workflow int64, c *Checkpoint, parent []store.Header, i int) error {
	up, blob, v := &c.uploads[i], &c.blobs[i], w.validator
	base := ""
	if splice.NeedsBase(up.parts) {
		var err error
		if base, err = w.baseOf(ctx, workflow, c, parent, blob.Channel); err != nil {
			return err
		}
	}
	text, err := splice.Join(up.parts, base, v.limits.Inflated, budget.From(ctx).Take)
	if err != nil {
		return v.spliceFault(up.field, err)
	}
	cleaned, err := v.limits.clean(up.field+", once joined,", text, 0)
	if err != nil {
		return err
	} else if len(cleaned) > v.limits.Inflated {
		return v.inflateFault(up.field, inflate.ErrTooLarge)
	}
	if err := budget.From(ctx).Take(len(cleaned)); err != nil { // for its outline
		return err
	}
	*blob, up.parts = blob.WithText(cleaned), ""
	return cmp.Or(checkItems(up.field, blob), v.checkTotal(c))
}

// baseOf returns a channel's value at the parent, or "" if that is not known for sure.
func (w *Writer) baseOf(ctx context.Context, workflow int64, c *Checkpoint, parent []store.Header, channel string) (string, error) {
	chat, err := w.chats.Open(ctx, workflow)
	if err != nil {
		return "", err
	}
	if c.expected.Epoch == nil {
		c.expected.Epoch = new(chat.Head.Epoch) // or it could copy text from before a redaction to after it
	} else if *c.expected.Epoch != chat.Head.Epoch {
		return "", store.ErrRedacted
	}
	if len(parent) == 0 || chat.StateIsIncomplete(store.Header{ThreadTS: parent[0].ThreadTS, ChannelKeys: []string{channel}}) {
		return "", nil
	}
	values, err := valuesOf(ctx, chat, parent, []string{channel})
	return values[channel], err
}

func (v *Validator) spliceFault(field string, err error) error {
	switch {
	case errors.Is(err, splice.ErrNoBase):
		return refusal.Conflict("no_base", field+" "+err.Error()+"; send the value whole")
	case errors.Is(err, splice.ErrTooLarge):
		return v.inflateFault(field, inflate.ErrTooLarge)
	default:
		return v.inflateFault(field, err)
	}
}
