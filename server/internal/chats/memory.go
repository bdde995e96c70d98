package chats

import (
	"context"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/budget"
)

// reservation is the part of a share that one piece of work needs at the moment.
type reservation struct {
	share *budget.Share
	limit int
	kept  int // for what the work has made and keeps
	extra int // an estimate of what it needs from blob to blob, such as an index
	size  int // those, and memory to work in
}

// reserveOn starts a reservation on the context's share.
func (s *Service) reserveOn(ctx context.Context) *reservation {
	return &reservation{share: budget.From(ctx), limit: s.options.Budget.Limit()}
}

// reserve starts a reservation on a share of its own, which the returned context carries too. Release it.
func (s *Service) reserve(ctx context.Context) (context.Context, *reservation) {
	ctx = budget.With(ctx, s.options.Budget.Share())
	return ctx, s.reserveOn(ctx)
}

func (r *reservation) release() { r.share.Release() }

// keep says how much the work holds on to from now on, and gives back its memory to work in.
func (r *reservation) keep(ctx context.Context, bytes int) error {
	if bytes > r.limit {
		return budget.ErrNeverFits
	}
	r.kept = bytes
	return r.resize(ctx, r.kept+r.extra)
}

// workIn reserves so many bytes besides those that are kept. They are an estimate from above, so
// work that seems to need more than there is still runs, alone.
func (r *reservation) workIn(ctx context.Context, bytes int) error {
	return r.resize(ctx, max(r.size, r.kept+r.extra+bytes))
}

func (r *reservation) resize(ctx context.Context, bytes int) error {
	const slack = 64 << 10 // spares most blobs a visit to the budget
	bytes = min(bytes, r.limit)
	switch {
	case bytes > r.size:
		bytes = min(bytes+min(bytes, slack), r.limit)
		if err := r.share.Wait(ctx, bytes-r.size); err != nil {
			return err
		}
	case bytes < r.size-2*slack:
		r.share.Give(r.size - bytes)
	default:
		return nil
	}
	r.size = bytes
	return nil
}

// costOfSplitting bounds the memory that it takes to list a JSON text's items and members, which for
// tiny ones is many times that of the text.
func costOfSplitting(text string) int {
	const perValue = 256
	return perValue * (1 + strings.Count(text, ","))
}

// costOfMembers is the memory that folding an object takes besides its text.
func costOfMembers(value string) int {
	const perMember = 320
	if !rawjson.IsObject(value) {
		return 0
	}
	return perMember * rawjson.CountMembers(value)
}
