package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// stateMutator makes small changes to JSON, most of them the kind that a delta can say.
type stateMutator struct{ *rand.Rand }

func (m stateMutator) fresh() string {
	values := []string{
		`null`, `true`, `1`, `1.0`, `12345678901234567890123`, `""`, `"é"`, `"\u0000\ud800"`, `[]`, `{}`, `[1]`, `[null]`, `[[]]`,
		`{"a":[]}`, `{"a":[1],"b":null}`, `{"a":{"a":[1]}}`, `[{"message_id":"m"}]`,
	}
	return values[m.IntN(len(values))]
}

func (m stateMutator) change(value string) string {
	switch roll := m.IntN(10); {
	case roll == 0:
	case rawjson.IsObject(value):
		return m.changeKey(value, "a", "b", "c")
	case rawjson.IsList(value):
		items := rawjson.ItemsOf(value)
		if roll > 2 || len(items) == 0 {
			return rawjson.List(append(items, m.fresh()))
		} else if roll == 1 {
			return rawjson.List(items[:len(items)-1])
		}
		at := m.IntN(len(items))
		items[at] = m.change(items[at])
		return rawjson.List(items)
	}
	return m.fresh()
}

func (m stateMutator) changeKey(object string, keys ...string) string {
	key, members := keys[m.IntN(len(keys))], rawjson.Members(object)
	changed := m.change(members.Get(key))
	members = members.Without(key)
	if m.IntN(8) > 0 {
		members = members.With(key, changed)
	}
	return members.String()
}

func TestAnySequenceOfWholeStatesReadsBackEqual(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch)
		for seed := range uint64(4) {
			w, random := server.Create(), stateMutator{rand.New(rand.NewPCG(seed, 3))}
			states, group := map[string]string{"": "{}"}, 0
			for step := 1; step <= 80; step++ {
				parent := workload.ThreadTS(step - 1)
				if random.IntN(8) == 0 {
					parent = workload.ThreadTS(random.IntN(step))
				}
				state := states[parent]
				for range random.IntN(4) {
					state = random.changeKey(state, "ui_chat_log", "status", "a.b")
				}
				checkpoint := wholeState(state)
				if random.IntN(2) == 0 {
					checkpoint = `"checkpoint":null,"compressed_checkpoint":` + packed(`{"channel_values":`+state+"}")
				}
				group += random.IntN(10) / 9
				body := checkpointBody(workload.ThreadTS(step), parent, checkpoint, fmt.Sprintf(`"current_thread":%d`, group))
				for range 1 + random.IntN(10)/9 {
					w.Post(http.StatusCreated, body)
				}
				states[workload.ThreadTS(step)] = state
			}
			delete(states, "")
			plain, compressed := map[string]string{}, map[string]string{}
			for _, row := range w.Get("/checkpoints?per_page=100").Get("@this").Array() {
				plain[row.Get("thread_ts").Str] = row.Get("checkpoint.channel_values").Raw
			}
			for _, row := range w.Get("/checkpoints?per_page=100&accept_compressed=true").Get("@this").Array() {
				compressed[row.Get("thread_ts").Str] = gjson.Get(unpacked(t, row.Get("compressed_checkpoint").Raw), "channel_values").Raw
			}
			for _, threadTS := range slices.Sorted(maps.Keys(states)) {
				for _, got := range []string{plain[threadTS], compressed[threadTS], stateAt(w, threadTS)} {
					wantJSON(t, fmt.Sprintf("seed %d, %s", seed, threadTS), got, states[threadTS])
				}
			}
		}
	})
}

func TestAppendingWholeStatesStoresLinearBytes(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	w := testbed.Start(t, database, testbed.Scratch).Create()
	stored := func() int {
		return queryNumber(t, database, `SELECT (SELECT sum(inflated_size) FROM chatfold_blobs) + (SELECT sum(length(checkpoint)) FROM chatfold_checkpoints)`)
	}
	var ids []string
	var state string
	var half int
	for step := 1; step <= 500; step++ {
		ids = append(ids, fmt.Sprintf("a%03d", step))
		log := testbed.Entries(ids...)
		state = fmt.Sprintf(`{"ui_chat_log":%s,"history":{"agent":%[1]s,"fixed":"x"},"goal":%q}`, log, strings.Repeat("g", 1000))
		w.Post(http.StatusCreated, checkpointBody(workload.ThreadTS(step), workload.ThreadTS(step-1), wholeState(state)))
		if step == 250 {
			half = stored()
		}
	}
	if whole := stored(); whole > 2*half || whole > len(state)*3/2 {
		t.Errorf("250 steps stored %d bytes and 500 stored %d, for a last state of %d", half, whole, len(state))
	}
	wantJSON(t, "the last state", stateAt(w, workload.ThreadTS(500)), state)
	wantMessageIDs(w, "?last=2", `["a499","a500"]`)
}

