package ingest

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/zlib"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/lru"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/text"
)

// Validator checks writes without a database. Goroutines may share it.
type Validator struct {
	limits Limits
	recent *lru.Cache[channelOf, *lastSnapshot]
}

type channelOf struct {
	workflow int64
	channel  string
}

// lastSnapshot is the last large snapshot of a recently written channel. It was valid, so the start that the
// next one shares with it need not be inflated, checked or cut again. The write that uses it keeps it locked
// until it is stored, since its text is in these buffers.
type lastSnapshot struct {
	sync.Mutex
	inflate.Snapshots
	outline *text.Outline
	commas  int // no fewer than the snapshot has items
}

// NewValidator returns a validator.
func NewValidator(limits Limits) *Validator {
	const memory = 48 << 20
	return &Validator{limits: limits, recent: lru.New[channelOf, *lastSnapshot](memory)}
}

// worthRemembering is the compressed size from which a snapshot is checked against the last one.
const worthRemembering = 8 << 10

// checkBlob makes sure that an upload inflates to valid JSON, and gives its blob that text.
func (v *Validator) checkBlob(ctx context.Context, workflow int64, up *upload, blob *text.NewBlob) error {
	blob.SHA256 = sha256.Sum256(up.data)
	if blob.Action == fold.Snapshot && len(up.data) >= worthRemembering {
		if clean, err := v.checkAgainstLast(ctx, workflow, up, blob); clean || err != nil {
			return v.inflateFault(up.field, err)
		}
	}
	value, err := inflate.Reserved(up.data, v.limits.Inflated, reserveText(ctx))
	if err != nil {
		return v.inflateFault(up.field, err)
	}
	return v.checkValue(up, value, blob)
}

// checkValue gives a blob a text that must be valid JSON, with the white space around it.
func (v *Validator) checkValue(up *upload, value string, blob *text.NewBlob) error {
	cleaned, err := v.limits.clean(up.field, value, 0)
	if err != nil {
		return err
	} else if cleaned != rawjson.Trim(value) { // it held NaN or Infinity
		return v.pack(up.field, cleaned, blob)
	}
	blob.Text, blob.Outline = value, text.Cut(value)
	return checkItems(up.field, blob)
}

// chatItems counts the items of a list in the chat's channel.
func chatItems(channel, list string) (count int) {
	if channel == fold.ChatChannel {
		for range rawjson.Items(list) {
			count++
		}
	}
	return count
}

// checkItems notes the items of a chat blob. Its limit is on items and keys at any depth, which the commas count.
func checkItems(field string, blob *text.NewBlob) error {
	channel, text := blob.Channel, rawjson.Trim(blob.Text)
	blob.Items = chatItems(channel, text)
	if channel != fold.ChatChannel || strings.Count(text, ",") < maxChatItems {
		return nil
	}
	commas := 0
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = rawjson.StringEnd(text, at) - 1
		case ',':
			commas++
		}
	}
	if commas >= maxChatItems {
		return refusal.Invalid("%s has more than the limit of %d items and keys for %s", field, maxChatItems, channel)
	}
	return nil
}

// checkAgainstLast reports whether a snapshot is sure to pass as it stands. If so, it gives the blob its text.
func (v *Validator) checkAgainstLast(ctx context.Context, workflow int64, up *upload, blob *text.NewBlob) (clean bool, err error) {
	key := channelOf{workflow, strings.Clone(blob.Channel)} // or the cache would hold on to the whole body
	last := v.recent.Get(key, func() (*lastSnapshot, int) { return new(lastSnapshot), 0 })
	if !last.TryLock() {
		return false, nil
	}
	view, err := last.View(up.data, v.limits.Inflated, reserveText(ctx))
	var rest string
	if err == nil {
		rest = last.advance(view)
		cleaned, fault := rawjson.Clean(rest, v.limits.Depth)
		clean = fault == nil && cleaned == rest && (last.commas < maxChatItems || blob.Channel != fold.ChatChannel)
	}
	if !clean {
		v.recent.Remove(key) // and it stays locked, so that nobody goes on from it
		return false, err
	}
	blob.Text, blob.Outline, up.borrowed = view.Text, last.outline, last
	blob.Items = view.Skipped + chatItems(blob.Channel, rest)
	v.recent.Weigh(key, last, last.Weight()+last.outline.Weight())
	return true, nil
}

// advance cuts the next snapshot, and returns as little of it as shows whether it is valid.
func (l *lastSnapshot) advance(view inflate.View) (rest string) {
	earlier := l.outline
	l.outline, rest = text.CutAfter(earlier, view.Previous, view.Text, view.Same), view.Rest
	if view.Skipped == 0 {
		l.commas = 0
		if earlier != nil {
			rest = rawjson.Trim(l.outline.Abridged(earlier))
		}
	}
	l.commas += strings.Count(rest, ",")
	return rest
}

func (v *Validator) inflateFault(field string, err error) error {
	switch {
	case err == nil || errors.As(err, new(*refusal.Error)):
		return err
	case errors.Is(err, inflate.ErrTooLarge):
		return refusal.TooLarge("%s inflates past the limit of %d bytes (--max-inflated)", field, v.limits.Inflated)
	default:
		return refusal.Invalid("%s %v", field, err)
	}
}

// pack gives a blob valid JSON that the server made, within the limits that a writer's own would have to meet.
func (v *Validator) pack(field, text string, blob *text.NewBlob) error {
	if len(text) > v.limits.Inflated {
		return v.inflateFault(field, inflate.ErrTooLarge)
	}
	if len(text) > v.limits.Blob/2 && compressedSize(text) > v.limits.Blob {
		return refusal.TooLarge("%s compresses to more than the limit of %d bytes (--max-blob)", field, v.limits.Blob)
	}
	*blob = blob.WithText(text)
	return checkItems(field, blob)
}

type byteCount int

func (c *byteCount) Write(data []byte) (int, error) {
	*c += byteCount(len(data))
	return len(data), nil
}

func compressedSize(text string) int {
	var size byteCount
	compressor := zlib.NewWriter(&size)
	writeInParts(compressor, text)
	_ = compressor.Close()
	return int(size)
}

// writeInParts gives a text to a writer that cannot fail, without making a copy of all of it.
func writeInParts(to io.Writer, text string) {
	_, _ = io.Copy(to, struct{ io.Reader }{strings.NewReader(text)})
}
