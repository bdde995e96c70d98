package store

import (
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"
)

// BlobData is a blob as a zlib stream.
type BlobData struct {
	Workflow, ID int64
	SHA256, Data []byte
}

var packers = sync.Pool{New: func() any { writer, _ := zlib.NewWriterLevel(nil, zlib.DefaultCompression); return writer }}

// Compressed returns the blob as a zlib stream.
func (b *Blob) Compressed() []byte {
	if b.Zlib != nil {
		return b.Zlib
	}
	var data bytes.Buffer
	writer := packers.Get().(*zlib.Writer)
	defer packers.Put(writer)
	writer.Reset(&data)
	_, _ = io.WriteString(writer, b.Shared.String())
	_ = writer.Close()
	return data.Bytes()
}

// Blobs is Loader.Blobs for callers that still want zlib streams.
func (s *Store) Blobs(ctx context.Context, spans []Span, each func(*BlobData) error) error {
	loader := s.Loader(ctx, spans[0].Workflow)
	defer loader.Close()
	blobs, err := loader.Blobs(ctx, spans)
	for i := 0; i < len(blobs) && err == nil; i++ {
		err = each(&BlobData{spans[0].Workflow, blobs[i].ID, blobs[i].SHA256[:], blobs[i].Compressed()})
	}
	return err
}

// PendingWrites is PendingPage for callers that still want all at once.
func (s *Store) PendingWrites(ctx context.Context, places []Place) (map[string][]PendingWrite, error) {
	page, err := s.PendingPage(ctx, places)
	if err != nil {
		return nil, err
	}
	defer page.Close()
	found := map[string][]PendingWrite{}
	for i := 0; i < len(places) && err == nil; i++ {
		err = page.Each(ctx, places[i].ThreadTS, func(w PendingWrite) { found[w.ThreadTS] = append(found[w.ThreadTS], w) })
	}
	return found, err
}

// SaveHistory is SaveHistoryAt for a workflow that was never redacted.
func (s *Store) SaveHistory(ctx context.Context, workflow int64, data []byte) error {
	return s.SaveHistoryAt(ctx, workflow, 0, data)
}
