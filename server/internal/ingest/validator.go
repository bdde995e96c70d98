package ingest

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/zlib"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/lru"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
)

// Validator checks writes without a database. Goroutines may share it.
type Validator struct {
	limits Limits
	// The last large snapshot of recently written channels. It was valid, so what the next one shares
	// with it need not be inflated or checked again.
	recent *lru.Cache[channelOf, *lastSnapshot]
}

type channelOf struct {
	workflow int64
	channel  string
}

type lastSnapshot struct {
	sync.Mutex
	inflate.Snapshots
	commas int // in every result since it was empty, and so no fewer than the snapshot has items
}

// NewValidator returns a validator.
func NewValidator(limits Limits) *Validator {
	const memory = 64 << 20
	return &Validator{limits: limits, recent: lru.New[channelOf, *lastSnapshot](memory)}
}

// worthRemembering is the stored size from which a snapshot is checked against the last one.
const worthRemembering = 32 << 10

// checkBlob makes sure that a blob inflates to valid JSON, and rewrites one that holds NaN or Infinity.
func (v *Validator) checkBlob(workflow int64, field string, blob *store.NewBlob) error {
	if blob.Action == fold.Snapshot && len(blob.Data) >= worthRemembering {
		key := channelOf{workflow, strings.Clone(blob.Channel)} // or the cache would hold on to the whole body
		if clean, err := v.checkAgainstLast(key, blob); clean || err != nil {
			return v.inflateFault(field, err)
		}
	}
	text, err := inflate.Text(blob.Data, v.limits.Inflated)
	if err != nil {
		return v.inflateFault(field, err)
	}
	cleaned, err := v.limits.clean(field, text, 0)
	if err != nil {
		return err
	}
	if blob.InflatedSize = len(text); cleaned != rawjson.Trim(text) {
		return v.pack(field, cleaned, blob)
	}
	blob.Text = cleaned
	return checkItems(field, blob.Channel, cleaned)
}

// checkItems counts the items and keys of a chat blob, at any depth, by the commas between them.
func checkItems(field, channel, text string) error {
	if channel != fold.ChatChannel || strings.Count(text, ",") < maxChatItems {
		return nil
	}
	commas, quoted := 0, false
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case c == '\\':
			at++
		case c == '"':
			quoted = !quoted
		case c == ',' && !quoted:
			commas++
		}
	}
	if commas >= maxChatItems {
		return refusal.Invalid("%s has more than the limit of %d items and keys for %s", field, maxChatItems, channel)
	}
	return nil
}

// checkAgainstLast reports whether a snapshot is sure to pass as it stands.
func (v *Validator) checkAgainstLast(key channelOf, blob *store.NewBlob) (clean bool, err error) {
	last := v.recent.Get(key, func() (*lastSnapshot, int) { return new(lastSnapshot), 0 })
	last.Lock()
	defer last.Unlock()
	rest, err := last.Next(blob.Data, v.limits.Inflated)
	if err == nil {
		cleaned, fault := rawjson.Clean(rest, v.limits.Depth)
		last.commas += strings.Count(rest, ",")
		fewItems := last.commas < maxChatItems || blob.Channel != fold.ChatChannel
		clean, blob.InflatedSize = fault == nil && cleaned == rest && fewItems, last.Size()
	}
	if !clean {
		last.Snapshots, last.commas = inflate.Snapshots{}, 0
	}
	v.recent.Weigh(key, last, 256+last.Weight())
	return clean, err
}

func (v *Validator) inflateFault(field string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, inflate.ErrTooLarge):
		return refusal.TooLarge("%s inflates past the limit of %d bytes (--max-inflated)", field, v.limits.Inflated)
	default:
		return refusal.Invalid("%s %v", field, err)
	}
}

var packers = sync.Pool{New: func() any { return zlib.NewWriter(nil) }}

// pack makes a blob of text, within the limits that a writer's own would have to meet.
func (v *Validator) pack(field, text string, blob *store.NewBlob) error {
	if len(text) > v.limits.Inflated {
		return v.inflateFault(field, inflate.ErrTooLarge)
	}
	if err := checkItems(field, blob.Channel, text); err != nil {
		return err
	}
	var data bytes.Buffer
	packer := packers.Get().(*zlib.Writer)
	defer packers.Put(packer)
	packer.Reset(&data)
	_, _ = io.WriteString(packer, text) // a buffer takes everything
	_ = packer.Close()
	if data.Len() > v.limits.Blob {
		return refusal.TooLarge("%s compresses to more than the limit of %d bytes (--max-blob)", field, v.limits.Blob)
	}
	blob.Data, blob.InflatedSize, blob.Text = data.Bytes(), len(text), text
	return nil
}
