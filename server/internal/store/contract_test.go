package store_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/metrics"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/text"
)

func open(t *testing.T, database string) *store.Store {
	s, err := store.Open(t.Context(), store.Options{Database: database, Connections: 8, CacheBytes: 1 << 20, Metrics: metrics.New(), Feed: feed.New()})
	testbed.Must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// subject is a store with one new workflow.
type subject struct {
	*testing.T
	*store.Store
	id int64
}

func (s subject) texts() *text.Service { return text.NewService(s.Store, 1<<20) }

func (s subject) create(key string) store.Row {
	id, _, err := s.Create(s.Context(), store.NewWorkflow{Description: store.Description{Key: &key}})
	testbed.Must(s.T, err)
	workflow, err := s.Row(s.Context(), id)
	testbed.Must(s.T, err)
	return workflow
}

func (s subject) write(threadTS, parentTS string, blobs ...text.NewBlob) error {
	_, err := s.texts().Write(s.Context(), s.id, store.Header{ThreadTS: threadTS, ParentTS: parentTS, Metadata: "{}", Checkpoint: "{}"}, blobs, store.Expected{})
	return err
}

func (s subject) changes(since store.LastWrite) store.Changes {
	changes, err := s.Changes(s.Context(), map[int64]store.Since{s.id: {LastWrite: since, Revision: 1000}})
	testbed.Must(s.T, err)
	return changes[s.id]
}

func (s subject) data(spans ...store.Span) (data []string) {
	blobs, err := s.texts().Loader(s.Context(), s.id).Blobs(s.Context(), spans)
	testbed.Must(s.T, err)
	for _, blob := range blobs {
		data = append(data, blob.Pieces.String())
	}
	return data
}

func (s subject) equal(got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Errorf("got %+v, want %+v", got, want)
	}
}

func (s subject) is(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Errorf("err = %v, want %v", err, want)
	}
}

func blob(channel, version, data string) text.NewBlob {
	return text.NewBlob{Channel: channel, Version: version, Action: fold.Delta}.WithText(data)
}

