package store_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/text"
)

// writeIn writes a checkpoint whose blob is long enough to need a pack.
func (s subject) writeIn(ctx context.Context, threadTS, parentTS string) error {
	header := store.Header{ThreadTS: threadTS, ParentTS: parentTS, Metadata: "{}", Checkpoint: "{}"}
	_, err := s.texts().Write(ctx, s.id, header, []text.NewBlob{blob("c", "1", wordsOf(threadTS))}, store.Expected{})
	return err
}

func wordsOf(threadTS string) string { return `"` + strings.Repeat(threadTS+" ", 100) + `"` }

func (s subject) stored() (names []string) {
	for _, checkpoint := range s.changes(store.LastWrite{}).Checkpoints {
		names = append(names, checkpoint.ThreadTS)
	}
	return names
}

func (s subject) start(id string) (store.Run, bool, error) {
	return s.StartRun(s.Context(), s.id, store.NewRun{ID: id, Holder: "h", Lease: time.Minute})
}

// Each has two nodes on one workflow, which hear nothing of each other.
var batchContract = map[string]func(a, b subject){
	"a batch reads what it wrote, and nobody else does before its end": func(a, b subject) {
		a.is(a.Batch(a.Context(), a.id, func(ctx context.Context) error {
			err := errors.Join(a.writeIn(ctx, "t1", ""), a.writeIn(ctx, "t2", "t1"))
			blobs, loading := a.texts().Loader(ctx, a.id).Blobs(ctx, []store.Span{{Workflow: a.id, Channel: "c", First: 2, Last: 2}})
			a.equal(blobs[0].Pieces.String(), wordsOf("t2"))
			a.equal(len(a.stored())+len(b.stored()), 0)
			return errors.Join(err, loading)
		}), nil)
		a.equal(b.stored(), []string{"t1", "t2"})
	},
	"the writes before a refused one are stored": func(a, b subject) {
		a.is(a.Batch(a.Context(), a.id, func(ctx context.Context) error {
			return errors.Join(a.writeIn(ctx, "t1", ""), a.writeIn(ctx, "t2", "t2"))
		}), store.ErrCycle)
		a.equal(b.stored(), []string{"t1"})
	},
	"a try that another node has overtaken stores nothing": func(a, b subject) {
		tries, undone := 0, 0
		a.is(a.Batch(a.Context(), a.id, func(ctx context.Context) error {
			tries++
			store.IfUndone(ctx, func() { undone++ })
			err := a.writeIn(ctx, fmt.Sprint("z", tries), "")
			return errors.Join(err, b.writeIn(b.Context(), fmt.Sprint("b", tries), ""))
		}), nil)
		a.equal([]any{undone, b.stored()}, []any{2, []string{"b1", "b2", "z3", "b3"}})
		a.equal(b.data(store.Span{Workflow: a.id, Channel: "c", Last: 9}), []string{wordsOf("b1"), wordsOf("b2"), wordsOf("z3"), wordsOf("b3")})
	},
	"neither a refusal nor a write rests on what a node remembers": func(a, b subject) {
		_, _, err := a.start("r1")
		a.is(err, nil)
		_, err = b.EndRun(b.Context(), b.id, store.NewEnding("r1", store.Finished))
		a.is(err, nil)
		_, held, err := a.start("r2")
		a.equal([]any{held, err}, []any{true, nil})
		_, err = b.EndRun(b.Context(), b.id, store.NewEnding("r2", store.Stopped))
		a.is(err, nil)
		_, err = a.texts().Write(a.Context(), a.id, store.Header{ThreadTS: "t", Metadata: "{}", Checkpoint: "{}"}, nil, store.Expected{Run: "r2"})
		a.equal([]any{err != nil, len(b.stored())}, []any{true, 0})
		run, held, err := a.start("r1")
		a.equal([]any{run.State, held, err}, []any{store.Finished, false, nil})
		a.is(b.Delete(b.Context(), b.id), nil)
		a.is(a.writeIn(a.Context(), "t", ""), store.ErrNotFound)
	},
	"nodes that race lose no write, as the workflow grows long": func(a, b subject) {
		var nodes sync.WaitGroup
		for n, node := range []subject{a, b} {
			nodes.Go(func() {
				for i := range 40 {
					a.is(node.writeIn(a.Context(), fmt.Sprintf("t%02d.%d", i, n), ""), nil)
				}
			})
		}
		nodes.Wait()
		all := a.changes(store.LastWrite{})
		a.equal([]any{len(all.Checkpoints), len(all.Blobs), slices.IsSorted(all.BlobRevisions)}, []any{80, 80, true})
		a.equal(len(slices.Compact(b.data(store.Span{Workflow: a.id, Channel: "c", Last: 999}))), 80)
	},
	"a node that takes over reads in its batch what the database holds": func(a, b subject) {
		random := rand.New(rand.NewPCG(1, 2))
		names, writes := []string{""}, []store.LastWrite{{}}
		for step := range 90 {
			header := store.Header{ThreadTS: fmt.Sprintf("t%02d", step), ParentTS: names[len(names)-1], Metadata: "{}", Checkpoint: "{}"}
			value := wordsOf(header.ThreadTS)
			switch kind := random.IntN(12); {
			case kind == 0 && step > 0:
				again := 1 + random.IntN(len(names)-1)
				header.ThreadTS, header.ParentTS = names[again], names[again-1]
			case kind == 1:
				a.is(b.Describe(b.Context(), b.id, store.Description{Title: new("title")}), nil)
			case kind == 2:
				header.Metadata = `{"large":"` + strings.Repeat("x", 70_000) + `"}`
			case kind == 3:
				value = fmt.Sprintf(`"%x"`, random.Perm(9000))
			case kind == 4:
				header.Namespace = "nested"
			}
			_, err := b.texts().Write(b.Context(), b.id, header, []text.NewBlob{blob("c", fmt.Sprint(step), value)}, store.Expected{})
			a.is(err, nil)
			if header.ThreadTS > names[len(names)-1] {
				names = append(names, header.ThreadTS)
			}
			writes = append(writes, b.changes(store.LastWrite{}).LastWrite)
			since, name := writes[max(0, len(writes)-1-random.IntN(8))], names[max(0, len(names)-1-random.IntN(8))]
			read := func(ctx context.Context) (found []any, err error) {
				workflow, err := a.Workflow(ctx, a.id)
				changes, failure := a.Changes(ctx, map[int64]store.Since{a.id: {LastWrite: since, Revision: workflow.Head.Revision}})
				c := changes[a.id]
				// The database gives the write that it starts from again.
				c.Checkpoints = slices.Clone(c.Checkpoints)
				for i, revision := range slices.Backward(c.CheckpointRevisions) {
					if revision <= since.Revision {
						c.Checkpoints = slices.Delete(c.Checkpoints, i, i+1)
					}
				}
				header, reading := a.Header(ctx, store.Place{Workflow: a.id, ThreadTS: name})
				latest, listing := a.Headers(ctx, a.id, store.HeaderFilter{Namespace: new("")}, store.Page{Limit: 1})
				blobs, loading := a.texts().Loader(ctx, a.id).Blobs(ctx, []store.Span{{Workflow: a.id, Channel: "c", First: int64(step - 3), Last: 999}})
				texts := map[int64]string{}
				for _, blob := range blobs {
					texts[blob.ID] = blob.Pieces.String()
				}
				found = []any{c.Continues, fmt.Sprint(c.Checkpoints, c.Blobs), header, latest, texts}
				return found, errors.Join(err, failure, reading, listing, loading)
			}
			want, err := read(a.Context())
			got, failure := store.InBatch(a.Context(), a.Store, a.id, read)
			a.is(errors.Join(err, failure), nil)
			a.equal(got, want)
		}
	},
	"a workflow that grows long by its descriptions keeps its rows": func(a, b subject) {
		a.is(a.writeIn(a.Context(), "t1", ""), nil)
		for range 70 {
			a.is(b.Describe(b.Context(), b.id, store.Description{Title: new("title")}), nil)
		}
		a.equal([]any{a.stored(), len(a.changes(store.LastWrite{}).Blobs)}, []any{[]string{"t1"}, 1})
	},
}

func TestBatches(t *testing.T) {
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		first, second := open(t, database), open(t, database)
		for name, test := range batchContract {
			t.Run(name, func(t *testing.T) {
				id := subject{T: t, Store: first}.create("").ID
				test(subject{t, first, id}, subject{t, second, id})
			})
		}
	})
}
