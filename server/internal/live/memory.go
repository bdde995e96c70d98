package live

import (
	"context"
	"errors"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/lists"
)

const (
	// compressorSize is about how much a compressor holds while its client is not reading.
	compressorSize = 1 << 20
	// uncounted is the size up to which a message is part of what any socket costs.
	uncounted = 8 << 10
)

// Memory is all that sockets take from the node's budget, besides what chats and lists take as they load.
type Memory struct {
	all         *budget.Budget
	compressors *budget.Budget
	incoming    *budget.Budget // for large messages from clients, who need no token to send one
}

// NewMemory divides a budget.
func NewMemory(all *budget.Budget) Memory {
	return Memory{
		all:         all,
		compressors: all.Part(all.Limit()/8, errors.New("no memory for a compressor")),
		incoming:    all.Part(all.Limit()/16, closeWith(websocket.CloseTryAgainLater, "no memory for a large message now (--max-memory)")),
	}
}

// HoldCompressor reports whether a message or a reply may be compressed. If not, it goes out as it is.
func (m Memory) HoldCompressor() (release func(), ok bool) {
	release, err := m.compressors.Take(compressorSize)
	return release, err == nil
}

func (m Memory) holdLargeMessage() (release func(), err error) {
	return m.incoming.Take(3 * maxMessageSize) // as it grows, and parsed
}

// holdUnsent counts a message's buffer, before a write that may block.
func (m Memory) holdUnsent(message []byte, copies int) (release func(), err error) {
	if len(message) <= uncounted {
		return func() {}, nil
	}
	return m.all.Take(copies * cap(message))
}

// holdLoaded counts bytes for as long as the work that a context began.
func holdLoaded(ctx context.Context, bytes int) error { return budget.From(ctx).Wait(ctx, bytes) }

// rowMemory counts the rows and titles that a list's socket holds.
type rowMemory struct{ share *budget.Share }

func (m Memory) forRows() rowMemory { return rowMemory{m.all.Share()} }

func (m rowMemory) hold(rows int) error { return m.share.Resize(rows * lists.HeldRowBytes) }

func (m rowMemory) release() { m.share.Release() }
