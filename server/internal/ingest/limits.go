package ingest

import (
	"net/http"

	"golang.org/x/sync/semaphore"

	"github.com/chatfold/chatfold/server/internal/refusal"
)

// Limits that the format fixes.
const (
	MaxBlobs      = 100
	MaxChannels   = 100
	MaxName       = 255 // characters
	maxNamespace  = 4096
	maxGoalLength = 64 << 10 // bytes
	// Each costs a fold memory, however short it is, and a blob that cannot be folded ends a chat.
	maxChatItems = 1_000_000
	// A write's blobs may inflate to so many times the limit of one.
	maxInflatedBlobs = 4
)

// Limits are those that an operator sets. Sizes are in bytes.
type Limits struct {
	Blob, Inflated, Body int
	Depth                int
}

// Budget bounds the bytes of all writes in flight. Goroutines may share it.
type Budget struct {
	bytes *semaphore.Weighted
	limit int
}

// NewBudget returns a budget of so many bytes.
func NewBudget(limit int) *Budget {
	return &Budget{bytes: semaphore.NewWeighted(int64(limit)), limit: limit}
}

// Share is what one write has taken of a budget.
type Share struct {
	budget *Budget
	taken  int
}

// Share starts an empty share, which must be released.
func (b *Budget) Share() *Share { return &Share{budget: b} }

// Take adds to the share, or refuses at once. A write that is alone always fits.
func (s *Share) Take(bytes int) error {
	bytes = min(bytes, s.budget.limit-s.taken)
	if !s.budget.bytes.TryAcquire(int64(bytes)) {
		return refusal.New(http.StatusServiceUnavailable,
			"writes in flight are at the limit of %d bytes (--max-inflight)", s.budget.limit)
	}
	s.taken += bytes
	return nil
}

// Release gives the share back.
func (s *Share) Release() {
	s.budget.bytes.Release(int64(s.taken))
	s.taken = 0
}
