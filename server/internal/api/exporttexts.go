package api

import (
	"bytes"
	"encoding/base64"

	"github.com/klauspost/compress/zlib"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/text/patch"
)

// textPacker turns the blobs and pending writes of an export into what a writer would send. A text that repeats
// earlier ones goes as a patch. So does one that a splice has made too large to go whole. It must be closed.
type textPacker struct {
	limits     ingest.Limits
	patches    patch.Maker
	compressor *zlib.Writer
	share      *budget.Share
	taken      int // for the maker
}

// worthAPatch is how many bytes a patch must copy. With fewer the text goes whole, which other programs read more easily.
const worthAPatch = 1 << 10

func newTextPacker(limits ingest.Limits, memory *budget.Budget) *textPacker {
	return &textPacker{limits: limits, compressor: zlib.NewWriter(nil), share: memory.Share()}
}

func (p *textPacker) close() { p.share.Release() }

// patch forgets the earlier texts when there is no memory for them. A longer export is better than none.
func (p *textPacker) patch(source patch.Source, value text.Text) (made string, copied int) {
	made, copied = p.patches.Next(source, value)
	more := p.patches.Weight() - p.taken
	if more > 0 && p.share.Pile(more, p.taken) != nil {
		p.share.Release()
		p.patches, p.taken = patch.Maker{}, 0
	} else if more > 0 {
		p.taken += more
	}
	return made, copied
}

// blob returns one of channel_blobs.
func (p *textPacker) blob(blob *fold.Blob, content *text.Blob) (string, error) {
	item := func(writeType string, data []byte) string {
		return rawjson.Object{}.With("channel", rawjson.Quote(blob.Channel)).With("version", rawjson.Quote(blob.Version)).
			With("write_type", rawjson.Quote(writeType)).With("step_action", rawjson.Quote(string(blob.Action))).
			With("data", inBase64(data)).String()
	}
	value := content.Pieces
	if content.Zlib != nil {
		if len(content.Zlib) <= p.limits.Blob {
			return item("json", content.Zlib), nil
		}
		inflated, err := content.Text(blob.InflatedSize)
		if err != nil {
			return "", err
		}
		value = text.Uncut(inflated)
	}
	made, copied := p.patch(patch.Source{ThreadTS: blob.ThreadTS, Channel: blob.Channel, Version: blob.Version, Action: blob.Action}, value)
	if copied < worthAPatch {
		if whole := compress(p.compressor, value.String()); len(whole) <= p.limits.Blob {
			return item("json", whole), nil
		}
	}
	return item("patch", compress(p.compressor, made)), nil
}

// pendingWrite returns one of checkpoint_writes.
func (p *textPacker) pendingWrite(write store.PendingWrite, data text.Text) string {
	made, copied := p.patch(patch.Source{ThreadTS: write.ThreadTS, Task: write.Task, Index: write.Index}, data)
	if copied < worthAPatch {
		write.Data = data.String()
		whole := pendingFields(nil, write).String()
		if len(`{"thread_ts":,"checkpoint_writes":[]}`)+len(rawjson.Quote(write.ThreadTS))+len(whole) < p.limits.Body {
			return whole
		}
	}
	return pendingNames(nil, write).With("patch", inBase64(compress(p.compressor, made))).String()
}

func compress(compressor *zlib.Writer, value string) []byte {
	var data bytes.Buffer
	compressor.Reset(&data)
	_, _ = compressor.Write([]byte(value)) // a buffer takes everything
	_ = compressor.Close()
	return data.Bytes()
}

func inBase64(data []byte) string { return `"` + base64.StdEncoding.EncodeToString(data) + `"` }
