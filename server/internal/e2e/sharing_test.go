package e2e

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// storedText sums up the data of all blobs, pending writes and packs.
func storedText(t *testing.T, database string) int {
	return queryNumber(t, database, `SELECT (SELECT coalesce(sum(length(data)), 0) FROM chatfold_blobs) +
		(SELECT coalesce(sum(length(data)), 0) FROM chatfold_pending_writes) +
		(SELECT coalesce(sum(length(data) + length(hashes)), 0) FROM chatfold_packs)`)
}

// photo is the base64 of so many random bytes.
func photo(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return base64.StdEncoding.EncodeToString(data)
}

func snapshotOf(channel, value string) workload.Blob {
	return workload.NewBlob(channel, "1", fold.Snapshot, value)
}

func TestAnImageInTheStateTheChatAndAPendingWriteIsStoredOnce(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		const size = 1_500_000
		image := photo(1, size)
		state := `{"agent":[{"kwargs":{"content":[{"url":"data:image/png;base64,` + image + `"}]}}]}`
		data := rawjson.Quote(`{"value":` + state + `}`)
		// Each write goes to a node that has seen none of the others.
		w := testbed.Start(t, database).Create()
		postPending(w, http.StatusOK, "t1", pendingWrite("task", 0, data))
		w.Via(testbed.Start(t, database).Client).Write("t1", "", snapshotOf("history", state))
		w.Via(testbed.Start(t, database).Client).Write("t2", "t1", testbed.Delta(`[{"message_id":"u1","image":"`+image+`"}]`))
		if stored := storedText(t, database); stored > size*11/10 {
			t.Errorf("an image of %d bytes takes %d", size, stored)
		}
		row := w.Get("/checkpoints/by_thread_ts?thread_ts=t1")
		if row.Get("checkpoint_writes.0.data").Raw != data || row.Get("checkpoint.channel_values.history").Raw != state ||
			w.Get("/messages").Get("total").Int() != 1 {
			t.Error("it does not read back")
		}
	})
}

func TestAChatThatRepeatsItselfTakesAboutItsContent(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	w := testbed.Start(t, database, testbed.Scratch).Create()
	const steps = 130 // of about 2 KB, and past where the window starts to slide
	for write := range workload.WindowChat(1) {
		w.Post(http.StatusCreated, write.String())
		if write.ThreadTS == workload.ThreadTS(steps) {
			break
		}
	}
	if stored := storedText(t, database); stored > steps*2500 || w.Get("/messages").Get("total").Int() != steps {
		t.Errorf("%d messages take %d bytes", steps, stored)
	}
}

func TestNodesThatWriteOneWorkflowAtOnceReadBackTheirOwnText(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		first := testbed.Start(t, database, testbed.Scratch).Create()
		nodes := []testbed.Workflow{first, first.Via(testbed.Start(t, database, testbed.Scratch).Client)}
		value := func(i int) string { return fmt.Sprintf(`["%s","%s"]`, photo(byte(i), 300), photo(byte(i/4), 9000)) }
		var writers sync.WaitGroup
		for i := range 24 {
			writers.Go(func() {
				body := workload.NewWrite(fmt.Sprint(i), "", snapshotOf("c", value(i))).String()
				if reply, err := nodes[i%2].Try(http.MethodPost, first.Path("/checkpoints"), body); reply.Status != http.StatusCreated {
					t.Errorf("write %d: %v %s", i, err, reply.Body)
				}
			})
		}
		writers.Wait()
		for i := range 24 {
			wantJSON(t, "a state", stateAt(first, fmt.Sprint(i)), `{"c":`+value(i)+"}")
		}
	})
}

func TestAfterARestoreNoWriteRefersToWhatWasLost(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		lost, other := `"`+photo(1, 500)+`"`, `"`+photo(2, 500)+`"`
		w.Write("t1", "", snapshotOf("c", lost))
		w.Write("t2", "", snapshotOf("c", lost))
		for _, table := range []string{"packs", "blobs", "checkpoints"} {
			testbed.Exec(t, database, "DELETE FROM chatfold_"+table)
		}
		w.Via(testbed.Start(t, database).Client).Write("t3", "", snapshotOf("c", other)) // into the same place
		w.Write("t4", "", snapshotOf("c", lost))
		wantJSON(t, "the state", stateAt(w, "t4"), `{"c":`+lost+"}")
	})
}

