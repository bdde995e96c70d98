package api

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
)

// export writes a workflow file. Its lines follow the order of the writes, since blob ids decide folds.
func (a *API) export(c *call) error {
	ctx := c.Context()
	chat, err := a.Chats.Open(ctx, c.workflow)
	if err != nil {
		return err
	}
	row, err := a.Store.Row(ctx, c.workflow)
	if err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.response.Header().Set("Content-Type", "application/jsonl")
	packer, lines := newBlobPacker(a.Limits.Blob), &writeLines{out: c.reply, limits: a.Limits, description: exportedDescription(row)}
	defer packer.close()
	forHeader, forBlob := a.Budget.Share(), a.Budget.Share()
	defer forHeader.Release()
	defer forBlob.Release()
	blobRoom := 0 // only grows, so that an export that is under way is seldom cut off for lack of memory
	err = chat.Replay(ctx, func(threadTS string) error {
		lines.end()
		forHeader.Release()
		ctx := budget.With(ctx, forHeader)
		headers, err := a.Store.Header(ctx, store.Place{Workflow: c.workflow, ThreadTS: threadTS})
		if err != nil {
			return err
		} else if len(headers) == 0 {
			return store.ErrNotFound
		}
		err = a.Store.WithText(ctx, c.workflow, headers[0], func(header store.Header) error {
			lines.begin(header)
			return nil
		})
		if err != nil {
			return err
		}
		return forHeader.Wait(ctx, 2*len(lines.full))
	}, func(blob *fold.Blob, content *text.Blob) error {
		if more := 4*blob.InflatedSize - blobRoom; more > 0 {
			if err := forBlob.Wait(ctx, more); err != nil {
				return err
			}
			blobRoom += more
		}
		item, err := packer.item(blob, content)
		if err == nil {
			lines.add(item, blob.InflatedSize)
		}
		return err
	})
	if err != nil {
		return err
	}
	lines.end()
	lines.describe("", 0)
	forHeader.Release()
	forBlob.Release() // or a large pending write could wait for the export's own memory
	if err := a.exportPendingWrites(ctx, c); err != nil {
		return err
	}
	// Deleted or redacted meanwhile, the file may lack lines or mix two texts.
	workflow, err := a.Store.Workflow(ctx, c.workflow)
	if err == nil && workflow.Head.Epoch != chat.Head.Epoch {
		return store.ErrRedacted
	}
	return err
}

func (a *API) exportPendingWrites(ctx context.Context, c *call) error {
	places, err := a.Store.PendingPlaces(ctx, c.workflow)
	if err != nil {
		return err
	}
	const placesAtOnce = 16
	for some := range slices.Chunk(places, placesAtOnce) {
		if err := a.exportPendingOf(ctx, c, some); err != nil {
			return err
		}
	}
	return nil
}

func (a *API) exportPendingOf(ctx context.Context, c *call, places []store.Place) error {
	page, err := a.Texts.PendingPage(ctx, places)
	if errors.Is(err, budget.ErrNeverFits) && len(places) > 1 {
		if err := a.exportPendingOf(ctx, c, places[:len(places)/2]); err != nil {
			return err
		}
		return a.exportPendingOf(ctx, c, places[len(places)/2:])
	} else if err != nil {
		return err
	}
	defer page.Close()
	for i := 0; i < len(places) && err == nil; i++ {
		// One to a line, as together they may be more than one body can hold.
		err = page.Each(ctx, places[i].ThreadTS, func(write store.PendingWrite) {
			c.put(`{"thread_ts":`, rawjson.Quote(write.ThreadTS), `,"checkpoint_writes":[`, pendingFields(nil, write).String(), "]}\n")
		})
	}
	return err
}