func TestWholeStatesAndBlobsMixOnOneChain(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	w.Write("t1", "", testbed.Snapshot(testbed.Entries("u1")), testbed.Status("Execution"))
	w.Post(http.StatusCreated, checkpointBody("t2", "t1", wholeState(`{"status":"Execution","ui_chat_log":`+testbed.Entries("u1", "a1")+"}")))
	w.Write("t3", "t2", testbed.Delta(testbed.Entries("a2")))

	wantMessageIDs(w, "", `["u1","a1","a2"]`)
	wantJSON(t, "state", stateAt(w, "t3"), `{"status":"Execution","ui_chat_log":`+testbed.Entries("u1", "a1", "a2")+"}")
	wantJSON(t, "derived blobs", w.Get("/export").Get("..1.channel_blobs.#.[channel,step_action]").Raw, `[["ui_chat_log","conversation"]]`)
}

func TestAWholeStateSentAgainKeepsItsFirstValues(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	for _, write := range [][3]string{{"a", "", `{"l":[1]}`}, {"b", "a", `{"l":[1]}`}, {"c", "b", `{"l":[1,2]}`}, {"b", "a", `{"l":[1,2],"new":0}`}} {
		w.Post(http.StatusCreated, fmt.Sprintf(`{"thread_ts":%q,"parent_ts":%q,"metadata":{},"checkpoint":{"channel_values":%s}}`, write[0], write[1], write[2]))
	}
	wantJSON(t, "the states", w.Get("/checkpoints").Get("#.checkpoint.channel_values").Raw, `[{"l":[1,2]},{"l":[1],"new":0},{"l":[1]}]`)
}

// withBlobs is a write with whole values for every channel, and these blobs.
func withBlobs(threadTS, parentTS, values string, blobs ...workload.Blob) string {
	sent := gjson.Get(workload.NewWrite(threadTS, parentTS, blobs...).String(), "channel_blobs").Raw
	return checkpointBody(threadTS, parentTS, wholeState(values), `"channel_blobs":`+sent)
}

func TestWholeValuesAreTheStateAfterALostWrite(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t))
	w := server.Create()
	state := func(plan string, ids ...string) string {
		return fmt.Sprintf(`{"plan":%q,"ui_chat_log":%s}`, plan, testbed.Entries(ids...))
	}
	states := map[string]string{
		"t1": state("one", "u1"), "t2": state("two", "u1", "a1"), "t3": state("two", "u1", "a1", "u2"), "t4": state("four", "u1", "a1", "u2", "a2"),
	}
	third := withBlobs("t3", "t2", states["t3"], testbed.Delta(testbed.Entries("u2")))
	w.Post(http.StatusCreated, withBlobs("t1", "", states["t1"], testbed.Snapshot(testbed.Entries("u1"))))
	w.Post(http.StatusCreated, third)
	w.Post(http.StatusCreated, third)
	w.Post(http.StatusCreated, withBlobs("t4", "t3", states["t4"], testbed.Delta(testbed.Entries("a2"))))
	check := func(w testbed.Workflow) {
		t.Helper()
		for _, row := range w.Get("/checkpoints").Get("@this").Array() {
			wantJSON(t, row.Get("thread_ts").Str, row.Get("checkpoint.channel_values").Raw, states[row.Get("thread_ts").Str])
			if row.Get("incomplete").Exists() {
				t.Errorf("%s is incomplete", row.Get("thread_ts"))
			}
		}
		wantMessageIDs(w, "", `["u1","a1","u2","a2"]`)
	}
	check(w)

	w.Post(http.StatusCreated, withBlobs("t2", "t1", states["t2"], testbed.Delta(testbed.Entries("a1"))))
	check(w)
	copied := server.Create()
	for line := range strings.Lines(w.Get("/export").Body) {
		if gjson.Get(line, "thread_ts").Exists() {
			copied.Post(http.StatusCreated, line)
		}
	}
	check(copied)
}

func TestWholeStatesMayArriveInAnyOrder(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch)
	for seed := range uint64(20) {
		w, ids := server.Create(), []string{"u1", "a1", "u2", "a2", "u3", "a3"}
		state := func(step int) string {
			return fmt.Sprintf(`{"step":%d,"ui_chat_log":%s}`, step/2, testbed.Entries(ids[:step]...))
		}
		for _, i := range rand.New(rand.NewPCG(seed, 5)).Perm(len(ids)) {
			w.Post(http.StatusCreated, checkpointBody(workload.ThreadTS(i+1), workload.ThreadTS(i), wholeState(state(i+1))))
		}
		for step := 1; step <= len(ids); step++ {
			wantJSON(t, fmt.Sprintf("seed %d, step %d", seed, step), stateAt(w, workload.ThreadTS(step)), state(step))
		}
		wantMessageIDs(w, "", `["u1","a1","u2","a2","u3","a3"]`)
	}
}
