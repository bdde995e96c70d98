package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/lists"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/workflowfile"
)

// export is a workflow file on its way out.
type export struct {
	*API
	workflow int64
	lines    *fileLines
	texts    *textPacker
}

func (a *API) export(c *call) error {
	ctx := c.Context()
	row, err := a.Store.Row(ctx, c.workflow)
	if err != nil {
		return err
	}
	// The records come before the writes, so that they name no checkpoint that the file lacks.
	records, err := a.Store.Records(ctx, c.workflow)
	if err != nil {
		return err
	}
	chat, err := a.Chats.Open(ctx, c.workflow)
	if err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.response.Header().Set("Content-Type", "application/jsonl")
	e := export{a, c.workflow, &fileLines{out: c.reply, limit: a.Limits.Body}, newTextPacker(a.Limits, a.Budget)}
	defer e.texts.close()
	e.lines.field("workflow", exportedDescription(row))
	if err := e.checkpoints(ctx, chat); err != nil {
		return err
	}
	if err := e.pendingWrites(ctx); err != nil {
		return err
	}
	e.records(records)
	// Deleted or redacted meanwhile, the file may lack lines or mix two texts.
	workflow, err := a.Store.Workflow(ctx, c.workflow)
	if err != nil {
		return err
	} else if workflow.Head.Epoch != row.Head.Epoch {
		return store.ErrRedacted
	}
	e.lines.end()
	return nil
}

// exportedDescription is a body that would create the workflow again. A title that was not given is left out,
// so that the copy makes its own.
func exportedDescription(row store.Row) string {
	fields := rawjson.Object{}.With("format", number(workflowfile.Format)).With("key", rawjson.QuoteOrNull(row.Key)).With("goal", row.Goal).
		With("owner", rawjson.QuoteOrNull(row.Owner)).With("title", rawjson.QuoteOrNull(row.Title)).With("metadata", row.Metadata).
		With("created_at", lists.Timestamp(row.CreatedAt)).With("updated_at", lists.Timestamp(row.UpdatedAt))
	if row.StatusEvent != "" {
		fields = fields.With("status_event", rawjson.Quote(row.StatusEvent))
	}
	if row.Pinned {
		fields = fields.With("pinned", "true")
	}
	if row.Archived {
		fields = fields.With("archived", "true")
	}
	if row.TitleByUser {
		fields = fields.With("title_by_user", "true")
	}
	return fields.String()
}

// checkpoints follows the order of the writes, since blob ids decide folds.
func (e export) checkpoints(ctx context.Context, chat *chats.Chat) error {
	write := &writeLines{lines: e.lines, limits: e.Limits}
	forHeader, forBlob := e.Budget.Share(), e.Budget.Share()
	defer forHeader.Release()
	defer forBlob.Release()
	forBlobSize := 0 // only grows, so that an export that is under way is seldom cut off for lack of memory
	ahead := &headersAhead{store: e.Store, workflow: e.workflow, share: e.Budget.Share()}
	defer ahead.share.Release()
	err := chat.Replay(ctx, func(threadTS string, following []string) error {
		write.end()
		forHeader.Release()
		header, err := ahead.get(ctx, threadTS, following)
		if err != nil {
			return err
		}
		ctx := budget.With(ctx, forHeader)
		err = e.Store.WithText(ctx, e.workflow, header, func(header store.Header) error {
			write.begin(header)
			return nil
		})
		if err != nil {
			return err
		}
		return forHeader.Wait(ctx, 2*len(write.full))
	}, func(blob *fold.Blob, content *text.Blob) error {
		if more := 4*blob.InflatedSize - forBlobSize; more > 0 {
			if err := forBlob.Wait(ctx, more); err != nil {
				return err
			}
			forBlobSize += more
		}
		item, err := e.texts.blob(blob, content)
		if err == nil {
			write.add(item, blob.InflatedSize)
		}
		return err
	})
	if err == nil {
		write.end()
	}
	return err
}

// headersAhead reads headers many at a time, since each read is a round trip to the database.
type headersAhead struct {
	store    *store.Store
	workflow int64
	share    *budget.Share
	read     []store.Header
}

func (h *headersAhead) get(ctx context.Context, threadTS string, following []string) (header store.Header, err error) {
	const atOnce = 32
	isWanted := func(header store.Header) bool { return header.ThreadTS == threadTS }
	if !slices.ContainsFunc(h.read, isWanted) {
		places := []store.Place{{Workflow: h.workflow, ThreadTS: threadTS}}
		for _, next := range following[:min(len(following), atOnce-1)] {
			places = append(places, store.Place{Workflow: h.workflow, ThreadTS: next})
		}
		ctx := budget.With(ctx, h.share)
		h.share.Release()
		if h.read, err = h.store.HeadersAt(ctx, places); err != nil { // there may be memory for one
			h.share.Release()
			h.read, err = h.store.HeadersAt(ctx, places[:1])
		}
	}
	if at := slices.IndexFunc(h.read, isWanted); err == nil && at >= 0 {
		return h.read[at], nil
	}
	return header, cmp.Or(err, store.ErrNotFound)
}

func (e export) pendingWrites(ctx context.Context) error {
	places, err := e.Store.PendingPlaces(ctx, e.workflow)
	if err != nil {
		return err
	}
	loader := e.Texts.Loader(ctx, e.workflow)
	defer loader.Close()
	const placesAtOnce = 16
	for some := range slices.Chunk(places, placesAtOnce) {
		if err := e.pendingWritesOf(ctx, loader, some); err != nil {
			return err
		}
	}
	return nil
}

func (e export) pendingWritesOf(ctx context.Context, loader *text.Loader, places []store.Place) error {
	page, err := loader.PendingPage(ctx, places)
	if errors.Is(err, budget.ErrNeverFits) && len(places) > 1 {
		if err := e.pendingWritesOf(ctx, loader, places[:len(places)/2]); err != nil {
			return err
		}
		return e.pendingWritesOf(ctx, loader, places[len(places)/2:])
	} else if err != nil {
		return err
	}
	defer page.Close()
	for i := 0; i < len(places) && err == nil; i++ {
		// One to a line, as together they may be more than one body can hold.
		err = page.EachInPieces(ctx, places[i].ThreadTS, func(write store.PendingWrite, data text.Text) {
			e.lines.add(aWrite, `"thread_ts":`+rawjson.Quote(write.ThreadTS)+`,"checkpoint_writes":[`+e.texts.pendingWrite(write, data)+"]", 0)
		})
	}
	return err
}
