package ingest

import (
	"cmp"
	"context"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text/splice"
)

// MaxPendingWrites is the limit of one batch. It is stored in one transaction, which SQLite's other writes wait for.
const MaxPendingWrites = 10_000

// PendingBatch is a body of checkpoint_writes_batch that has passed validation.
type PendingBatch struct {
	writes           []store.PendingWrite
	splices, patches []pendingUpload
	base             string // the checkpoint whose state the splices refer to
}

// pendingUpload stands for the data of the batch's write at position.
type pendingUpload struct {
	upload
	position int
}

// PendingWrites reads the body of checkpoint_writes_batch.
func (f Fields) PendingWrites() (PendingBatch, error) {
	const list = "checkpoint_writes"
	threadTS := f.name("thread_ts")
	batch := PendingBatch{base: cmp.Or(f.optionalName("base", MaxName), threadTS)}
	for _, value := range rawjson.Items(f.raw(list, "a list", rawjson.IsList)) {
		if len(batch.writes) == MaxPendingWrites {
			return batch, refusal.TooLarge("%s has more than the limit of %d items; send them in several batches", list, MaxPendingWrites)
		}
		batch.read(threadTS, f.item(list, len(batch.writes), value))
		if f.Err() != nil {
			break
		}
	}
	if len(batch.writes) == 0 {
		f.invalid(list, "is missing or empty")
	}
	return batch, f.Err()
}

func (b *PendingBatch) read(threadTS string, item Fields) {
	item.require("idx")
	const anySize = math.MaxInt // as the body's limit has bound it
	switch {
	case item.Has("splice") && !item.Has("data"):
		up := upload{field: item.path + "splice", data: item.base64("splice", anySize, ""), sha256: item.digest("sha256")}
		b.splices = append(b.splices, pendingUpload{up, len(b.writes)})
	case item.Has("patch") && !item.Has("data"):
		up := upload{field: item.path + "patch", data: item.base64("patch", anySize, "")}
		b.patches = append(b.patches, pendingUpload{up, len(b.writes)})
	default:
		item.require("data")
	}
	b.writes = append(b.writes, store.PendingWrite{
		ThreadTS: threadTS, Task: item.name("task"), Index: item.Integer("idx"), Channel: item.name("channel"),
		WriteType: item.name("write_type"), Data: item.raw("data", "a string", rawjson.IsString),
	})
}

// AddPendingWrites validates and stores one batch.
func (w *Writer) AddPendingWrites(ctx context.Context, workflow int64, body Fields) error {
	return w.store.Batch(ctx, workflow, func(ctx context.Context) error { return w.addPendingWrites(ctx, workflow, body) })
}

func (w *Writer) addPendingWrites(ctx context.Context, workflow int64, body Fields) error {
	expected := body.expected()
	batch, err := body.PendingWrites()
	if err == nil && len(batch.splices) > 0 {
		err = w.joinPending(ctx, w.basesOf(workflow, &expected), batch)
	}
	if err == nil && len(batch.patches) > 0 {
		batch.writes, err = w.patchPending(ctx, workflow, &expected, batch)
	}
	if err != nil || len(batch.writes) == 0 {
		return err
	}
	expected.MostRows = w.validator.limits.ChatRows
	for _, write := range batch.writes {
		// To cut its data is to unquote it, to quote it again to compare, and to make its outline.
		if err := reserveText(ctx)(len(write.Data)); err != nil {
			return err
		}
	}
	err = w.texts.AddPendingWrites(ctx, workflow, batch.writes, expected)
	if errors.Is(err, store.ErrTooManyRows) {
		return refusal.TooLarge("the workflow has reached the limit of %d pending writes (--max-chat-rows)", expected.MostRows)
	}
	return err
}

// joinPending gives each spliced write its data. Together they may be as large as a body that held them whole.
func (w *Writer) joinPending(ctx context.Context, bases *bases, batch PendingBatch) error {
	v, bytesLeft := w.validator, w.validator.limits.Body
	tooLarge := refusal.TooLarge("the splices of checkpoint_writes stand for more than the limit of %d bytes (--max-body)", bytesLeft)
	partsLeft := spliceEscaping * bytesLeft
	for _, spliced := range batch.splices {
		up := spliced.upload
		if err := v.checkParts(ctx, &up); err != nil {
			return err
		} else if partsLeft -= len(up.parts); partsLeft < 0 {
			return tooLarge
		}
		text, err := bases.joinFromState(ctx, batch.base, &up, bytesLeft)
		switch {
		case errors.Is(err, splice.ErrTooLarge):
			return tooLarge
		case err != nil:
			return err
		case !utf8.ValidString(text):
			return refusal.Invalid("%s, once joined, is not UTF-8", up.field)
		}
		bytesLeft -= len(text)
		batch.writes[spliced.position].Data = rawjson.Quote(text)
	}
	return nil
}
