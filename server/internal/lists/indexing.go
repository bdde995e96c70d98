package lists

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/search"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/summary"
)

const (
	// indexDelay is how long a chat must have had no write, so that its turns are indexed together. No search waits for
	// it, as each first indexes what its owner lacks.
	indexDelay = 20 * time.Second
	// A section ends at either of these. The last is made anew whenever the chat grows, and has the title's words too.
	sectionBytes, sectionMessages = 48 << 10, 200
	// chatsAtOnce is how many are read together.
	chatsAtOnce = 32
	// manyChats is from where an owner's rows are worth more tokens.
	manyChats = 256
)

// keepIndexing indexes the chats that were behind at the start, and then those that this node writes, until ctx ends.
func (s *Service) keepIndexing(ctx context.Context) {
	due, err := s.options.Store.AllUnindexed(ctx)
	for err != nil && ctx.Err() == nil {
		Pause(ctx, time.Minute)
		due, err = s.options.Store.AllUnindexed(ctx)
	}
	for waiting := []int64(nil); ctx.Err() == nil; {
		s.indexSlowly(ctx, due)
		Pause(ctx, indexDelay)
		written := s.written.Take()
		due, waiting = slices.DeleteFunc(waiting, func(id int64) bool {
			_, isActive := slices.BinarySearch(written, id)
			return isActive
		}), written
	}
}

// indexSlowly goes from the newest chat down. It leaves one that it cannot index to the next search. It takes a fifth
// of the time, or a thirtieth while turns keep the node busy.
func (s *Service) indexSlowly(ctx context.Context, ids []int64) {
	const busyAtAWriteEvery = 5 * time.Millisecond
	slices.Sort(ids)
	slices.Reverse(ids)
	for some := range slices.Chunk(ids, chatsAtOnce) {
		if ctx.Err() != nil {
			return
		}
		started, writes := time.Now(), s.writes.Load()
		_, _ = s.index(ctx, some)
		took := time.Since(started)
		restAfter(ctx, started)
		if time.Duration(s.writes.Load()-writes)*busyAtAWriteEvery > time.Since(started) {
			Pause(ctx, min(25*took, 10*time.Second))
		}
	}
}