func TestADamagedPieceIsAnErrorAndNeverOtherText(t *testing.T) {
	t.Parallel()
	const pack = " WHERE workflow_id = $1 AND id = 1"
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.CacheOff, testbed.Scratch)
		chat := func(seed byte) testbed.Workflow {
			w := server.Create()
			for i, step := range []string{"t1", "t2"} {
				entry := fmt.Sprintf(`[{"message_id":%q,"content":"%s"}]`, step, photo(seed+byte(i), 300))
				w.Write(step, []string{"", "t1"}[i], testbed.Delta(entry))
				postPending(w, http.StatusOK, step, pendingWrite("task", 0, rawjson.Quote(entry)))
			}
			return w
		}
		other := chat(10)
		for _, damage := range []string{
			"DELETE FROM chatfold_packs" + pack,
			"UPDATE chatfold_packs SET data = substr(data, 1, 40)" + pack,
			"UPDATE chatfold_packs SET data = (SELECT data FROM chatfold_packs WHERE workflow_id = $1 AND id = 2)" + pack,
			fmt.Sprintf("UPDATE chatfold_packs SET data = (SELECT data FROM chatfold_packs WHERE workflow_id = %d AND id = 1)", other.ID) + pack,
			"UPDATE chatfold_blobs SET data = (SELECT data FROM chatfold_blobs WHERE workflow_id = $1 AND id = 2) WHERE workflow_id = $1",
		} {
			w := chat(1)
			testbed.Exec(t, database, damage, w.ID)
			for _, route := range []string{"/messages", "/checkpoints", "/trace"} {
				if reply, err := w.Try(http.MethodGet, w.Path(route), ""); err == nil && reply.Status != http.StatusInternalServerError {
					t.Errorf("after %s, %s gives %d", damage, route, reply.Status)
				}
			}
			w.Expect(http.StatusNoContent, http.MethodDelete, w.Path(""), "")
		}
		other.Messages()
	})
}

func TestASecondQuestionOfATaskReplacesTheFirstWhateverItsIndex(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		w.Write("t1", "")
		question := func(text string) string {
			return fmt.Sprintf(`{"task":"a","idx":0,"channel":"__interrupt__","write_type":"msgpack","data":%q}`, text)
		}
		postPending(w, http.StatusOK, "t1", question("first"))
		postPending(w, http.StatusOK, "t1", question("second"), question("third"))
		postPending(w, http.StatusOK, "t1", pendingWrite("a", 0, `"no question"`))
		wantJSON(t, "the writes", w.Get("/checkpoints").Get("0.checkpoint_writes.#.data").Raw, `["third"]`)
	})
}

func TestABatchOfPendingWritesHasALimit(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), testbed.Scratch).Create()
	w.Write("t1", "")
	writes := make([]string, 10_001)
	for i := range writes {
		writes[i] = pendingWrite("task", i, `"x"`)
	}
	wantRefusal(t, postPending(w, http.StatusRequestEntityTooLarge, "t1", writes...), "limit of 10000")
	postPending(w, http.StatusOK, "t1", writes[1:]...)
	wantJSON(t, "stored", w.Get("/checkpoints").Get("0.checkpoint_writes.#").Raw, "10000")
}

// plainStore is the model: it keeps every text whole, by the place that it was written to.
type plainStore struct {
	random  *rand.Rand
	author  *workload.Author
	writes  []workload.Write
	logs    map[string][]string // the messages as of each checkpoint
	texts   map[string]string
	secrets []string
}

func (p *plainStore) message() string {
	message := p.author.Message("agent", []int{10, 300, 6000}[p.random.IntN(3)])
	if p.random.IntN(3) == 0 {
		p.secrets = append(p.secrets, fmt.Sprintf("sk-%016x", p.random.Uint64()))
		message = strings.Replace(message, `"content": "`, `"content": "`+p.secrets[len(p.secrets)-1], 1)
	}
	return message
}

func (p *plainStore) blob(threadTS, channel string, action fold.Action, text string) workload.Blob {
	blob := workload.NewBlob(channel, fmt.Sprint(p.random.IntN(2)), action, text)
	place := fmt.Sprint(threadTS, " ", channel, " ", blob.Version, " ", action)
	if _, sent := p.texts[place]; !sent {
		p.texts[place] = text
	}
	return blob
}

