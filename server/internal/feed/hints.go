package feed

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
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
	wire.Listen(ctx, func(payload string) {
		for _, heard := range f.hints.read(payload) {
			f.tellWatchers(Change{Workflow: heard.workflow, Kind: heard.kind, Remote: true})
		}
	}, f.tellOfGap)
}

type hint struct {
	workflow int64
	kind     Kind
}

// hints holds what other nodes have yet to be told. A payload is the sender's name and then each hint's
// kind and id, as in "NODE c12 d7". PostgreSQL's NOTIFY takes a cluster-wide lock, so hints go out in
// batches and never inside a write.
type hints struct {
	node string
	due  chan struct{}

	mutex   sync.Mutex
	pending map[hint]struct{}
}

func newHints() *hints {
	return &hints{node: rand.Text(), due: make(chan struct{}, 1), pending: map[hint]struct{}{}}
}

func (h *hints) add(change hint) {
	h.mutex.Lock()
	h.pending[change] = struct{}{}
	h.mutex.Unlock()
	select {
	case h.due <- struct{}{}:
	default:
	}
}

func (h *hints) take() []hint {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	defer clear(h.pending)
	return slices.Collect(maps.Keys(h.pending))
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
		for rest := h.take(); len(rest) > 0 && wire.Send != nil; {
			var payload string
			payload, rest = h.payload(rest)
			_ = wire.Send(ctx, payload) // polling covers a lost hint
		}
		time.Sleep(pause - time.Since(started))
	}
}

// payload spells as many hints as fit, since each payload costs every node a transaction.
func (h *hints) payload(all []hint) (payload string, rest []hint) {
	const full = 7950 // one more hint, of up to 22 bytes, keeps it under 8,000
	text := []byte(h.node)
	for rest = all; len(rest) > 0 && len(text) < full; rest = rest[1:] {
		text = strconv.AppendInt(append(text, ' ', byte(rest[0].kind)), rest[0].workflow, 10)
	}
	return string(text), rest
}

// read returns the hints in another node's payload.
func (h *hints) read(payload string) (heard []hint) {
	sender, rest, _ := strings.Cut(payload, " ")
	if sender == h.node {
		return nil
	}
	for field := range strings.FieldsSeq(rest) {
		if workflow, err := strconv.ParseInt(field[1:], 10, 64); err == nil {
			heard = append(heard, hint{workflow, Kind(field[0])})
		}
	}
	return heard
}
