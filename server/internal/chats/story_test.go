package chats_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// story writes a random chat with edits, snapshots, clears and forks, and folds it without the server.
type story struct {
	*rand.Rand
	testbed.Workflow
	withoutIDs bool

	tree    *fold.Tree
	values  []string // by blob id, less one
	entries []string
}

func (s *story) entry() string {
	id, more := len(s.entries), ""
	if s.IntN(5) == 0 {
		id, more = max(0, id+1-s.IntN(12)), `,"chatfold":{"edit":true}`
	}
	text := fmt.Sprintf(`{"message_id":%d,"message_type":%q,"content":"%d %s","private":1%s}`,
		id, []string{"user", "agent"}[id%2], len(s.entries), strings.Repeat("x", s.IntN(12_000)), more)
	if s.withoutIDs && len(s.entries) > 40 && s.IntN(4) == 0 {
		text = fmt.Sprintf(`{"message_type":%q}`, []string{"user", "other"}[s.IntN(2)])
	}
	s.entries = append(s.entries, text)
	return text
}

func (s *story) write() {
	at := len(s.values) + 1
	parent, action, entries := at-1, fold.Delta, []string{"7"}
	if s.IntN(6) == 0 {
		parent = max(1, at-1-s.IntN(5)) % at
	}
	if s.IntN(4) == 0 {
		action, entries = fold.Snapshot, slices.Clone(s.entries[max(0, len(s.entries)-4):])
		if len(entries) > 0 && s.IntN(2) == 0 { // held by its key, and not by its text
			entries[0] = " " + strings.Replace(s.entries[s.IntN(len(s.entries))], ",", ", ", 1)
		}
	}
	for range s.IntN(4) {
		entries = append(entries, s.entry())
	}
	value := rawjson.List(entries)
	if s.IntN(50) == 0 {
		value = "null"
	}
	s.Write(step(at), step(parent), workload.NewBlob(fold.ChatChannel, "1", action, value))
	s.values = append(s.values, value)
	s.tree.Add([]fold.Checkpoint{{ThreadTS: step(at), ParentTS: step(parent)}},
		[]fold.Blob{{ID: int64(at), ThreadTS: step(at), Channel: fold.ChatChannel, Action: action}})
}

func (s *story) messagesAt(threadTS string) string {
	var folded history.History
	chain := s.tree.Chain(threadTS)
	for _, blob := range chain.Blobs {
		folded.Fold(blob, s.values[blob.ID-1])
	}
	return folded.Messages(fold.NewView(nil, nil), chain.Alternatives)
}

func TestEveryWayToReadAChatShowsTheSame(t *testing.T) {
	t.Parallel()
	smallCache := func(c *node.Config) { c.CacheSize = 192 << 10 } // most steps then lack their texts
	for seed := range uint64(2) {
		database := testbed.SQLite(t)
		server := testbed.Start(t, database, testbed.Scratch, smallCache)
		s := &story{Rand: rand.New(rand.NewPCG(seed, 0)), Workflow: server.Create(), withoutIDs: seed%2 == 0, tree: fold.NewTree(nil, 0)}
		copies, sockets := map[string]*testbed.Copy{"client": {}, "server": {}}, map[string]*testbed.Socket{}
		for i := range 60 {
			restarts := i%20 == 0
			if restarts && i > 0 {
				server.Stop()
				server = testbed.Start(t, database, testbed.Scratch, smallCache)
				s.Workflow = s.Via(server.Client)
				s.write()
				s.write()
			}
			s.write()
			want := s.messagesAt(step(len(s.values)))
			for mode, shown := range copies {
				if restarts {
					sockets[mode] = s.Subscribe(shown, mode)
				}
				sockets[mode].Next()
				if shown.Messages() != want {
					t.Fatalf("seed %d, write %d: a socket (%s) shows other messages", seed, i, mode)
				}
			}
			all, last, earlier := rawjson.ItemsOf(want), s.IntN(8), step(1+s.IntN(len(s.values)))
			for query, want := range map[string]string{
				"": want, fmt.Sprint("?last=", last): rawjson.List(all[max(0, len(all)-last):]), "?thread_ts=" + earlier: s.messagesAt(earlier),
			} {
				if got := rawjson.Members(s.Get("/messages" + query).Body).Get("messages"); got != want {
					t.Fatalf("seed %d, write %d: messages%s differ", seed, i, query)
				}
			}
		}
		s.checkBranches(t)
	}
}

func (s *story) checkBranches(t *testing.T) {
	for threadTS := range s.tree.Latest().Alternatives {
		branches, _ := s.tree.Branches(threadTS, fold.NestedToo)
		got := rawjson.ItemsOf(s.Get("/branches?thread_ts=" + threadTS).Body)
		for i, branch := range branches {
			want := slices.DeleteFunc(rawjson.ItemsOf(s.messagesAt(branch.Leaf)), func(message string) bool {
				return !branch.Has(gjson.Get(message, "thread_ts").Str)
			})
			if rawjson.Members(got[i]).Get("messages") != rawjson.List(want) {
				t.Errorf("branch %d of %s differs", i, threadTS)
			}
		}
	}
}
