// Package budget is a node's one bound on the memory of work in progress. Whatever holds more than a
// few KB for a request or a socket takes those bytes from the budget first, and gives them back after.
package budget

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/chatfold/chatfold/server/internal/refusal"
)

const (
	// small is the size up to which a share may use the reserve, so that large work never starves a small chat.
	small = 1 << 20
	// patience is how long Wait waits. It is short, as a caller that holds a share keeps others waiting.
	patience = 2 * time.Second
)

// Budget counts bytes up to a limit. Goroutines may share it.
type Budget struct {
	limit   int
	reserve int // on top of the limit, for small shares
	full    error
	parent  *Budget

	mutex *sync.Mutex // one for a budget and its parts
	used  int
	freed *chan struct{} // closed and replaced when bytes come back
}

// New returns a budget of so many bytes, of which an eighth is reserved for small shares.
func New(bytes int) *Budget {
	return &Budget{
		limit: bytes - bytes/8, reserve: bytes / 8, mutex: new(sync.Mutex), freed: new(make(chan struct{})),
		full: refusal.New(http.StatusServiceUnavailable, "the server's memory is in use by other requests (--max-memory)"),
	}
}

// Part returns a budget for one kind of work, whose bytes also count against b. A caller that finds it
// used up gets the error full.
func (b *Budget) Part(bytes int, full error) *Budget {
	return &Budget{limit: min(bytes, b.limit), full: full, parent: b, mutex: b.mutex, freed: b.freed}
}

// Limit is the most that one share can hold. Work that needs more must stream.
func (b *Budget) Limit() int { return b.limit }

// Used is the sum of all shares.
func (b *Budget) Used() int {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.used
}

// Share is what one piece of work has taken. Goroutines may share it. A nil Share takes anything.
type Share struct {
	budget *Budget
	taken  int
	joined []*Common
}

// Share starts an empty share, which must be released.
func (b *Budget) Share() *Share { return &Share{budget: b} }

// Begin starts a piece of work. What it loads through the returned context counts until release.
func (b *Budget) Begin(ctx context.Context) (work context.Context, release func()) {
	share := b.Share()
	return With(ctx, share), share.Release
}

// Take is Share.Take for a share of its own. Release may be called after a refusal too.
func (b *Budget) Take(bytes int) (release func(), err error) {
	share := b.Share()
	return share.Release, share.Take(bytes)
}

// Take adds to the share, or refuses at once with a 503. A share counts for at most the budget's
// limit, so that work that is alone always fits.
func (s *Share) Take(bytes int) error {
	_, err := s.take(bytes)
	return err
}

// ErrNeverFits is for what no amount of waiting would free enough for.
var ErrNeverFits = refusal.New(http.StatusUnprocessableEntity,
	"this is too large to hold within the server's memory (--max-memory); the workflow can still be exported and deleted")

// Pile is Take for bytes that add to a pile of so many, all held at once. Unlike an estimate, a pile must not
// outgrow the node's whole budget even if it is alone, so that gets ErrNeverFits.
func (s *Share) Pile(bytes, pile int) error {
	if s == nil {
		return nil
	}
	whole := s.budget
	for whole.parent != nil {
		whole = whole.parent
	}
	if pile+bytes > whole.limit {
		return ErrNeverFits
	}
	return s.Take(bytes)
}

// Wait is Take, but waits a little for others to finish.
func (s *Share) Wait(ctx context.Context, bytes int) error {
	return await(ctx, func() (<-chan struct{}, error) { return s.take(bytes) })
}

func await(ctx context.Context, take func() (freed <-chan struct{}, err error)) error {
	freed, err := take()
	if err == nil {
		return nil
	}
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	for err != nil {
		select {
		case <-freed:
			freed, err = take()
		case <-timeout.C:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// take returns, with a refusal, the channel that tells when to try again.
func (s *Share) take(bytes int) (freed <-chan struct{}, err error) {
	if s == nil {
		return nil, nil
	}
	s.budget.mutex.Lock()
	defer s.budget.mutex.Unlock()
	bytes = min(bytes, s.budget.limit-s.taken)
	for b := s.budget; b != nil && bytes > 0; b = b.parent {
		free := b.limit - b.used
		if s.taken+bytes <= small || s.taken+bytes > b.limit-b.reserve && b.used-s.taken <= b.reserve {
			free += b.reserve // small shares must not keep out one that needs the whole limit, either
		}
		if bytes > free {
			return *b.freed, b.full
		}
	}
	s.add(bytes)
	return nil, nil
}

func (s *Share) add(bytes int) {
	s.taken += bytes
	for b := s.budget; b != nil; b = b.parent {
		b.used += bytes
	}
}

// Give returns some of the share's bytes.
func (s *Share) Give(bytes int) {
	if s == nil {
		return
	}
	s.budget.mutex.Lock()
	defer s.budget.mutex.Unlock()
	bytes = min(bytes, s.taken)
	if bytes > 0 {
		s.add(-bytes)
		close(*s.budget.freed)
		*s.budget.freed = make(chan struct{})
	}
}

// Resize takes or gives bytes, so that the share has so many. After a refusal it is as before. Only one
// goroutine at a time may change a share that is resized.
func (s *Share) Resize(bytes int) error {
	if bytes > s.taken {
		return s.Take(bytes - s.taken)
	} else if bytes < s.taken {
		s.Give(s.taken - bytes)
	}
	return nil
}

// Mark returns a function that gives back what the share has taken since, for work that starts over.
func (s *Share) Mark() (giveBack func()) {
	if s == nil {
		return func() {}
	}
	taken := func() int {
		s.budget.mutex.Lock()
		defer s.budget.mutex.Unlock()
		return s.taken
	}
	before := taken()
	return func() { s.Give(taken() - before) }
}

// Release returns all of the share's bytes. It may be used again.
func (s *Share) Release() {
	if s != nil {
		s.Give(s.budget.limit)
		s.leaveAll()
	}
}

type shareKey struct{}

// With returns a context whose work draws on a share.
func With(ctx context.Context, share *Share) context.Context {
	return context.WithValue(ctx, shareKey{}, share)
}

// From returns the share of a request's context, or nil.
func From(ctx context.Context) *Share {
	share, _ := ctx.Value(shareKey{}).(*Share)
	return share
}
