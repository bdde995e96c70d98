package ingest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text/splice"
)

// joinSplices gives each splice among a checkpoint's blobs its text.
func (w *Writer) joinSplices(ctx context.Context, workflow int64, c *Checkpoint) (err error) {
	bases := w.basesOf(workflow, &c.expected)
	for i := 0; i < len(c.uploads) && err == nil; i++ {
		if c.uploads[i].isSplice {
			err = w.joinSplice(ctx, bases, c, i)
		}
	}
	return err
}

func (w *Writer) joinSplice(ctx context.Context, bases *bases, c *Checkpoint, i int) (err error) {
	up, blob, v := &c.uploads[i], &c.blobs[i], w.validator
	var text string
	if up.base != "" {
		text, err = bases.joinFromState(ctx, up.base, up, v.limits.Inflated)
	} else {
		text, err = bases.joinFromChannel(ctx, c.header.ParentTS, blob.Channel, up, v.limits.Inflated)
	}
	if errors.Is(err, splice.ErrTooLarge) {
		return v.inflateFault(up.field, inflate.ErrTooLarge)
	} else if err != nil {
		return err
	}
	cleaned, err := v.limits.clean(up.field+", once joined,", text, 0)
	if err != nil {
		return err
	} else if len(cleaned) > v.limits.Inflated {
		return v.inflateFault(up.field, inflate.ErrTooLarge)
	}
	*blob, up.parts = blob.WithText(cleaned), ""
	return cmp.Or(checkItems(up.field, blob), v.checkTotal(c))
}

// bases reads what the splices of one request refer to. It makes the request expect the epoch that it reads in,
// or a splice could copy text from before a redaction to after it.
type bases struct {
	*Writer
	workflow int64
	expected *store.Expected
	states   map[string]splice.State // by thread_ts, with the channels that were needed so far
}

func (w *Writer) basesOf(workflow int64, expected *store.Expected) *bases {
	return &bases{Writer: w, workflow: workflow, expected: expected, states: map[string]splice.State{}}
}

// joinFromChannel joins a splice whose paths lead into one channel's value. Past the limit, it gives splice.ErrTooLarge.
func (b *bases) joinFromChannel(ctx context.Context, threadTS, channel string, up *upload, limit int) (text string, err error) {
	base := ""
	if splice.NeedsBase(up.parts) {
		if base, err = b.value(ctx, threadTS, channel); err != nil {
			return "", err
		}
	}
	text, err = splice.Join(up.parts, base, limit, reserveText(ctx))
	return text, up.checkJoined(text, err)
}

// joinFromState is joinFromChannel for a splice whose paths begin with a channel's name.
func (b *bases) joinFromState(ctx context.Context, threadTS string, up *upload, limit int) (string, error) {
	if b.states[threadTS] == nil {
		b.states[threadTS] = splice.State{}
	}
	state := b.states[threadTS]
	for channel := range state.Lacking(up.parts) {
		value, err := b.value(ctx, threadTS, channel)
		if err != nil {
			return "", err
		} else if value == "" {
			break // and joining says so
		}
		state.Add(channel, value)
	}
	text, err := state.Join(up.parts, limit, reserveText(ctx))
	return text, up.checkJoined(text, err)
}

// value returns a channel's value at a checkpoint, or "" if that is not known for sure.
func (b *bases) value(ctx context.Context, threadTS, channel string) (string, error) {
	value, err := b.read(ctx, threadTS, channel)
	if errors.Is(err, chats.ErrMissingBlob) {
		value, err = b.read(ctx, threadTS, channel)
	}
	if err != nil {
		return "", err
	}
	return value, reserveOnce(ctx)(len(value))
}

func (b *bases) read(ctx context.Context, threadTS, channel string) (string, error) {
	header, err := b.store.Header(ctx, store.Place{Workflow: b.workflow, ThreadTS: threadTS})
	if err != nil {
		return "", err
	}
	chat, err := b.chats.Open(ctx, b.workflow)
	if err != nil {
		return "", err
	}
	if b.expected.Epoch == nil {
		b.expected.Epoch = new(chat.Head.Epoch)
	} else if *b.expected.Epoch != chat.Head.Epoch {
		return "", store.ErrRedacted
	}
	if len(header) == 0 || chat.StateIsIncomplete(store.Header{ThreadTS: threadTS, ChannelKeys: []string{channel}}) {
		return "", nil
	}
	values, err := valuesOf(ctx, chat, header, []string{channel})
	return values[channel], err
}

// checkJoined takes the outcome of joining a splice, and refuses a text that is not the one that its writer meant.
func (up *upload) checkJoined(text string, err error) error {
	switch {
	case errors.Is(err, splice.ErrNoBase):
		return refusal.Conflict("no_base", up.field+" "+err.Error()+"; send the value whole")
	case errors.Is(err, splice.ErrTooLarge) || errors.As(err, new(*refusal.Error)):
		return err
	case err != nil:
		return refusal.Invalid("%s %v", up.field, err)
	case up.sha256 != "" && up.sha256 != digestOf(text):
		return refusal.Conflict("no_base", up.field+", once joined, does not have its sha256; send the value whole")
	}
	return nil
}

func digestOf(text string) string {
	hash := sha256.New()
	writeInParts(hash, text)
	return string(hash.Sum(nil))
}

// digest reads the bytes of a SHA-256, which are none if it is absent.
func (f Fields) digest(name string) string {
	sum, err := hex.DecodeString(f.text(name))
	if f.Has(name) && (err != nil || len(sum) != sha256.Size) {
		f.invalid(name, "must be 64 hexadecimal digits")
	}
	return string(sum)
}
