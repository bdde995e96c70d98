package lists

import (
	"context"
	"slices"

	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/search"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/summary"
)

// searching is one search.
type searching struct {
	*Service
	text  string
	query search.Query
	terms []search.Term
}

// Search is Rows for the chats that have all the words of a text, each with its Match. The filter must name an owner.
// The empty text finds all.
//
// The index names the chats that may have the words, and each is then read. So nothing is found that a reader could not see.
func (s *Service) Search(ctx context.Context, text string, filter store.Filter, page store.Page, detail store.Detail) ([]store.Row, error) {
	const mostTerms, leastRead, mostRead = 8, 8, 100
	if text == "" {
		return s.Rows(ctx, filter, page, detail)
	}
	x := searching{Service: s, text: text, query: search.Parse(text)}
	if x.query.Len() == 0 {
		return nil, nil
	}
	x.terms = search.KeysOf(*filter.Owner).Terms(x.query)
	filter.Terms = x.terms[:min(len(x.terms), mostTerms)]
	if err := s.indexOwned(ctx, *filter.Owner); err != nil {
		return nil, err
	}
	if mayFind, err := s.narrow(ctx, &filter); err != nil || !mayFind {
		return nil, err
	}
	var found []store.Row
	for wanted, read := page.Offset+page.Limit, 0; len(found) < wanted; {
		limit := min(max(wanted-len(found), read-len(found), leastRead), mostRead)
		rows, err := s.Rows(ctx, filter, store.Page{Limit: limit}, detail)
		if err != nil {
			return nil, err
		}
		matching, err := x.matching(ctx, rows, wanted-len(found))
		if err != nil {
			return nil, err
		}
		if found, read = append(found, matching...), read+len(rows); len(rows) < limit {
			break
		}
		filter.Below = new(rows[limit-1].Position())
	}
	return found[min(page.Offset, len(found)):], nil
}

// narrow has the full-text index name the few chats that may have a rare word. For common words it leaves the filter
// alone: a page of those is full after a few of the owner's chats.
func (s *Service) narrow(ctx context.Context, filter *store.Filter) (mayFind bool, err error) {
	const mostLookups, common = 4, 256
	for _, term := range filter.Terms[:min(len(filter.Terms), mostLookups)] {
		if filter.ID != nil || filter.IDs != nil && len(filter.IDs) <= PageRows {
			break
		}
		ids, err := s.options.Store.WithTerm(ctx, term, common)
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

// matchKey names a match, or the lack of one. A live list asks for the same ones every few seconds.
type matchKey struct {
	store.Workflow
	text string
}

// matching returns the first few rows whose chats do have the words. Of a damaged chat only the title counts.
func (x searching) matching(ctx context.Context, rows []store.Row, most int) (found []store.Row, err error) {
	var unknown []store.Workflow
	for _, row := range rows {
		if !x.matches.Contains(matchKey{row.Workflow, x.text}) {
			unknown = append(unknown, row.Workflow)
		}
	}
	ctx, release := x.options.Budget.Begin(ctx)
	defer release()
	page, err := x.options.Chats.Page(ctx, unknown)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		key, isKnown := matchKey{row.Workflow, x.text}, false
		if row.Match, isKnown = x.matches.Get(key); !isKnown {
			inTitle, _ := x.query.Find(row.Title)
			said, err := x.read(ctx, page, row.Workflow, inTitle)
			if err != nil && !x.IsUnreadable(row.ID, err) {
				return nil, err
			} else if (said.found | inTitle).Count() == x.query.Len() {
				row.Match = matchOf(row, said.best, x.query)
			}
			x.matches.Add(key, row.Match)
		}
		if row.Match != "" {
			found = append(found, row)
		}
		if len(found) == most {
			break
		}
	}
	return found, nil
}

// finding is what has been found in a chat's messages.
type finding struct {
	found, inBest search.Found
	best          *history.Message // the first with the most words, among those that were read
}

// read looks through a short chat whole. Of a long one it reads the sections that may have a word, until that is found.
func (x searching) read(ctx context.Context, page *chats.Page, workflow store.Workflow, inTitle search.Found) (f finding, err error) {
	ctx, release := x.options.Budget.Begin(ctx) // so that a page holds one long chat at a time
	defer release()
	chat, err := page.Open(ctx, workflow)
	if err != nil {
		return f, err
	}
	folded, err := chat.History(ctx, chat.Latest)
	if err != nil {
		return f, err
	}
	_, bytes := folded.Size()
	isShort, isRead := bytes <= 4*sectionBytes, map[int]bool{}
	for word := range x.query.Len() {
		var sections []store.Section
		if f.found.Has(word) {
			continue
		} else if !isShort {
			if sections, err = x.options.Store.Sections(ctx, chat.Workflow, x.terms[word]); err != nil {
				return f, err
			}
		}
		if len(sections) == 0 {
			err = x.readMessages(ctx, folded, 0, folded.Total(), &f)
			return f, err
		}
		sections = append(sections, store.Section{FirstMessage: folded.Total()})
		for i, section := range sections {
			if section.MayHave && !isRead[section.FirstMessage] && !f.found.Has(word) {
				isRead[section.FirstMessage] = true
				if err = x.readMessages(ctx, folded, section.FirstMessage, sections[i+1].FirstMessage, &f); err != nil {
					return f, err
				}
			}
		}
		if !(f.found | inTitle).Has(word) {
			break
		}
	}
	return f, nil
}

func (x searching) readMessages(ctx context.Context, folded *chats.History, first, end int, f *finding) error {
	for message, err := range folded.Newest(ctx, max(0, folded.Total()-first)) {
		if err != nil {
			return err
		}
		found, _ := x.query.Find(summary.Said(message.Text))
		if f.found |= found; found.Count() > f.inBest.Count() {
			f.best, f.inBest = new(message), found
		}
		if first++; first >= end || found.Count() == x.query.Len() {
			break
		}
	}
	return nil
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
