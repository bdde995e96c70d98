// Package lists reads the rows of lists of workflows, searches them, and keeps their summaries and the search index current.
package lists

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/summary"
)

// Options are a Service's parts.
type Options struct {
	Store  *store.Store
	Chats  *chats.Service
	Budget *budget.Budget
	View   *fold.View
	Log    *slog.Logger
}

// Service gives rows whose summaries are current. It knows nothing of tokens. Goroutines may share it.
type Service struct {
	options    Options
	making     singleflight.Group
	behind     *idSet                                // the workflows whose summaries this node's writes have left behind
	unreadable *lru.Cache[store.Workflow, time.Time] // when a summary last could not be made
	written    *idSet                                // the workflows whose search index may be behind
	writes     atomic.Int64                          // how many there have been of those
	matches    *lru.Cache[matchKey, string]
}

// New returns a service. Call Run for its background work.
func New(options Options) *Service {
	unreadable, _ := lru.New[store.Workflow, time.Time](1000) // fails only for a size below 1
	matches, _ := lru.New[matchKey, string](2000)
	return &Service{options: options, behind: newIDSet(), unreadable: unreadable, written: newIDSet(), matches: matches}
}

// Rows lists workflows. A chat is opened only if its summary is behind, and then alone.
func (s *Service) Rows(ctx context.Context, filter store.Filter, page store.Page, detail store.Detail) ([]store.Row, error) {
	if err := s.prepareSearch(ctx, filter); err != nil {
		return nil, err
	}
	rows, err := s.options.Store.Rows(ctx, filter, page, detail)
	if err != nil {
		return nil, err
	}
	if detail == store.Brief {
		return rows, s.summarizeSoon(ctx, rows)
	}
	size := 0
	for _, row := range rows {
		size += len(row.Goal) + len(row.Metadata) + len(row.Summary.LastMessage) + len(row.Summary.Status)
	}
	if err := budget.From(ctx).Take(size); err != nil {
		return nil, err
	}
	return rows, s.summarizeAll(ctx, rows)
}

// summarizeSoon keeps a sidebar from waiting for a huge chat. A row that it gives up on keeps its earlier summary,
// and a live list gets the new one with its next sweep.
func (s *Service) summarizeSoon(ctx context.Context, rows []store.Row) error {
	const patience = 3 * time.Second
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := s.summarizeAll(limited, rows)
	if limited.Err() != nil {
		return ctx.Err()
	}
	return err
}

// prepareSearch makes an owner's missing summaries, since those hold the titles that were not given.
func (s *Service) prepareSearch(ctx context.Context, filter store.Filter) error {
	if filter.Search == "" || filter.Owner == nil || filter.ID != nil {
		return nil
	}
	const most = 100 // the background work makes the rest
	rows, err := s.options.Store.Rows(ctx, store.Filter{Owner: filter.Owner, Unsummarized: true}, store.Page{Limit: most}, store.Brief)
	if err != nil {
		return err
	}
	return s.summarizeSoon(ctx, rows)
}

// summarizeAll keeps one damaged chat from hiding the others, or itself from whoever would delete it.
func (s *Service) summarizeAll(ctx context.Context, rows []store.Row) error {
	for i := range rows {
		row := &rows[i]
		if row.Summarized {
			continue
		}
		// A live list reads its rows every few seconds, which must not fold a damaged chat each time.
		if failed, found := s.unreadable.Get(row.Workflow); found && time.Since(failed) < time.Minute {
			row.Summary = summary.Empty
			continue
		}
		if err := s.Summarize(ctx, row); err != nil {
			if !s.IsUnreadable(row.ID, err) {
				return err
			}
			row.Summary = summary.Empty
			s.unreadable.Add(row.Workflow, time.Now())
		}
	}
	return nil
}

// IsUnreadable reports, and logs, that an error is about one chat, so that asking again would not help.
func (s *Service) IsUnreadable(workflow int64, err error) bool {
	switch {
	case errors.Is(err, store.ErrNotFound):
		return true
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded),
		hasStatus(err, http.StatusServiceUnavailable):
		return false
	}
	s.options.Log.Error("listing a workflow without its messages", "workflow", workflow, "error", err)
	return true
}

// Summarize gives a row a current summary, unless it has one.
func (s *Service) Summarize(ctx context.Context, row *store.Row) error {
	if row.Summarized {
		return nil
	}
	made, err := s.remake(ctx, row.ID, row.Head)
	if err == nil {
		row.Summary, row.HasCheckpoints, row.Summarized = made.Summary, made.Latest != "", true
	}
	return err
}

// remake makes and stores the summary of a head, or of a later one. Callers that ask for the same share the work,
// which goes on if they leave.
func (s *Service) remake(ctx context.Context, id int64, head store.Head) (store.MadeSummary, error) {
	done := s.making.DoChan(strconv.FormatInt(id, 10)+" "+strconv.FormatInt(head.Nonce, 10), func() (any, error) {
		ctx := context.WithoutCancel(ctx)
		made, madeAt, err := s.fromChat(ctx, id)
		if err != nil {
			return made, err
		}
		made.LastMessage, made.Status = summary.Kept(made.LastMessage), summary.Kept(made.Status)
		if err := s.options.Store.SaveSummary(ctx, id, madeAt, made); err != nil {
			s.options.Log.Warn("could not save a summary", "workflow", id, "error", err)
		}
		return made, nil
	})
	select {
	case result := <-done:
		return result.Val.(store.MadeSummary), result.Err
	case <-ctx.Done():
		return store.MadeSummary{}, ctx.Err()
	}
}

// Unabridged returns a row's summary with the values that were too large to be kept in it.
func (s *Service) Unabridged(ctx context.Context, row store.Row) (summary.Summary, error) {
	if row.Summary.LastMessage != summary.NotKept && row.Summary.Status != summary.NotKept {
		return row.Summary, nil
	}
	made, _, err := s.fromChat(ctx, row.ID)
	return made.Summary, err
}
