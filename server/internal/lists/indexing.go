package lists

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/search"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/summary"
)

const (
	// indexDelay lets the writes of a turn gather. No search waits for it, as each first indexes what its owner lacks.
	indexDelay = 5 * time.Second
	// A row of words ends at either of these, and a transaction after so many rows.
	rowWordBytes, rowMessages, rowsAtOnce = 4 << 10, 200, 8
	// recentRows is how many rows are read so as not to store their words again.
	recentRows = 32
)

// indexProgress is what a chat's rows of words were made from.
type indexProgress struct {
	Revision int64       `json:"r"` // so that no progress comes twice
	Owner    string      `json:"o"` // a hash, as is the title
	Title    string      `json:"t"`
	Cursor   fold.Cursor `json:"c"`
	Rewrites int         `json:"w"` // see History.Rewrites
	Messages int         `json:"m"` // how many of that history's are indexed
}

func shortHash(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// keepIndexing indexes the chats that were behind at the start, and then those that this node writes, until ctx ends.
func (s *Service) keepIndexing(ctx context.Context) {
	ids, err := s.options.Store.Unindexed(ctx)
	for err != nil && ctx.Err() == nil {
		Pause(ctx, time.Minute)
		ids, err = s.options.Store.Unindexed(ctx)
	}
	for {
		s.indexSlowly(ctx, ids)
		select {
		case <-s.written.Filled:
			Pause(ctx, indexDelay)
			ids = s.written.Take()
		case <-ctx.Done():
			return
		}
	}
}

// indexSlowly goes from the newest chat down. It leaves one that it cannot index to the next search.
func (s *Service) indexSlowly(ctx context.Context, ids []int64) {
	slices.Sort(ids)
	slices.Reverse(ids)
	for some := range slices.Chunk(ids, 100) {
		behind, _ := s.options.Store.UnindexedAmong(ctx, some)
		for _, id := range behind {
			if ctx.Err() != nil {
				return
			}
			started := time.Now()
			_ = s.index(ctx, id)
			restAfter(ctx, started)
		}
	}
}

// index brings a chat's index up to date. Callers that ask for the same head share the work, which goes on if they leave.
func (s *Service) index(ctx context.Context, id int64) (err error) {
	const attempts = 3
	for range attempts {
		var stored store.Indexed
		if stored, err = s.options.Store.Indexed(ctx, id); err != nil || stored.IsCurrent {
			return err
		}
		done := s.making.DoChan("index "+strconv.FormatInt(id, 10)+" "+strconv.FormatInt(stored.Head.Nonce, 10), func() (any, error) {
			return nil, s.indexFrom(context.WithoutCancel(ctx), stored)
		})
		select {
		case result := <-done:
			if err = result.Err; !errors.Is(err, store.ErrIndexedMeanwhile) {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

// indexing is one pass over what a chat has gained.
type indexing struct {
	store    *store.Store
	stored   store.Indexed
	progress indexProgress
	change   store.WordsChange // that is not saved yet
	words    *search.RowMaker
}

// indexFrom gives a chat that cannot be read its title alone, so that no search tries it again before its next write.
func (s *Service) indexFrom(ctx context.Context, stored store.Indexed) error {
	ctx, release := s.options.Budget.Begin(ctx)
	defer release()
	var before indexProgress
	if json.Unmarshal([]byte(stored.Progress), &before) != nil || before.Owner != shortHash(stored.Owner) {
		before = indexProgress{}
	}
	spelling := search.SpellingOf(stored.Owner)
	x := &indexing{store: s.options.Store, stored: stored, words: spelling.NewRowMaker()}
	x.progress = indexProgress{Revision: stored.Head.Revision, Owner: shortHash(stored.Owner), Title: shortHash(stored.Title)}
	if x.change.NewTitle = x.progress.Title != before.Title; x.change.NewTitle && stored.Title != "" {
		title := spelling.NewRowMaker()
		title.Add(stored.Title)
		x.change.Rows = []store.WordRow{{FirstMessage: store.TitleWords, Row: title.Take()}}
	}
	if err := s.indexMessages(ctx, x, before); err != nil {
		if errors.Is(err, store.ErrIndexedMeanwhile) || !s.IsUnreadable(stored.ID, err) {
			return err
		}
		x.change.From, x.progress.Messages = 0, 0
		x.change.Rows = slices.DeleteFunc(x.change.Rows, func(row store.WordRow) bool { return row.FirstMessage != store.TitleWords })
	}
	x.change.Completes = true
	return x.save(ctx)
}

// indexMessages goes on from the first message that is new, edited or of another attempt.
func (s *Service) indexMessages(ctx context.Context, x *indexing, before indexProgress) error {
	chat, err := s.options.Chats.Open(ctx, x.stored.ID)
	if err != nil {
		return err
	}
	history, err := chat.History(ctx, chat.Latest)
	if err != nil {
		return err
	}
	next := 0
	if keep := chat.Keep(before.Cursor, chat.Latest); keep >= before.Rewrites {
		next = min(before.Messages, history.Unchanged(keep))
	}
	if next > 0 {
		rows, err := s.options.Store.WordsUpTo(ctx, chat.ID, next, recentRows)
		if err != nil {
			return err
		}
		if next < before.Messages && len(rows) > 0 { // that row may have words that are gone
			next, rows = rows[0].FirstMessage, rows[1:]
		}
		for _, row := range rows {
			x.words.Skip(row.Words)
		}
	}
	x.change.From = next
	x.progress.Cursor, x.progress.Rewrites, x.progress.Messages = chat.Latest.Cursor, history.Rewrites(), next
	for message, err := range history.Newest(ctx, history.Total()-next) {
		if err != nil {
			return err
		}
		x.words.Add(summary.Said(message.Text))
		if next++; x.words.Size() >= rowWordBytes || next-x.progress.Messages >= rowMessages {
			x.endRow(next)
		}
		if len(x.change.Rows) >= rowsAtOnce {
			if err := x.save(ctx); err != nil {
				return err
			}
		}
	}
	x.endRow(next)
	return nil
}

func (x *indexing) endRow(nextMessage int) {
	if x.words.Size() > 0 {
		x.change.Rows = append(x.change.Rows, store.WordRow{FirstMessage: x.progress.Messages, Row: x.words.Take()})
	}
	x.progress.Messages = nextMessage
}

func (x *indexing) save(ctx context.Context) error {
	progress, _ := json.Marshal(x.progress) // cannot fail
	x.change.Progress = string(progress)
	err := x.store.SaveWords(ctx, x.stored, x.change)
	x.stored.Progress, x.change = x.change.Progress, store.WordsChange{From: x.progress.Messages}
	return err
}
