package text

import (
	"context"
	"crypto/sha256"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/lru"
	"github.com/chatfold/chatfold/server/internal/store"
)

// Service writes and loads the texts of a store's blobs and pending writes. Goroutines may share it.
type Service struct {
	store       *store.Store
	packWriters *lru.Cache[int64, *PackWriter]
	recentPacks *recentPacks
}

// NewService returns a service, each of whose caches holds no more than cacheBytes.
func NewService(database *store.Store, cacheBytes int) *Service {
	return &Service{store: database, packWriters: lru.New[int64, *PackWriter](min(catalogMemory, cacheBytes))}
}

// KeepPacks makes it keep packs from one read to the next. Call it before the service is used.
func (s *Service) KeepPacks(changes *feed.Feed, cacheBytes int) {
	s.recentPacks = newRecentPacks(changes, min(recentPacksMemory, cacheBytes))
}

// NewBlob is a blob that has passed validation.
type NewBlob struct {
	Channel, Version string
	Action           fold.Action
	// Text is JSON, maybe with white space around it. Its bytes may be used again once Write returns.
	Text    string
	Outline *Outline // of Text
	SHA256  [sha256.Size]byte
	Items   int // of a chat blob, if it is a list
}

// WithText returns the blob with a text that was not uploaded as such, and so has no SHA-256 of its own.
func (b NewBlob) WithText(text string) NewBlob {
	b.Text, b.Outline = text, Cut(text)
	b.SHA256 = b.Outline.Digest()
	return b
}

// Write is the store's Write, for blobs that have yet to become recipes.
func (s *Service) Write(ctx context.Context, workflow int64, header store.Header, blobs []NewBlob, expected store.Expected) (id int64, err error) {
	texts, rows := make([]NewText, len(blobs)), make([]store.BlobWrite, len(blobs))
	for i, blob := range blobs {
		texts[i].Outline = blob.Outline
		rows[i] = store.BlobWrite{Channel: blob.Channel, Version: blob.Version, Action: blob.Action, Text: blob.Text, SHA256: blob.SHA256}
	}
	err = s.withPiecesAhead(ctx, workflow, expected, texts, func(ctx context.Context, packs *PackWriter) error {
		id, err = s.store.Write(ctx, workflow, header, rows, expected, func(ctx context.Context, tx store.Tx, firstID int64) ([]store.Encoded, error) {
			for i := range texts {
				texts[i].Row = blobRowName(workflow, firstID+int64(i))
			}
			return packs.encodeRows(ctx, tx, texts)
		})
		return err
	})
	return id, err
}

// AddPendingWrites stores the writes of one checkpoint, all or nothing. Of two with one task and index
// the first stays, unless the index is negative or both are interrupts.
func (s *Service) AddPendingWrites(ctx context.Context, workflow int64, writes []store.PendingWrite, expected store.Expected) error {
	writes = store.DistinctWrites(writes)
	texts := make([]NewText, len(writes))
	for i, write := range writes {
		texts[i] = NewText{Outline: CutQuoted(write.Data), Row: pendingRowName(workflow, write)}
	}
	return s.withPiecesAhead(ctx, workflow, expected, texts, func(ctx context.Context, packs *PackWriter) error {
		return s.store.AddPendingWrites(ctx, workflow, writes, expected, func(ctx context.Context, tx store.Tx, _ int64) ([]store.Encoded, error) {
			return packs.encodeRows(ctx, tx, texts)
		})
	})
}

// Store is PackWriter.Store, with the node's writer for the workflow.
func (s *Service) Store(ctx context.Context, workflow, epoch int64, texts []NewText, finish func(context.Context, store.Tx) error) error {
	packs, release, err := s.packWriterFor(ctx, workflow, texts)
	if err != nil {
		return err
	}
	defer release()
	return packs.Store(ctx, epoch, texts, finish)
}

// withPiecesAhead calls write with the workflow's writer, once that has stored most of a large write's pieces.
func (s *Service) withPiecesAhead(ctx context.Context, workflow int64, expected store.Expected, texts []NewText, write func(context.Context, *PackWriter) error) error {
	return s.store.Batch(ctx, workflow, func(ctx context.Context) error { // whose lock comes before the writer's
		packs, release, err := s.packWriterFor(ctx, workflow, texts)
		if err != nil {
			return err
		}
		defer release()
		for i := range texts {
			texts[i].added = 0 // by an earlier try
		}
		if err := packs.storeAhead(ctx, expected, texts); err != nil {
			return err
		}
		return write(ctx, packs)
	})
}
