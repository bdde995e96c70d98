package api

import (
	"bytes"
	"encoding/base64"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/deflate"
	"github.com/chatfold/chatfold/server/internal/text"
)

// blobPacker turns the blobs of an export back into what a writer would send. It must be closed.
type blobPacker struct {
	maxBlob int
	// Snapshots mostly start as the one before did, and a series compresses that once.
	series map[string]*deflate.Series
}

func newBlobPacker(maxBlob int) *blobPacker {
	return &blobPacker{maxBlob: maxBlob, series: map[string]*deflate.Series{}}
}

func (p *blobPacker) close() {
	for _, series := range p.series {
		series.Close()
	}
}

// item returns a blob as one of channel_blobs. One that is past --max-blob, as a splice can make it, goes as a
// splice of one literal part, which that limit does not bind.
func (p *blobPacker) item(blob *fold.Blob, content *text.Blob) (string, error) {
	data, writeType := content.Zlib, "json"
	if data == nil || len(data) > p.maxBlob {
		text, err := content.Text(blob.InflatedSize)
		if err != nil {
			return "", err
		}
		data = p.compress(blob, text)
		if len(data) > p.maxBlob {
			data, writeType = p.compress(blob, "["+rawjson.Quote(rawjson.Trim(text))+"]"), "splice"
		}
	}
	return rawjson.Object{}.With("channel", rawjson.Quote(blob.Channel)).With("version", rawjson.Quote(blob.Version)).
		With("write_type", rawjson.Quote(writeType)).With("step_action", rawjson.Quote(string(blob.Action))).
		With("data", `"`+base64.StdEncoding.EncodeToString(data)+`"`).String(), nil
}

func (p *blobPacker) compress(blob *fold.Blob, text string) []byte {
	// A series holds the text of its last two streams, so only a few are kept, and none for the largest.
	const shortest, longest, most = 128 << 10, 8 << 20, 2
	worthASeries := blob.Action == fold.Snapshot && len(text) > shortest && len(text) < longest
	if worthASeries && p.series[blob.Channel] == nil && len(p.series) < most {
		p.series[blob.Channel] = deflate.NewSeries(2)
	}
	series := p.series[blob.Channel]
	if series == nil || !worthASeries {
		series = deflate.NewSeries(1)
		defer series.Close()
	}
	var data bytes.Buffer
	series.Begin(&data)
	series.Add(text)
	series.End()
	return data.Bytes()
}
