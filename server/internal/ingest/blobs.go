package ingest

import (
	"cmp"
	"context"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/text/patch"
)

// upload is how one of a write's channel_blobs came, or a pending write's splice or patch.
type upload struct {
	field    string // its data's name in a fault
	data     []byte // a zlib stream
	plain    string // in its place, the text itself
	isSplice bool
	isPatch  bool
	patch    *patch.Patch  // once it is inflated
	parts    string        // of a splice, once it is inflated
	base     string        // the checkpoint whose state a blob's splice refers to, if it names one
	sha256   string        // of a splice's joined text, if its writer gave it
	borrowed *lastSnapshot // holds the blob's text, if any does
}

// readBlob reads one of channel_blobs into the checkpoint. The blob has no text yet.
func (v *Validator) readBlob(c *Checkpoint, f Fields) {
	blob := text.NewBlob{Channel: f.name("channel"), Action: fold.Action(f.name("step_action")), Version: f.version("version")}
	if !f.members.Has("version") {
		f.invalid("version", "is missing")
	}
	if blob.Action != fold.Delta && blob.Action != fold.Snapshot {
		f.invalid("step_action", "must be %q or %q", fold.Delta, fold.Snapshot)
	}
	up := upload{field: f.path + "data"}
	switch f.name("write_type") {
	case "json":
		if up.plain = f.text("text"); up.plain == "" {
			up.data = f.base64("data", v.limits.Blob, "--max-blob")
		} else if up.field = f.path + "text"; f.Has("data") {
			f.invalid("text", "must not come with data")
		}
	case "splice":
		up.data, up.isSplice = f.base64("data", v.limits.Body, "--max-body"), true
		up.base, up.sha256 = f.optionalName("base", MaxName), f.digest("sha256")
	case "patch":
		up.data, up.isPatch = f.base64("data", v.limits.Body, "--max-body"), true
	default:
		f.invalid("write_type", `must be "json", "splice" or "patch"`)
	}
	c.blobs, c.uploads = append(c.blobs, blob), append(c.uploads, up)
}

// checkBlobs gives each uploaded blob its text. A splice or a patch it only inflates.
func (v *Validator) checkBlobs(ctx context.Context, workflow int64, c *Checkpoint) (err error) {
	for i := 0; i < len(c.uploads) && err == nil; i++ {
		switch up := &c.uploads[i]; {
		case up.isSplice:
			err = v.checkParts(ctx, up)
		case up.isPatch:
			err = v.checkPatch(ctx, up)
		case up.plain != "":
			err = v.checkPlain(ctx, up, &c.blobs[i])
		default:
			err = v.checkBlob(ctx, workflow, up, &c.blobs[i])
		}
		if err == nil {
			err = v.checkTotal(c)
		}
	}
	return err
}

func (v *Validator) checkPlain(ctx context.Context, up *upload, blob *text.NewBlob) error {
	value, err := v.limits.clean(up.field, up.plain, 0)
	if err = cmp.Or(err, reserveText(ctx)(len(value))); err != nil {
		return err
	}
	return v.pack(up.field, value, blob)
}

// spliceEscaping is how much longer than its text a splice may be. Quoting doubles JSON at the most.
const spliceEscaping = 2

func (v *Validator) checkParts(ctx context.Context, up *upload) error {
	const brackets = len(`[""]`)
	parts, err := inflate.Reserved(up.data, spliceEscaping*v.limits.Inflated+brackets, reserveText(ctx))
	if err != nil {
		return v.inflateFault(up.field, err)
	}
	up.parts, err = v.limits.clean(up.field, parts, 2)
	if err == nil && !rawjson.IsList(up.parts) {
		err = refusal.Invalid("%s must inflate to a list of parts", up.field)
	}
	return err
}

func (v *Validator) checkTotal(c *Checkpoint) error {
	total, limit := 0, maxInflatedBlobs*v.limits.Inflated
	for i, up := range c.uploads {
		total += len(c.blobs[i].Text) + len(up.parts)/spliceEscaping
		if up.patch != nil {
			total += up.patch.Size()
		}
	}
	if total > limit {
		return refusal.TooLarge("channel_blobs together inflate past the limit of %d bytes (%d times --max-inflated)", limit, maxInflatedBlobs)
	}
	return nil
}

// Release ends the use of the blobs' text. It may be called on nil.
func (c *Checkpoint) Release() {
	if c == nil {
		return
	}
	for _, up := range c.uploads {
		if up.borrowed != nil {
			up.borrowed.Unlock()
		}
	}
	c.blobs, c.uploads = nil, nil
}

// expected reads what a write takes to be true of its workflow.
func (f Fields) expected() store.Expected {
	expected := store.Expected{Run: f.optionalName("run", MaxName)}
	if f.Has("epoch") {
		expected.Epoch = new(f.Integer("epoch"))
	}
	return expected
}
