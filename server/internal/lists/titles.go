package lists

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/store"
)

// MostTitles is how many workflows' titles may be asked for at once.
const MostTitles = 500

// Titles reads the title and the epoch of workflows, as JSON by id. It leaves out those that do not exist or may not
// be read. They count against the context's share.
func (s *Service) Titles(ctx context.Context, ids []int64, mayRead func(store.Workflow) bool) (map[int64]string, error) {
	titles := map[int64]string{}
	if len(ids) == 0 {
		return titles, nil
	}
	rows, err := s.options.Store.Rows(ctx, store.Filter{IDs: ids}, store.Page{Limit: len(ids)}, store.Brief)
	if err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, func(row store.Row) bool { return !mayRead(row.Workflow) })
	if err := s.summarizeSoon(ctx, rows); err != nil {
		return nil, err
	}
	size := 0
	for _, row := range rows {
		titles[row.ID] = titleFields(row).String()
		size += len(titles[row.ID])
	}
	return titles, budget.From(ctx).Take(size)
}

// TitlesReply adds to an object the titles of some workflows as "rows", and the ids of those that have none as "gone".
func TitlesReply(fields rawjson.Object, ids []int64, titles map[int64]string) string {
	var rows, gone []string
	for _, id := range ids {
		if title, found := titles[id]; found {
			rows = append(rows, title)
		} else {
			gone = append(gone, strconv.FormatInt(id, 10))
		}
	}
	return fields.With("rows", rawjson.List(rows)).With("gone", rawjson.List(gone)).String()
}

// FollowedTitles is the titles of the workflows that one subscriber has named, whatever its window holds. So a
// browser learns that a chat which it has stored or has on show was renamed, redacted or deleted, also while it was away.
type FollowedTitles struct {
	watcher *Watcher
	wake    func()

	mutex sync.Mutex
	sent  map[int64]uint64 // by each named workflow: the hash of what was sent of it, or 0 if nothing was
	noted map[int64]struct{}
}

// Follow replaces the workflows whose titles are followed. Call it with none when the subscriber leaves. Calls may
// not overlap.
func (t *FollowedTitles) Follow(ids []int64) {
	// Watching first and reading second leaves no gap for a change to fall into.
	t.watcher.setFollowed(t, ids)
	t.mutex.Lock()
	before := t.sent
	t.sent = make(map[int64]uint64, len(ids))
	for _, id := range ids {
		t.sent[id] = before[id]
		if before[id] == 0 {
			t.noted[id] = struct{}{}
		}
	}
	maps.DeleteFunc(t.noted, func(id int64, _ struct{}) bool { return !t.follows(id) })
	t.mutex.Unlock()
	t.wake()
}

// follows needs the mutex.
func (t *FollowedTitles) follows(id int64) bool {
	_, follows := t.sent[id]
	return follows
}

func (t *FollowedTitles) note(id int64) {
	t.mutex.Lock()
	t.noted[id] = struct{}{}
	t.mutex.Unlock()
	t.wake()
}

func (t *FollowedTitles) readAgain() {
	t.mutex.Lock()
	for id := range t.sent {
		t.noted[id] = struct{}{}
	}
	t.mutex.Unlock()
	t.wake()
}

// Size counts the workflows that are followed.
func (t *FollowedTitles) Size() int {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return len(t.sent)
}

// Update returns the ids of which the subscriber lacks something, and the titles of those that are not gone. The
// caller must deliver them. After an error the watcher's sweep has it try again.
func (t *FollowedTitles) Update(ctx context.Context, mayRead func(store.Workflow) bool) (changed []int64, titles map[int64]string, err error) {
	t.mutex.Lock()
	noted := slices.Sorted(maps.Keys(t.noted))
	clear(t.noted)
	t.mutex.Unlock()
	if titles, err = t.watcher.service.Titles(ctx, noted, mayRead); err != nil {
		return nil, nil, err
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, id := range noted {
		if hash := maphash.String(hashSeed, titles[id]); t.follows(id) && t.sent[id] != hash {
			t.sent[id], changed = hash, append(changed, id)
		}
	}
	return changed, titles, nil
}
