package live

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/history"
	"github.com/chatfold/chatfold/internal/items"
	"github.com/chatfold/chatfold/server/internal/chats"
)

// topic is the subscribers of one workflow, who share each load.
type topic struct {
	workflow int64
	sockets  map[*socket]struct{} // under the hub's mutex

	// The clock ticks whenever someone needs news. A round serves all who needed them before it began.
	clock   atomic.Int64
	opening sync.Mutex
	round   atomic.Pointer[round]
}

// round is one look at the workflow, and what subscribers have loaded of it so far.
type round struct {
	began        int64
	err          error
	chat         *chats.Chat
	alternatives string
	frames       frames

	mutex  sync.Mutex
	items  map[int64]blobItem // by blob id
	values map[string]string  // channel_values, by the channels asked for
}

// blobItem is a blob as an item of an update.
type blobItem struct {
	text    []byte // nil if it must come as a step
	hasEdit bool
}

// roundAfter returns a round that began no earlier than a tick.
func (t *topic) roundAfter(ctx context.Context, service *chats.Service, tick int64) *round {
	t.opening.Lock()
	defer t.opening.Unlock()
	if r := t.round.Load(); r != nil && r.began >= tick {
		return r
	}
	r := &round{began: t.clock.Load(), alternatives: "{}", items: map[int64]blobItem{}, values: map[string]string{}}
	if r.chat, r.err = service.Open(ctx, t.workflow); r.err == nil && len(r.chat.Latest.Alternatives) > 0 {
		text, _ := json.Marshal(r.chat.Latest.Alternatives)
		r.alternatives = string(text)
	}
	t.round.Store(r)
	return r
}

const (
	largestSnapshotItem = 64 << 10
	// A longer backlog comes as steps from the cache, which loads no blob.
	maxBacklogBlobs, maxBacklogBytes = 64, 512 << 10
)

// blobItems returns an item for each of the blobs that a client may fold itself, and nil for the others.
func (r *round) blobItems(ctx context.Context, view *fold.View, blobs []*fold.Blob, takesEdits bool) ([][]byte, error) {
	sent := make([][]byte, len(blobs))
	if len(blobs) > maxBacklogBlobs {
		return sent, nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var wanted []*fold.Blob
	size := 0
	for _, blob := range blobs {
		if blob.Action == fold.Snapshot && blob.InflatedSize > largestSnapshotItem {
			continue
		}
		if _, loaded := r.items[blob.ID]; !loaded {
			wanted = append(wanted, blob)
		}
		size += blob.InflatedSize
	}
	if size > maxBacklogBytes && len(blobs) > 1 {
		return sent, nil
	}
	texts, err := r.chat.Texts(ctx, wanted)
	if err != nil {
		return nil, err
	}
	for _, blob := range wanted {
		value, item := texts[blob.ID], blobItem{}
		// The view may hide the very field that tells two entries without ids apart.
		if blob.Action == fold.Delta || !history.HasEntryWithoutID(value) {
			item = blobItem{items.AppendBlob(nil, blob, view.Value(value)), history.HasEdit(value)}
		}
		r.items[blob.ID] = item
	}
	for i, blob := range blobs {
		if item := r.items[blob.ID]; takesEdits || !item.hasEdit {
			sent[i] = item.text
		}
	}
	return sent, nil
}

func (r *round) channelValues(ctx context.Context, channels []string) (string, error) {
	if len(channels) == 0 {
		return "{}", nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	key := strings.Join(channels, "\x00")
	if _, loaded := r.values[key]; !loaded {
		object, err := r.chat.Values(ctx, channels)
		if err != nil {
			return "", err
		}
		r.values[key] = object.String()
	}
	return r.values[key], nil
}
