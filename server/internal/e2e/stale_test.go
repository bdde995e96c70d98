package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// erraticAgent writes to a chat in every way that can upset a cursor.
type erraticAgent struct {
	*rand.Rand
	testbed.Workflow
	sql      func(statement string, args ...any) int64
	names    []string // stored checkpoints
	parents  map[string]string
	holes    []string
	reserved []int64 // blob ids that were taken and not yet used
	latest   string
}

func (a *erraticAgent) value() string {
	if a.IntN(25) == 0 {
		return "null"
	}
	var entries []string
	for range a.IntN(4) {
		if a.IntN(6) == 0 {
			entries = append(entries, fmt.Sprintf(`{"content":"%d","hidden":%d}`, a.IntN(2), a.IntN(2)))
		} else {
			entries = append(entries, rawjson.Inside(testbed.Entries(fmt.Sprintf("%c%d", "ua"[a.IntN(2)], a.IntN(12)))))
		}
	}
	return rawjson.List(entries)
}

func (a *erraticAgent) blob() workload.Blob {
	return workload.NewBlob(fold.ChatChannel, fmt.Sprint(a.IntN(2)), []fold.Action{fold.Delta, fold.Snapshot}[a.IntN(2)], a.value())
}

func (a *erraticAgent) store(name string, blobs ...workload.Blob) {
	a.Write(name, a.parents[name], blobs...)
	a.names, a.latest = append(a.names, name), max(a.latest, name)
}

func (a *erraticAgent) act(step int) {
	name, old := fmt.Sprintf("t%03d", 2*step+1), a.names[a.IntN(len(a.names))]
	a.parents[name] = a.latest
	switch kind := a.IntN(14); {
	case kind < 2: // a fork, or switching back
		a.parents[name] = old
		a.store(name, a.blob())
	case kind < 4: // a retry
		a.store(old, a.blob())
	case kind == 4:
		a.store(name, testbed.Delta(a.value()), testbed.Snapshot(a.value()))
	case kind == 5:
		hole := fmt.Sprintf("t%03d", 2*step)
		a.parents[hole], a.parents[name], a.holes = a.latest, hole, append(a.holes, hole)
		a.store(name, a.blob())
	case kind < 8 && len(a.holes) > 0:
		a.store(a.holes[0], a.blob())
		a.holes = a.holes[1:]
	case kind == 8:
		a.reserved = append(a.reserved, a.sql("UPDATE chatfold_workflows SET last_blob_id = last_blob_id + 1 WHERE id = $1 RETURNING last_blob_id", a.ID))
		a.store(name, a.blob())
	case kind == 9 && len(a.reserved) > 0:
		// The server gives out ids in order, so it takes turning its counter back to commit one late.
		const set = "UPDATE chatfold_workflows SET last_blob_id = $2 WHERE id = $1 RETURNING id"
		last := a.sql("SELECT last_blob_id FROM chatfold_workflows WHERE id = $1", a.ID)
		a.sql(set, a.ID, a.reserved[0]-1)
		a.store(old, a.blob())
		a.sql(set, a.ID, last)
		a.reserved = a.reserved[1:]
	case kind == 10:
		a.store(name)
	default:
		a.store(name, a.blob())
	}
}

func TestAnyStaleClientEndsWithTheFoldFromNothing(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server, fromNothing, db := testbed.Start(t, database, testbed.Scratch), testbed.Start(t, database, testbed.CacheOff), testbed.SQL(t, database)
		for seed := range uint64(12) {
			agent := &erraticAgent{Rand: rand.New(rand.NewPCG(seed, 0)), Workflow: server.Create(), parents: map[string]string{}}
			agent.sql = func(statement string, args ...any) (result int64) {
				testbed.Must(t, db.QueryRow(statement, args...).Scan(&result))
				return result
			}
			agent.store("t000", agent.blob())
			copies := make([]testbed.Copy, 6)
			const steps = 40
			for step := 1; step <= steps; step++ {
				agent.act(step)
				want := agent.Via(fromNothing.Client).Messages()
				for i := range copies {
					if agent.IntN(1+3*i) > 0 && step < steps { // some come back often, and some hardly ever
						continue
					}
					socket := agent.Subscribe(&copies[i], []string{"client", "server"}[agent.IntN(2)])
					socket.Next()
					_ = socket.Close()
					if copies[i].Messages() != want {
						t.Fatalf("seed %d, step %d, client %d:\n got %s\nwant %s", seed, step, i, copies[i].Messages(), want)
					}
				}
				if agent.IntN(3) == 0 && agent.Messages() != want {
					t.Fatalf("seed %d, step %d: the cache shows %s, want %s", seed, step, agent.Messages(), want)
				}
			}
		}
		if slices.ContainsFunc([]string{"hit", "resume", "rewind", "reset"}, func(result string) bool {
			return server.Metric(fmt.Sprintf(`chatfold_reads_total{cursor="socket",result=%q}`, result)) == 0
		}) {
			t.Error("the writes did not bring about every outcome of the cursor rule")
		}
	})
}