var contract = map[string]func(subject){
	"a key names one workflow, however many race for it": func(s subject) {
		var racers sync.WaitGroup
		ids, made := make([]int64, 6), make([]bool, 6)
		for i := range ids {
			racers.Go(func() {
				id, created, err := s.Create(s.Context(), store.NewWorkflow{Description: store.Description{Key: new("key")}})
				s.is(err, nil)
				ids[i], made[i] = id, created
			})
		}
		racers.Wait()
		s.equal(len(slices.Compact(ids)), 1)
		s.equal(strings.Count(fmt.Sprint(made), "true"), 1)
	},
	"a deleted workflow is gone, and its id is not used again": func(s subject) {
		s.is(s.write("a", "", blob("c", "1", "x")), nil)
		s.is(s.Delete(s.Context(), s.id), nil)
		s.is(s.Delete(s.Context(), s.id), store.ErrNotFound)
		s.is(s.write("b", "a"), store.ErrNotFound)
		s.is(s.texts().AddPendingWrites(s.Context(), s.id, []store.PendingWrite{{Data: "x"}}, store.Expected{}), store.ErrNotFound)
		s.equal(len(s.changes(store.LastWrite{}).Blobs), 0)
		s.equal(s.create("").ID > s.id, true)
	},
	"a resend keeps the newest header and the first of each blob": func(s subject) {
		s.is(s.write("a", "", blob("c", "1", "first"), blob("c", "1", "second")), nil)
		header := store.Header{ID: 1, ThreadTS: "a", Namespace: "n", Group: -2, ChannelKeys: []string{}, Metadata: "{\x00}", Checkpoint: "{ }"}
		id, err := s.texts().Write(s.Context(), s.id, header, []text.NewBlob{blob("c", "1", "third"), blob("c", "", "new")}, store.Expected{})
		s.is(err, nil)
		found, err := s.Header(s.Context(), store.Place{Workflow: s.id, ThreadTS: "a"})
		s.is(err, nil)
		s.equal([]any{id, found}, []any{int64(1), []store.Header{header}})
		s.equal(s.data(store.Span{Workflow: s.id, Channel: "c", Last: 99}), []string{"first", "new"})
	},
	"a changed parent and a cycle store nothing": func(s subject) {
		s.is(errors.Join(s.write("b", "a"), s.write("c", "b")), nil)
		before := s.changes(store.LastWrite{})
		s.is(s.write("c", "a", blob("c", "1", "x")), store.ErrChangedParent)
		s.is(s.write("c", ""), store.ErrChangedParent)
		s.is(s.write("d", "d"), store.ErrCycle)
		s.is(s.write("a", "c", blob("c", "1", "x")), store.ErrCycle)
		s.equal(s.changes(store.LastWrite{}), before)
		s.is(s.write("a", "missing"), nil)
	},
	"changes go on from a write that the workflow had, and from no other": func(s subject) {
		s.is(s.write("a", "", blob("c", "1", "x")), nil)
		head := s.changes(store.LastWrite{}).LastWrite
		s.is(s.write("b", "a", blob("c", "2", "yy")), nil)
		later := s.changes(head)
		heads, err := s.Heads(s.Context(), []int64{s.id, -1})
		s.is(err, nil)
		s.equal(heads, map[int64]store.Head{s.id: later.Head})
		s.equal([]any{later.Continues, len(later.Blobs), later.Blobs[0].ThreadTS, later.Blobs[0].InflatedSize}, []any{true, 1, "b", 2})
		s.is(s.write("a", ""), nil)
		s.equal(s.changes(head).Continues, true)
		head.Nonce++
		s.equal(s.changes(head).Continues, false)
	},
	"parallel writes are serialized": func(s subject) {
		var writers sync.WaitGroup
		for i := range 16 {
			writers.Go(func() { s.is(s.write(fmt.Sprint(i), "", blob("c", "1", "x"), blob("d", "1", "x")), nil) })
		}
		writers.Wait()
		all := s.changes(store.LastWrite{})
		s.equal([]any{all.Head.Revision, len(all.Blobs), slices.IsSorted(all.BlobRevisions)}, []any{int64(16), 32, true})
	},
	"spans come in their own order, each by id": func(s subject) {
		for _, n := range []string{"3", "2", "1"} {
			s.is(s.write(n, "", blob("a", n, "a"+n), blob("B", n, "B"+n)), nil)
		}
		got := s.data(store.Span{Workflow: s.id, Channel: "a", First: 2, Last: 9}, store.Span{Workflow: s.id, Channel: "B", First: 1, Last: 4})
		s.equal(got, []string{"a2", "a1", "B3", "B2"})
	},
	"checkpoints sort by their bytes": func(s subject) {
		want := []string{"é", "a", "B", "00.5+00:00", "00+00:00"}
		for _, i := range []int{2, 0, 4, 1, 3} {
			s.is(s.write(want[i], ""), nil)
		}
		topLevel := store.HeaderFilter{Namespace: new("")}
		total, err := s.CountHeaders(s.Context(), s.id, topLevel)
		s.is(err, nil)
		headers, err := s.Headers(s.Context(), s.id, topLevel, store.Page{Offset: 1, Limit: 10})
		s.is(err, nil)
		for i, header := range headers {
			s.equal(header.ThreadTS, want[i+1])
		}
		s.equal([]int{len(headers), total}, []int{4, 5})
	},
	"the longest names fit every index": func(s subject) {
		name := func(first rune, length int) string { // of four bytes each, and hard to compress
			var text strings.Builder
			for i := range rune(length) {
				text.WriteRune(0x10000 + (first+i*i*7919)%0xfffff&0xfffff)
			}
			return text.String()
		}
		header := store.Header{ThreadTS: name(1, 255), ParentTS: name(2, 255), Namespace: name(3, 4096), Metadata: "{}", Checkpoint: "{}"}
		_, err := s.texts().Write(s.Context(), s.create(name(4, 255)).ID, header, []text.NewBlob{blob(name(5, 255), name(6, 255), "x")}, store.Expected{})
		s.is(err, nil)
		s.is(s.texts().AddPendingWrites(s.Context(), s.id, []store.PendingWrite{{ThreadTS: name(1, 255), Task: name(7, 255), Data: "x"}}, store.Expected{}), nil)
	},
	"of pending writes the first stays, unless its index is negative": func(s subject) {
		write := func(index int64, data string) store.PendingWrite {
			return store.PendingWrite{ThreadTS: "a", Task: "t", Index: index, Data: data}
		}
		s.is(s.texts().AddPendingWrites(s.Context(), s.id, []store.PendingWrite{write(1, "a"), write(-1, "b"), write(1, "c"), write(-1, "d")}, store.Expected{}), nil)
		s.is(s.texts().AddPendingWrites(s.Context(), s.id, []store.PendingWrite{write(0, "e"), write(1, "f"), write(-1, "g")}, store.Expected{}), nil)
		page, err := s.texts().PendingPage(s.Context(), []store.Place{{Workflow: s.id, ThreadTS: "a"}})
		s.is(err, nil)
		got := ""
		s.is(page.Each(s.Context(), "a", func(write store.PendingWrite) { got += write.Data }), nil)
		s.equal(got, "age")
	},
	"only idle workflows expire": func(s subject) {
		idle := s.create("")
		cutoff := idle.UpdatedAt.Add(time.Microsecond)
		s.is(s.write("a", ""), nil)
		deleted, err := s.DeleteIdle(s.Context(), cutoff, 1000)
		s.is(err, nil)
		s.equal([]bool{slices.Contains(deleted, idle.ID), slices.Contains(deleted, s.id)}, []bool{true, false})
	},
}

func holdToContract(t *testing.T, database string) {
	s := open(t, database)
	for name, test := range contract {
		t.Run(name, func(t *testing.T) {
			fresh := subject{T: t, Store: s}
			fresh.id = fresh.create("").ID
			test(fresh)
		})
	}
}

func TestContract(t *testing.T) { testbed.OnBothStores(t, holdToContract) }

func TestStoresThatOpenTogetherMigrateOnce(t *testing.T) {
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		var nodes sync.WaitGroup
		for range 4 {
			nodes.Go(func() {
				if s, err := store.Open(t.Context(), store.Options{Database: database, Metrics: metrics.New(), Feed: feed.New()}); err != nil || s.Close() != nil {
					t.Error(err)
				}
			})
		}
		nodes.Wait()
	})
}
