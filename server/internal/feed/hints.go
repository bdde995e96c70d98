package feed

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// Wire carries hints between nodes.
type Wire struct {
	// Send passes a payload of under 8,000 bytes to every node. If it is nil, this node only listens.
	Send func(ctx context.Context, payload string) error
	// Listen runs until ctx ends, and calls missed whenever payloads may have been lost.
	Listen func(ctx context.Context, receive func(payload string), missed func())
}

// Run exchanges hints with other nodes until ctx ends.
func (f *Feed) Run(ctx context.Context, wire Wire) {
	var sender sync.WaitGroup
	defer sender.Wait()
	sender.Go(func() { f.hints.send(ctx, wire) })
	wire.Listen(ctx, func(payload string) { f.Tell(f.hints.read(payload)...) }, f.tellOfGap)
}

type hint struct {
	workflow int64
	kind     Kind
}

// hints holds what other nodes have yet to be told. PostgreSQL's NOTIFY takes a cluster-wide lock until its
// commit, so hints go out in batches, and never inside a write that waits for the disk.
type hints struct {
	codec
	due chan struct{}

	mutex   sync.Mutex
	pending map[hint]Change
}

func newHints() *hints {
	return &hints{codec: newCodec(), due: make(chan struct{}, 1), pending: map[hint]Change{}}
}

func (h *hints) add(changes []Change) {
	h.mutex.Lock()
	for _, change := range changes {
		key, waiting := hint{change.Workflow, change.Kind}, Change{Workflow: change.Workflow, Kind: change.Kind}
		// A second delta does not queue behind the first: the other nodes then read both.
		if _, isSecond := h.pending[key]; !isSecond && h.secret != "" {
			d := change.Delta // whose texts would keep the whole request that they came in
			waiting.Delta = Delta{Run: strings.Clone(d.Run), From: d.From, To: d.To, Changes: strings.Clone(d.Changes)}
		}
		h.pending[key] = waiting
	}
	h.mutex.Unlock()
	select {
	case h.due <- struct{}{}:
	default:
	}
}

func (h *hints) take() []Change {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	defer clear(h.pending)
	return slices.Collect(maps.Values(h.pending))
}

// send passes on the first hint at once, and later ones in batches.
func (h *hints) send(ctx context.Context, wire Wire) {
	const pause = 4 * time.Millisecond
	for {
		select {
		case <-h.due:
		case <-ctx.Done():
			return
		}
		started := time.Now()
		if changes := h.take(); wire.Send != nil {
			for _, payload := range h.payloads(changes) {
				_ = wire.Send(ctx, payload) // polling covers a lost hint
			}
		}
		time.Sleep(pause - time.Since(started))
	}
}
