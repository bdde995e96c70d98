package budget

import (
	"context"
	"slices"
	"sync"
)

// Common is memory that several pieces of work hold together, such as a history with many readers. It
// counts once, for as long as any share has joined it. Goroutines may share it.
type Common struct {
	share *Share

	mutex   sync.Mutex
	members int
	size    int // the most that a member has asked for
}

// Common returns memory that nobody has joined yet.
func (b *Budget) Common() *Common { return &Common{share: b.Share()} }

// Join makes the share a holder of common memory of so many bytes, until it is released. It waits as
// Wait does.
func (s *Share) Join(ctx context.Context, common *Common, bytes int) error {
	if s == nil {
		return nil
	}
	s.enter(common)
	return await(ctx, func() (<-chan struct{}, error) { return common.grow(bytes) })
}

// TryJoin is Join without waiting. It reports whether the bytes were free.
func (s *Share) TryJoin(common *Common, bytes int) bool {
	s.enter(common)
	_, err := common.grow(bytes)
	return err == nil
}

func (s *Share) enter(common *Common) {
	common.mutex.Lock()
	defer common.mutex.Unlock()
	s.budget.mutex.Lock()
	defer s.budget.mutex.Unlock()
	if !slices.Contains(s.joined, common) {
		s.joined, common.members = append(s.joined, common), common.members+1
	}
}

func (c *Common) grow(bytes int) (freed <-chan struct{}, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if bytes <= c.size {
		return nil, nil
	}
	freed, err = c.share.take(bytes - c.size)
	if err == nil {
		c.size = bytes
	}
	return freed, err
}

func (c *Common) leave() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.members--
	if c.members == 0 {
		c.size = 0
		c.share.Release()
	}
}

func (s *Share) leaveAll() {
	s.budget.mutex.Lock()
	joined := s.joined
	s.joined = nil
	s.budget.mutex.Unlock()
	for _, common := range joined {
		common.leave()
	}
}
