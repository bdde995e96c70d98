package live

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/chatfold/chatfold/server/internal/store"
)

// hints tell other nodes which workflows changed. A payload is the sender's name and then ids, with
// spaces between. Notifying takes a cluster-wide lock, so it is batched and never part of a write.
type hints struct {
	node string
	due  chan struct{}

	mutex   sync.Mutex
	pending map[int64]struct{}
}

func newHints() *hints {
	return &hints{node: rand.Text(), due: make(chan struct{}, 1), pending: map[int64]struct{}{}}
}

func (h *hints) add(workflow int64) {
	h.mutex.Lock()
	h.pending[workflow] = struct{}{}
	h.mutex.Unlock()
	signal(h.due)
}

// send passes on the first hint at once, and later ones in batches.
func (h *hints) send(ctx context.Context, database *store.Store) {
	const pause, idsPerPayload = 20 * time.Millisecond, 350 // of up to 20 bytes, in under 8,000
	for {
		select {
		case <-h.due:
		case <-ctx.Done():
			return
		}
		h.mutex.Lock()
		workflows := slices.Collect(maps.Keys(h.pending))
		clear(h.pending)
		h.mutex.Unlock()
		for batch := range slices.Chunk(workflows, idsPerPayload) {
			payload := []byte(h.node)
			for _, workflow := range batch {
				payload = strconv.AppendInt(append(payload, ' '), workflow, 10)
			}
			_ = database.Notify(ctx, string(payload)) // polling covers a lost hint
		}
		time.Sleep(pause)
	}
}

// read returns the workflows that another node's payload names.
func (h *hints) read(payload string) (workflows []int64) {
	sender, ids, _ := strings.Cut(payload, " ")
	for field := range strings.FieldsSeq(ids) {
		if workflow, err := strconv.ParseInt(field, 10, 64); err == nil && sender != h.node {
			workflows = append(workflows, workflow)
		}
	}
	return workflows
}