// indexOwned indexes what an owner's chats have gained, on any node. Searches share the work, which goes on if they
// leave. One that runs out of patience is refused, since its reply would lack chats.
func (s *Service) indexOwned(ctx context.Context, owner string) error {
	const attempts, patience = 3, 10 * time.Second
	deadline := time.Now().Add(patience)
	for range attempts {
		ids, err := s.options.Store.UnindexedOf(ctx, owner)
		if err != nil || len(ids) == 0 {
			return err
		}
		isOwn := false // another's work may have begun before the last write
		done := s.making.DoChan("index "+owner, func() (any, error) {
			isOwn = true
			return s.indexAll(context.WithoutCancel(ctx), ids)
		})
		select {
		case result := <-done:
			if isRaced := result.Val.(bool); result.Err != nil || isOwn && !isRaced {
				return result.Err
			}
		case <-time.After(time.Until(deadline)):
			return refusal.New(http.StatusServiceUnavailable, "this owner's chats are still being indexed; try again")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *Service) indexAll(ctx context.Context, ids []int64) (isRaced bool, err error) {
	for some := range slices.Chunk(ids, chatsAtOnce) {
		raced, err := s.index(ctx, some)
		if err != nil {
			return false, err
		}
		isRaced = isRaced || raced
	}
	return isRaced, nil
}

// indexing is one pass over a few chats.
type indexing struct {
	*Service
	page         *chats.Page
	section      search.Section
	hasManyChats map[string]bool // by owner
}

// index brings the index of a few chats up to date. It reports whether another change came first for one of them.
func (s *Service) index(ctx context.Context, ids []int64) (isRaced bool, err error) {
	behind, err := s.options.Store.UnindexedAmong(ctx, ids)
	if err != nil || len(behind) == 0 {
		return false, err
	}
	workflows := make([]store.Workflow, len(behind))
	for i := range behind {
		workflows[i] = behind[i].Workflow
	}
	ctx, release := s.options.Budget.Begin(ctx)
	defer release()
	x := &indexing{Service: s, hasManyChats: map[string]bool{}}
	if x.page, err = s.options.Chats.Page(ctx, workflows); err != nil {
		return false, err
	}
	for _, stored := range behind {
		if err := x.indexChat(ctx, stored); errors.Is(err, store.ErrIndexedMeanwhile) {
			isRaced = true
		} else if err != nil {
			return isRaced, err
		}
	}
	return isRaced, nil
}

// indexChat gives a chat that cannot be read its title alone, so that no search tries it again before its next write.
func (x *indexing) indexChat(ctx context.Context, stored store.Unindexed) error {
	ctx, release := x.options.Budget.Begin(ctx) // so that a pass holds one long chat at a time
	defer release()
	rows, progress, err := x.newRows(ctx, stored)
	if err != nil && !x.IsUnreadable(stored.ID, err) {
		return err
	} else if err != nil {
		x.section.Begin(search.KeysOf(stored.Owner))
		x.section.Add(stored.Title)
		rows = x.endSection(ctx, stored.Owner, 0, 0)
	}
	return x.options.Store.SaveWords(ctx, stored, rows, progress)
}

// indexProgress is what the sections before a chat's last were made from.
type indexProgress struct {
	Prefix   string      `json:"p"`
	Cursor   fold.Cursor `json:"c"`
	Rewrites int         `json:"w"` // see History.Rewrites
	Messages int         `json:"m"` // how many of that history's they have
}

// newRows goes on from the last section, or from the first with a message that is edited or of another attempt.
func (x *indexing) newRows(ctx context.Context, stored store.Unindexed) (rows []store.WordRow, progress string, err error) {
	chat, err := x.page.Open(ctx, stored.Workflow)
	if err != nil {
		return nil, "", err
	}
	history, err := chat.History(ctx, chat.Latest)
	if err != nil {
		return nil, "", err
	}
	keys, first := search.KeysOf(stored.Owner), 0
	if before := (indexProgress{}); json.Unmarshal([]byte(stored.Progress), &before) == nil && before.Prefix == keys.Prefix {
		if keep := chat.Keep(before.Cursor, chat.Latest); keep >= before.Rewrites {
			first = min(before.Messages, history.Unchanged(keep))
		}
		if first > 0 && first < before.Messages {
			if first, err = x.options.Store.SectionStart(ctx, chat.ID, first); err != nil {
				return nil, "", err
			}
		}
	}
	next := first
	endSection := func() {
		records := stored.Records * (next - first) / max(history.Total(), 1)
		rows = append(rows, x.endSection(ctx, stored.Owner, first, records)...)
	}
	x.section.Begin(keys)
	for message, err := range history.Newest(ctx, history.Total()-first) {
		if err != nil {
			return nil, "", err
		}
		if x.section.Size() >= sectionBytes || next-first >= sectionMessages {
			endSection()
			first = next
			x.section.Begin(keys)
		}
		x.section.Add(summary.Said(message.Text))
		next++
	}
	x.section.Add(stored.Title)
	endSection()
	if first > 0 {
		text, _ := json.Marshal(indexProgress{keys.Prefix, chat.Latest.Cursor, history.Rewrites(), first}) // cannot fail
		progress = string(text)
	}
	return rows, progress, nil
}

func (x *indexing) endSection(ctx context.Context, owner string, firstMessage, records int) (rows []store.WordRow) {
	hasManyChats := func() bool {
		if _, isKnown := x.hasManyChats[owner]; !isKnown {
			x.hasManyChats[owner], _ = x.options.Store.OwnsAtLeast(ctx, owner, manyChats) // either answer finds the same
		}
		return x.hasManyChats[owner]
	}
	for _, row := range x.section.Rows(records, hasManyChats) {
		rows = append(rows, store.WordRow{FirstMessage: firstMessage, Row: row})
	}
	return rows
}
