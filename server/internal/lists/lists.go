// Package lists reads the rows of lists of workflows, and keeps their summaries current.
package lists

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/summary"
)

// Options are a Service's parts.
type Options struct {
	Store  *store.Store
	Chats  *chats.Service
	Budget *budget.Budget
	Log    *slog.Logger
}

// Service gives rows whose summaries are current. It knows nothing of tokens. Goroutines may share it.
type Service struct {
	options    Options
	making     singleflight.Group
	behind     *IDSet                                // the workflows whose summaries this node's writes have left behind
	unreadable *lru.Cache[store.Workflow, time.Time] // when a summary last could not be made
}

// New returns a service. Call Run for its background work.
func New(options Options) *Service {
	unreadable, _ := lru.New[store.Workflow, time.Time](1000) // fails only for a size below 1
	return &Service{options: options, behind: NewIDSet(), unreadable: unreadable}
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
	return rows, s.summarizeAll(ctx, rows)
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
	return s.summarizeAll(ctx, rows)
}

// summarizeAll keeps one damaged chat from hiding the others, or itself from whoever would delete it.
func (s *Service) summarizeAll(ctx context.Context, rows []store.Row) error {
	for i := range rows {
		row := &rows[i]
		if row.Summarized {
			continue
		}
		row.Summary = summary.Empty
		// A live list reads its rows every few seconds, which must not fold a damaged chat each time.
		if failed, found := s.unreadable.Get(row.Workflow); found && time.Since(failed) < time.Minute {
			continue
		}
		if err := s.Summarize(ctx, row); err != nil {
			if !s.IsUnreadable(row.ID, err) {
				return err
			}
			s.unreadable.Add(row.Workflow, time.Now())
		}
	}
	return nil
}

// IsUnreadable reports, and logs, that an error is about one chat, so that asking again would not help.
func (s *Service) IsUnreadable(workflow int64, err error) bool {
	var refused *refusal.Error
	switch {
	case errors.Is(err, store.ErrNotFound):
		return true
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded),
		errors.As(err, &refused) && refused.Status == http.StatusServiceUnavailable:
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
	row.Summary, row.Summarized = made, err == nil
	return err
}

// remake makes and stores the summary of a head, or of a later one. Callers that ask for the same share the work,
// which goes on if they leave.
func (s *Service) remake(ctx context.Context, id int64, head store.Head) (summary.Summary, error) {
	done := s.making.DoChan(strconv.FormatInt(id, 10)+" "+strconv.FormatInt(head.Stamp, 10), func() (any, error) {
		ctx := context.WithoutCancel(ctx)
		made, madeAt, err := s.fromChat(ctx, id)
		if err != nil {
			return summary.Empty, err
		}
		made.LastMessage, made.Status = summary.Kept(made.LastMessage), summary.Kept(made.Status)
		if err := s.options.Store.SaveSummary(ctx, id, madeAt, made); err != nil {
			s.options.Log.Warn("could not save a summary", "workflow", id, "error", err)
		}
		return made.Summary, nil
	})
	select {
	case result := <-done:
		return result.Val.(summary.Summary), result.Err
	case <-ctx.Done():
		return summary.Empty, ctx.Err()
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

// fromChat reads a summary off the folded chat, with values of any size.
func (s *Service) fromChat(ctx context.Context, id int64) (made store.MadeSummary, head store.Head, err error) {
	share := s.options.Budget.Share() // of its own, so that a page holds one chat at a time
	defer share.Release()
	ctx = budget.With(ctx, share)
	chat, err := s.options.Chats.Open(ctx, id)
	if err != nil {
		return made, head, err
	}
	history, err := chat.History(ctx, chat.Latest)
	if err != nil {
		return made, head, err
	}
	made.Summary, made.Latest = summary.Empty, chat.Latest.Cursor.ThreadTS
	made.Unforked = made.Latest == "" || chat.Wrote(made.Latest, fold.ChatChannel)
	for message, err := range history.Newest(ctx, 1) {
		if err != nil {
			return made, head, err
		}
		made.LastMessage = string(message.Append(nil, chat.Latest.Alternatives[message.Stamp.ThreadTS]))
		made.Preview = summary.Words(message.Text)
	}
	for message, err := range history.Newest(ctx, history.Total()) {
		if err != nil {
			return made, head, err
		}
		if message.IsUser {
			made.FirstWords = summary.Words(message.Text)
		}
		if made.FirstWords != "" {
			break
		}
	}
	made.Status, err = s.statusOf(ctx, chat)
	return made, chat.Head, err
}

func (s *Service) statusOf(ctx context.Context, chat *chats.Chat) (string, error) {
	values, err := chat.Values(ctx, []string{fold.StatusChannel})
	if err != nil {
		return "", err
	} else if values.Has(fold.StatusChannel) {
		return values.Get(fold.StatusChannel), nil
	}
	keys, err := s.options.Store.ChannelKeys(ctx, []store.Place{{Workflow: chat.ID, ThreadTS: chat.Latest.Cursor.ThreadTS}})
	if live := keys[chat.ID]; live != nil && !slices.Contains(live, fold.StatusChannel) {
		return "", err
	}
	return rawjson.Null, err
}
