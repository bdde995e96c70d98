package api

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/store"
)

// pastWrite is a write that brought a checkpoint or some blobs.
type pastWrite struct {
	threadTS string
	blobs    []fold.Blob
}

// export writes a workflow file. Its lines follow the order of the writes, since blob ids decide folds.
func (a *API) export(c *call) error {
	database := a.Store
	all, err := database.Changes(c.Context(), map[int64]store.LastWrite{c.workflow: {}})
	if err != nil {
		return err
	}
	places, err := database.PendingPlaces(c.Context(), c.workflow)
	if err != nil {
		return err
	}
	if _, err := database.Workflow(c.Context(), c.workflow); err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.response.Header().Set("Content-Type", "application/jsonl")
	writes := pastWrites(all[c.workflow])
	for _, revision := range slices.Sorted(maps.Keys(writes)) {
		line, err := a.exportWrite(c.Context(), c.workflow, writes[revision])
		if err != nil {
			return err
		}
		c.putLine(line)
	}
	for _, place := range places {
		pending, err := database.PendingWrites(c.Context(), []store.Place{place})
		if err != nil {
			return err
		}
		// One to a line, as together they may be more than one body can hold.
		for _, write := range pending[place.ThreadTS] {
			c.putLine(rawjson.Object{}.With("thread_ts", rawjson.Quote(place.ThreadTS)).
				With("checkpoint_writes", "["+pendingFields(nil, write).String()+"]"))
		}
	}
	_, err = database.Workflow(c.Context(), c.workflow) // deleted meanwhile, pending writes may be missing
	return err
}

// In valid JSON a line break is only ever white space.
var withoutLineBreaks = strings.NewReplacer("\n", " ", "\r", " ")

func (r *reply) putLine(line rawjson.Object) { r.put(withoutLineBreaks.Replace(line.String()), "\n") }

func pastWrites(changes store.Changes) map[int64]pastWrite {
	writes := map[int64]pastWrite{}
	for i, checkpoint := range changes.Checkpoints {
		writes[changes.CheckpointRevisions[i]] = pastWrite{threadTS: checkpoint.ThreadTS}
	}
	for i, blob := range changes.Blobs {
		revision := changes.BlobRevisions[i]
		writes[revision] = pastWrite{threadTS: blob.ThreadTS, blobs: append(writes[revision].blobs, blob)}
	}
	return writes
}

func (a *API) exportWrite(ctx context.Context, workflow int64, write pastWrite) (rawjson.Object, error) {
	headers, err := a.Store.Header(ctx, store.Place{Workflow: workflow, ThreadTS: write.threadTS})
	if err != nil {
		return nil, err
	} else if len(headers) == 0 {
		return nil, store.ErrNotFound
	}
	blobs, err := a.exportBlobs(ctx, workflow, write.blobs)
	header := headers[0]
	if header.Checkpoint == "{}" {
		header.Checkpoint = `{"channel_values":null}` // a write may not be empty, and this implies no channel_keys
	}
	channelKeys, _ := json.Marshal(header.ChannelKeys)
	return headerFields(nil, header).With("checkpoint", header.Checkpoint).
		With("channel_keys", string(channelKeys)).With("channel_blobs", rawjson.List(blobs)), err
}

func (a *API) exportBlobs(ctx context.Context, workflow int64, blobs []fold.Blob) (items []string, err error) {
	if len(blobs) == 0 {
		return nil, nil
	}
	spans := make([]store.Span, len(blobs))
	for i, blob := range blobs {
		spans[i] = store.Span{Workflow: workflow, Channel: blob.Channel, First: blob.ID, Last: blob.ID}
	}
	err = a.Store.Blobs(ctx, spans, func(row *store.BlobData) error {
		blob := blobs[len(items)]
		if row.ID != blob.ID || !bytes.Equal(row.SHA256, blob.SHA256[:]) {
			return chats.ErrMissingBlob
		}
		items = append(items, rawjson.Object{}.With("channel", rawjson.Quote(blob.Channel)).
			With("version", rawjson.Quote(blob.Version)).With("write_type", `"json"`).
			With("step_action", rawjson.Quote(string(blob.Action))).
			With("data", `"`+base64.StdEncoding.EncodeToString(row.Data)+`"`).String())
		return nil
	})
	if err == nil && len(items) < len(blobs) {
		err = chats.ErrMissingBlob
	}
	return items, err
}
