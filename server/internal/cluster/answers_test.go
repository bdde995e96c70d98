//go:build linux

package cluster

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

// answers is a workflow whose agent streams one answer after another, and a viewer who watches them. The
// agent saves an answer only once the viewer has seen every character of its draft.
type answers struct {
	*traffic
	id          int64
	seen, saved atomic.Int64 // the last turn whose whole draft was seen, and whose run has ended
}

func wordsOf(turn int) (words []string) {
	for i := range 8 {
		words = append(words, fmt.Sprintf("%d.%d é ", turn, i))
	}
	return words
}

func (r *traffic) startAnswers(ctx context.Context, writing, viewing *rand.Rand) *answers {
	a := &answers{traffic: r, id: r.nodes.get(0).Create().ID}
	r.writers.Go(func() {
		for turn := 1; ctx.Err() == nil && (turn == 1 || !r.finishing.Load()); turn++ {
			a.answer(ctx, turn, writing)
		}
	})
	r.others.Go(func() {
		r.reconnect(ctx, a.id, viewing, a.view)
	})
	return a
}

// answer follows the steps for a run in docs/api.md.
func (a *answers) answer(ctx context.Context, turn int, random *rand.Rand) {
	run, words := &testbed.Run{Workflow: testbed.Workflow{ID: a.id}, Name: strconv.Itoa(turn)}, wordsOf(turn)
	post := func(status int, route, body string) testbed.Reply {
		reply, _ := a.call(ctx, random, status, http.MethodPost, route, body)
		return reply
	}
	post(http.StatusCreated, run.Path("/runs"), fmt.Sprintf(`{"id":%q,"holder":"agent"}`, run.Name))
	for sent, inStep := 0, true; ctx.Err() == nil && a.seen.Load() < int64(turn); time.Sleep(30 * time.Millisecond) {
		item := run.Item(run.Version, run.Version)
		switch {
		case !inStep:
			run.Version++
			item = run.Item(0, run.Version, testbed.Text(run.Name, strings.Join(words[:sent], "")))
		case sent < len(words):
			run.Version++
			item = run.Item(run.Version-1, run.Version, testbed.Text(run.Name, words[sent]))
			sent++
		}
		outcome := post(http.StatusOK, "/drafts", `{"runs":[`+item+"]}").Get("runs.0")
		if outcome.Get("ended").Bool() {
			a.t.Errorf("a fault ended run %d", turn)
			return
		}
		inStep = int(outcome.Get("version").Int()) == run.Version
	}
	post(http.StatusCreated, run.Path("/checkpoints"), fmt.Sprintf(`{"run":%q,`, run.Name)+step(turn, "a"+run.Name)[1:])
	post(http.StatusOK, run.Path("/runs/end"), fmt.Sprintf(`{"run":%q,"state":"finished"}`, run.Name))
	a.saved.Store(int64(turn))
}

// view checks that a draft only grows, by the right text, and goes only when its message has come.
func (a *answers) view(w testbed.Workflow, socket *testbed.Socket) error {
	viewer := &testbed.Viewer{Socket: socket}
	err := socket.WriteMessage(websocket.TextMessage, w.RunSubscription())
	for err == nil {
		before := maps.Clone(viewer.Drafts)
		err = viewer.Read()
		for key, text := range viewer.Drafts {
			turn, _ := strconv.Atoi(key)
			whole := strings.Join(wordsOf(turn), "")
			if !strings.HasPrefix(whole, text) || len(text) < len(before[key]) {
				a.t.Errorf("the draft %q became %q", before[key], text)
			} else if text == whole && int64(turn) > a.seen.Load() {
				a.seen.Store(int64(turn))
			}
		}
		for key := range before {
			if _, stays := viewer.Drafts[key]; !stays && !slices.Contains(idsOf(socket.Copy.Messages()), "a"+key) {
				a.t.Errorf("answer %s shows neither as a draft nor as a message", key)
			}
		}
	}
	return err
}

func (a *answers) verify(fresh *node) {
	a.t.Helper()
	w := testbed.Workflow{Client: fresh.Client, ID: a.id}
	var want []string
	for turn := range a.saved.Load() {
		want = append(want, fmt.Sprint("a", turn+1))
	}
	expectIDs(a.t, w.Messages(), want...)
	if got := w.Get("/run").Get("[run.state,drafts]").Raw; got != `["finished",[]]` {
		a.t.Errorf("the last run and its drafts are %s", got)
	}
}

func TestADraftOutlivesItsNodesAndItsDatabase(t *testing.T) {
	t.Parallel()
	cluster := startPostgres(t, "")
	near, far := startTwo(t, cluster.url)
	w := near.Create()
	run, staying := w.StartRun("a"), w.Via(far.Client).View()
	run.Send(testbed.Text("d", "one"))
	staying.Shows("d", "one")

	near.kill()
	run.Workflow = w.Via(far.Client)
	run.Send(testbed.Text("d", " two"))
	staying.Shows("d", "one two")

	send := func(from, to int, text string) int64 {
		var reply testbed.Reply
		testbed.Eventually(t, "drafts are taken", func() bool {
			reply, _ = far.Try(http.MethodPost, "/drafts", `{"runs":[`+run.Item(from, to, testbed.Text("d", text))+"]}")
			return reply.Status == http.StatusOK
		})
		return reply.Get("runs.0.version").Int()
	}
	cluster.ctl("restart", "--mode=fast")
	if version := send(2, 3, " three"); version != 3 {
		t.Errorf("after a restart the version is %d, want 3", version)
	}
	staying.Shows("d", "one two three")

	insist(run.Workflow, http.StatusOK, http.MethodPost, "/runs/stop", "{}")
	cluster.crash()
	cluster.ctl("start")
	if version := send(3, 4, " four"); version != 0 {
		t.Errorf("after a crash the version is %d, which does not tell the writer of the gap", version)
	}
	run.Version = int(send(0, 5, "one two three four"))
	staying.Until("the rest has come", func() bool { return staying.Drafts["d"] != "one two three" })
	if want := `{"type":"run","changes":[{"draft":"d","part":0,"text":" four"}]}`; staying.Last != want {
		t.Errorf("the viewer got %s, want %s", staying.Last, want)
	}
	if !run.Send().Get("stop").Bool() {
		t.Error("the crash lost a Stop")
	}
	w.Via(start(t, cluster.url).Client).View().Shows("d", "one two three four")
}

func TestDraftsNeverWaitForTheDisk(t *testing.T) {
	t.Parallel()
	cluster := startPostgres(t, "")
	run := start(t, cluster.url).Create().StartRun("a")
	// From here on, a commit that waits for its log to be safe waits for a standby that never comes.
	testbed.Exec(t, cluster.url, "ALTER SYSTEM SET synchronous_standby_names = 'absent'")
	cluster.ctl("reload")
	for range 20 {
		run.Send(testbed.Text("d", "x"))
	}
	stopping := begin(run.Workflow, http.MethodPost, "/runs/stop", "{}")
	testbed.Eventually(t, "a durable write waits", func() bool { return count(t, cluster.url, ofThisDatabase+"wait_event = 'SyncRep'") == 1 })
	testbed.Exec(t, cluster.url, "ALTER SYSTEM RESET synchronous_standby_names")
	cluster.ctl("reload")
	<-stopping
}