// write goes on from the last checkpoint, forks from an earlier one, or sends one again with other blobs.
func (p *plainStore) write(w testbed.Workflow) {
	write := workload.NewWrite(workload.ThreadTS(len(p.writes)+1), workload.ThreadTS(len(p.writes)))
	if kind := p.random.IntN(6); kind == 0 {
		write.ParentTS = workload.ThreadTS(p.random.IntN(len(p.writes) + 1))
	} else if kind == 1 && len(p.writes) > 0 {
		write = p.writes[p.random.IntN(len(p.writes))]
	}
	added := p.message()
	log := append(slices.Clone(p.logs[write.ParentTS]), added)
	chat := func() workload.Blob {
		return p.blob(write.ThreadTS, fold.ChatChannel, fold.Snapshot, " "+rawjson.List(log))
	}
	switch at := p.random.IntN(len(log)); p.random.IntN(6) {
	case 0:
		log = log[at/2:]
	case 1:
		log[at] = p.message()
	case 2:
		chat = func() workload.Blob { return p.blob(write.ThreadTS, fold.ChatChannel, fold.Delta, "["+added+"]") }
	}
	write.Blobs = []workload.Blob{chat(), p.blob(write.ThreadTS, "state", fold.Snapshot, `{"a": {"b": `+rawjson.List(log)+"}}")}
	w.Post(http.StatusCreated, write.String())
	if p.logs[write.ThreadTS] == nil {
		p.writes = append(p.writes, write)
	}
	p.logs[write.ThreadTS] = log

	index, data := p.random.IntN(2)-1, rawjson.Quote(`{"value":`+added+"}")
	postPending(w, http.StatusOK, write.ThreadTS, pendingWrite("task", index, data))
	if place := fmt.Sprint(write.ThreadTS, " ", index); index < 0 || p.texts[place] == "" {
		p.texts[place] = data
	}
}

func (p *plainStore) redact(w testbed.Workflow) {
	secret, want := p.secrets[p.random.IntN(len(p.secrets))], 0
	for place, text := range p.texts {
		want += strings.Count(text, secret)
		p.texts[place] = strings.ReplaceAll(text, secret, "[redacted]")
	}
	if got := w.Redact(secret); got != want {
		w.T.Errorf("replaced %d, want %d", got, want)
	}
}

func exportedTexts(w testbed.Workflow) map[string]string {
	texts := map[string]string{}
	for _, text := range w.ExportedTexts() {
		if text.Task == "" {
			texts[fmt.Sprint(text.ThreadTS, " ", text.Channel, " ", text.Version, " ", text.Action)] = text.Text
		} else {
			texts[fmt.Sprint(text.ThreadTS, " ", text.Index)] = text.Text
		}
	}
	return texts
}

func TestAnySequenceReadsBackAsFromAStoreThatSharesNothing(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		nodes := []*testbed.Server{testbed.Start(t, database, testbed.Scratch), testbed.Start(t, database, testbed.Scratch)}
		uncached := testbed.Start(t, database, testbed.CacheOff)
		for seed := range uint64(4) {
			model := &plainStore{
				random: rand.New(rand.NewPCG(seed, 12)), author: workload.NewAuthor(seed),
				logs: map[string][]string{}, texts: map[string]string{},
			}
			w := nodes[0].Create()
			for range 40 {
				w = w.Via(nodes[model.random.IntN(2)].Client)
				if model.random.IntN(6) == 0 && len(model.secrets) > 0 {
					model.redact(w)
				} else {
					model.write(w)
				}
				w.Get("/messages?last=1")
			}
			got := exportedTexts(w)
			for place, want := range model.texts {
				if got[place] != want || len(got) != len(model.texts) {
					t.Fatalf("seed %d, %s: got %.200q, want %.200q", seed, place, got[place], want)
				}
			}
			if !slices.Equal(importedCopy(w, nodes[0]).ExportedTexts(), w.ExportedTexts()) {
				t.Errorf("seed %d: a copy has other texts", seed)
			}
			routes := []string{"/messages", "/trace", "/checkpoints?per_page=100"}
			var shared []string
			for _, route := range routes {
				shared = append(shared, w.Get(route).Body)
			}
			w.Unshare(database)
			for i, route := range routes {
				if w.Via(uncached.Client).Get(route).Body != shared[i] {
					t.Errorf("seed %d: %s differs in format 1", seed, route)
				}
			}
		}
	})
}
