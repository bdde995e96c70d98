package lists

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/search"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/summary"
)

// searchPatience is how long a search waits for chats to be indexed, and again for their snippets.
const searchPatience = 3 * time.Second

// Search is Rows for the chats that have all the words of a text, each with its Match. The filter must name an owner.
// The empty text finds all.
func (s *Service) Search(ctx context.Context, text string, filter store.Filter, page store.Page, detail store.Detail) ([]store.Row, error) {
	if text == "" {
		return s.Rows(ctx, filter, page, detail)
	}
	query := search.Parse(text)
	if query.Len() == 0 {
		return nil, nil
	}
	filter.Terms = search.SpellingOf(*filter.Owner).Terms(query)
	isCurrent, err := s.indexOwned(ctx, *filter.Owner)
	if err != nil {
		return nil, err
	}
	filter.Indexed = !isCurrent // or words would be found that an edit has taken out
	if mayFind, err := s.narrow(ctx, &filter); err != nil || !mayFind {
		return nil, err
	}
	rows, err := s.Rows(ctx, filter, page, detail)
	if err != nil {
		return nil, err
	}
	return rows, s.addMatches(ctx, rows, text, query, filter.Terms)
}

// indexOwned indexes what an owner's chats have gained, on any node. What it has no time for goes to the background.
func (s *Service) indexOwned(ctx context.Context, owner string) (isCurrent bool, err error) {
	ids, err := s.options.Store.UnindexedOf(ctx, owner)
	limited, cancel := context.WithTimeout(ctx, searchPatience)
	defer cancel()
	isCurrent = true
	for _, id := range ids {
		if failure := s.index(limited, id); failure != nil {
			isCurrent = false
			s.written.Add(id)
			if limited.Err() == nil && errors.Is(failure, store.ErrUnavailable) {
				return false, failure
			}
		}
	}
	return isCurrent, err
}

// narrow has the full-text index name the few chats that may have a rare word. For common words it leaves the filter
// alone: a page of those is full after a few of the owner's chats. A short word has no token, so a rare one
// has all of the owner's words read.
func (s *Service) narrow(ctx context.Context, filter *store.Filter) (mayFind bool, err error) {
	const mostLookups, common = 4, 256
	for _, term := range filter.Terms[:min(len(filter.Terms), mostLookups)] {
		if filter.ID != nil || len(term.Tokens) == 0 || filter.IDs != nil && len(filter.IDs) <= PageRows {
			continue
		}
		ids, err := s.options.Store.WithTokens(ctx, term, common)
		if err != nil {
			return false, err
		} else if len(ids) == common {
			continue
		}
		if filter.IDs != nil {
			ids = slices.DeleteFunc(ids, func(id int64) bool { return !slices.Contains(filter.IDs, id) })
		}
		if len(ids) == 0 {
			return false, nil
		}
		filter.IDs = slices.Compact(slices.Sorted(slices.Values(ids)))
	}
	return true, nil
}

// matchKey names a match. A live list asks for the same ones every few seconds.
type matchKey struct {
	store.Workflow
	text string
}

// addMatches reads snippets off the chats themselves. A chat that is slow to read, or damaged, gets its title.
func (s *Service) addMatches(ctx context.Context, rows []store.Row, text string, query search.Query, terms []search.Term) error {
	var lacking []store.Workflow
	for i, row := range rows {
		if rows[i].Match, _ = s.matches.Get(matchKey{row.Workflow, text}); rows[i].Match == "" {
			lacking = append(lacking, row.Workflow)
		}
	}
	if lacking == nil {
		return nil
	}
	ctx, release := s.options.Budget.Begin(ctx)
	defer release()
	page, err := s.options.Chats.Page(ctx, lacking)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, searchPatience)
	defer cancel()
	for i, row := range rows {
		if row.Match != "" {
			continue
		}
		message, err := s.bestMessage(limited, page, row.Workflow, query, terms)
		if err != nil && limited.Err() == nil && !s.IsUnreadable(row.ID, err) {
			return err
		}
		if rows[i].Match = matchOf(row, message, query); limited.Err() == nil {
			s.matches.Add(matchKey{row.Workflow, text}, rows[i].Match)
		}
	}
	return ctx.Err()
}

// bestMessage returns the first message with the most words, among those soon after the first that has any.
func (s *Service) bestMessage(ctx context.Context, page *chats.Page, workflow store.Workflow, query search.Query, terms []search.Term) (best *history.Message, err error) {
	ctx, release := s.options.Budget.Begin(ctx) // so that a page holds one long chat at a time
	defer release()
	chat, err := page.Open(ctx, workflow)
	if err != nil {
		return nil, err
	}
	folded, err := chat.History(ctx, chat.Latest)
	if err != nil {
		return nil, err
	}
	first := 0
	if folded.Total() > rowMessages {
		if first, err = s.firstWithAny(ctx, chat.ID, terms); err != nil || first < 0 {
			return nil, err
		}
	}
	most, left := 0, 2*rowMessages
	for message, err := range folded.Newest(ctx, max(0, folded.Total()-first)) {
		if err != nil {
			return nil, err
		}
		if count, _ := query.Find(summary.Said(message.Text)); count > most {
			best, most = &message, count
		}
		if left--; most == query.Len() || most > 0 && left <= 0 {
			break
		}
	}
	return best, nil
}

// firstWithAny says where to look in a long chat for the longest word that some message has, or gives -1.
func (s *Service) firstWithAny(ctx context.Context, id int64, terms []search.Term) (int, error) {
	for _, term := range terms {
		if first, err := s.options.Store.FirstWith(ctx, id, term); err != nil || first >= 0 {
			return first, err
		}
	}
	return -1, nil
}

// matchOf writes the match of a message, or without one that of the title.
func matchOf(row store.Row, message *history.Message, query search.Query) string {
	const longestID = 1000
	id, threadTS, snippet := rawjson.Null, rawjson.Null, query.Snippet(rawjson.Unquote(Title(row)), false)
	if message != nil {
		threadTS, snippet = rawjson.Quote(message.Stamp.ThreadTS), query.Snippet(summary.Said(message.Text), !message.IsUser)
		if given := rawjson.Members(message.Text).Get("message_id"); given != "" && len(given) <= longestID {
			id = given
		}
	}
	return rawjson.Object{}.With("message_id", id).With("thread_ts", threadTS).With("snippet", rawjson.Quote(snippet)).String()
}

// WithMatch ends a row's fields with its match, if a search found it.
func WithMatch(fields rawjson.Object, row store.Row) rawjson.Object {
	if row.Match == "" {
		return fields
	}
	return fields.With("match", row.Match)
}
