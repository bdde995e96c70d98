package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

func wantCode(t testing.TB, reply testbed.Reply, code string) {
	t.Helper()
	if got := reply.Get("code").Str; got != code {
		t.Errorf("code = %q, want %q: %s", got, code, reply.Body)
	}
}

func postRun(w testbed.Workflow, status int, route, body string) testbed.Reply {
	w.T.Helper()
	return w.Expect(status, http.MethodPost, w.Path("/runs"+route), body)
}

func TestAWorkflowHasOneRunAtATime(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		wantJSON(t, "before any run", w.Reader().Get("/run").Body, `{"run":null,"drafts":[]}`)
		wantCode(t, postRun(w, 409, "", `{"id":"a","holder":"h","after":"z"}`), "out_of_date")
		const running = `{"id":"a","state":"running","stopping":false,"error":null,"interrupts":[],"thread_ts":null}`
		for range 2 {
			wantJSON(t, "started", postRun(w, 201, "", `{"id":"a","holder":"h","after":null}`).Body, running)
		}
		wantJSON(t, "posted twice", postRun(w, 200, "", `{"id":"a","holder":"other"}`).Body, running)
		wantCode(t, postRun(w, 409, "", `{"id":"b","holder":"h"}`), "run_active")
		wantCode(t, postRun(w, 409, "/end", `{"run":"b","state":"failed"}`), "run_ended")

		const waiting = `{"id":"a","state":"waiting","stopping":false,"error":null,"interrupts":[{"id":"i","value":{"q":"\u0000"}}],"thread_ts":"t1"}`
		wantJSON(t, "ended", postRun(w, 200, "/end", `{"run":"a","state":"waiting","thread_ts":"t1","interrupts":[{"id":"i","value":{"q":"\u0000"},"x":1}]}`).Body, waiting)
		wantJSON(t, "ended again", postRun(w, 200, "/end", `{"run":"a","state":"failed"}`).Body, waiting)
		wantJSON(t, "read", w.Reader().Get("/run").Get("run").Raw, waiting)

		wantCode(t, postRun(w, 409, "", `{"id":"b","holder":"h","after":null}`), "out_of_date")
		postRun(w, 201, "", `{"id":"b","holder":"h","after":"a"}`)
		wantJSON(t, "an old action", postRun(w, 200, "", `{"id":"a","holder":"other"}`).Get("state").Raw, `"waiting"`)
		wantJSON(t, "an old end", postRun(w, 200, "/end", `{"run":"a","state":"waiting"}`).Get("id").Raw, `"a"`)
		wantJSON(t, "the latest", w.Get("/run").Get("run.{id,state}").Raw, `{"id":"b","state":"running"}`)
	})
}

func TestOfRunsThatStartTogetherOneWins(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w, other := testbed.Start(t, database).Create(), testbed.Start(t, database)
		statuses := make([]int, 8)
		var starters sync.WaitGroup
		for i := range statuses {
			starters.Go(func() {
				reply, _ := []*testbed.Client{w.Client, other.Client}[i%2].Try(http.MethodPost, w.Path("/runs"), fmt.Sprintf(`{"id":"r%d","holder":"h"}`, i))
				statuses[i] = reply.Status
			})
		}
		starters.Wait()
		if text := fmt.Sprint(statuses); strings.Count(text, "201") != 1 || strings.Count(text, "409") != 7 {
			t.Errorf("statuses = %s", text)
		}
	})
}

func TestStopReachesTheWriterThroughAnyNode(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		elsewhere, run := w.Via(testbed.Start(t, database).Client), w.StartRun("a")
		viewer := w.Reader().View()
		postRun(elsewhere, 200, "/stop", `{"run":"older"}`)
		wantJSON(t, "after stopping another run", run.Send().Raw, `{"version":0}`)
		postRun(elsewhere, 200, "/stop", `{}`)
		wantJSON(t, "after Stop", run.Send(testbed.Text("d", "so far")).Raw, `{"version":1,"stop":true}`)
		viewer.Until("it is stopping", func() bool { return viewer.Run.Get("stopping").Bool() })
		run.End("stopped")
		viewer.Sees("stopped")
		wantJSON(t, "the next run", w.StartRun("b").Send().Raw, `{"version":0}`)
		wantJSON(t, "the stopped one", run.Send().Raw, `{"version":0,"ended":true}`)
	})
}

func TestASilentRunIsLostAndMayRevive(t *testing.T) {
	t.Parallel()
	for _, kind := range testbed.Stores {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			w := testbed.Start(t, kind.New(t), func(config *node.Config) { config.RunLease = time.Second }).Create()
			run, viewer := w.StartRun("a"), w.Reader().View()
			run.Send(testbed.Text("d", "so far"))
			viewer.Shows("d", "so far")
			viewer.Sees("lost")
			wantJSON(t, "a lost run's drafts", w.Get("/run").Get("drafts.#.text").Raw, `["so far"]`)
			run.Send(testbed.Text("d", ", and on"))
			viewer.Shows("d", "so far, and on")
			viewer.Sees("lost")

			w.StartRun("b")
			viewer.Until("the next run shows", func() bool { return viewer.Run.Get("id").Str == "b" })
			if len(viewer.Drafts) > 0 || !run.Send().Get("ended").Bool() {
				t.Errorf("the replaced run goes on, with the drafts %q", viewer.Drafts)
			}
			wantCode(t, postRun(w, 409, "/end", `{"run":"a","state":"finished"}`), "run_ended")
		})
	}
}

func TestDeletingAWorkflowEndsItsRun(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		w.StartRun("earlier").End("finished")
		run := w.StartRun("a")
		run.Send(testbed.Text("d", "secret"))
		w.Expect(http.StatusNoContent, http.MethodDelete, w.Path(""), "")
		wantJSON(t, "the outcome", run.Send(testbed.Text("d", "more")).Raw, `{"version":0,"ended":true}`)
		wantCode(t, postRun(w, 404, "/end", `{"run":"a","state":"finished"}`), "workflow_not_found")
		for _, table := range []string{"runs", "past_runs", "leases", "drafts"} {
			if rows := queryNumber(t, database, "SELECT count(*) FROM chatfold_"+table); rows > 0 {
				t.Errorf("%d rows are left in %s", rows, table)
			}
		}
	})
}

func TestBadRunRequestsNameTheirCause(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	run := w.StartRun("a")
	wantRefusal(t, postRun(w, 400, "", `{"id":"a"}`), "holder")
	wantRefusal(t, postRun(w, 400, "", `{"id":"a\u0000","holder":"h"}`), "id", "NUL")
	wantRefusal(t, postRun(w, 400, "/stop", `{"run":7}`), "run", "string")
	wantRefusal(t, postRun(w, 400, "/end", `{"run":"a","state":"lost"}`), "state")
	wantRefusal(t, postRun(w, 400, "/end", `{"run":"a","state":"waiting","interrupts":[{"value":1}]}`), "interrupts[0].id")
	for named, items := range map[string]string{
		"runs[0].to is missing":      `{"workflow":1,"run":"a","from":0}`,
		"runs[0].from":               run.Item(2, 1),
		"runs[0].to must be greater": run.Item(1, 1, testbed.Text("d", "x")),
		"runs[1].changes[1].part":    run.Item(0, 0) + "," + run.Item(0, 1, testbed.Drop("d"), `{"draft":"d","part":-1,"text":""}`),
		"changes[0].draft":           run.Item(0, 1, `{"part":0,"text":""}`),
		"changes[0].type":            run.Item(0, 1, `{"draft":"d","part":0,"text":"","type":"html"}`),
		"changes[0].running.type":    run.Item(0, 1, `{"draft":"d","running":{"name":"n"}}`),
		"limit of 1000":              strings.Repeat(run.Item(0, 0)+",", 1000) + run.Item(0, 0),
	} {
		wantRefusal(t, w.Expect(http.StatusBadRequest, http.MethodPost, "/drafts", `{"runs":[`+items+"]}"), named)
	}
	wantRefusal(t, w.Expect(http.StatusRequestEntityTooLarge, http.MethodPost, "/drafts", padded(`{"runs":[]}`, 4<<20+1)), "limit of 4194304")
	wantJSON(t, "after all that", w.Get("/run").Get("{run.state,drafts}").Raw, `{"state":"running","drafts":[]}`)
}

func TestOnlyTheOpenRunMayWrite(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		write := func(status int, threadTS, run string) {
			t.Helper()
			named := fmt.Sprintf(`"run":%q`, run)
			pending := `{"thread_ts":"t1","checkpoint_writes":[` + pendingWrite(threadTS, 0, `"x"`) + "]," + named + "}"
			if status == http.StatusCreated {
				w.Post(status, checkpointBody(threadTS, "", named))
				w.Expect(http.StatusOK, http.MethodPost, w.Path("/checkpoint_writes_batch"), pending)
				return
			}
			wantCode(t, w.Post(status, checkpointBody(threadTS, "", named)), "run_ended")
			wantCode(t, w.Expect(status, http.MethodPost, w.Path("/checkpoint_writes_batch"), pending), "run_ended")
		}
		write(409, "t0", "a")
		run := w.StartRun("a")
		write(201, "t1", "a")
		testbed.Exec(t, database, "UPDATE chatfold_runs SET state = 'lost'")
		write(201, "t2", "a")
		run.End("finished")
		write(409, "t3", "a")
		w.StartRun("b")
		write(409, "t4", "a")
		wantJSON(t, "checkpoints", w.Get("/checkpoints").Get("#.thread_ts").Raw, `["t2","t1"]`)
	})
}

func TestARedactionEndsTheRunAndReachesItsText(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		run, viewer := w.StartRun("a"), w.Reader().View()
		run.Send(testbed.Text("d", "the key is hun"))
		run.Send(testbed.Text("d", "ter2022"))
		viewer.Shows("d", "the key is hunter2022")
		if w.Redact("absent text") != 0 || run.Send().Get("ended").Bool() {
			t.Fatal("a redaction that found nothing ended the run")
		}
		if w.Redact("hunter2022") != 1 || !run.Send(testbed.Text("d", "hunter2022")).Get("ended").Bool() {
			t.Fatal("a run outlived the redaction of its draft")
		}
		viewer.Sees("failed")
		if len(viewer.Drafts) > 0 || queryNumber(t, database, "SELECT count(*) FROM chatfold_drafts") > 0 {
			t.Errorf("drafts are left: %q", viewer.Drafts)
		}
		wantCode(t, w.Post(409, checkpointBody("t1", "", `"run":"a"`)), "run_ended")

		w.StartRun("b").End("waiting", `"error":"bad hunter2022"`, `"interrupts":[{"id":"i","value":{"args":["hunter2022"]}}]`)
		viewer.Sees("waiting")
		w.Redact("hunter2022")
		viewer.Until("the run is redacted", func() bool { return !strings.Contains(viewer.Run.Raw, "hunter2022") })
		wantJSON(t, "the run", viewer.Run.Get("[state,error,interrupts]").Raw, `["waiting","bad [redacted]",[{"id":"i","value":{"args":["[redacted]"]}}]]`)
	})
}

func TestARunThatARestoreTookAwayStopsShowing(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		t.Parallel()
		w := testbed.Start(t, database).Create()
		w.StartRun("a").Send(testbed.Text("d", "so far"))
		viewer := w.View()
		testbed.Exec(t, database, "DELETE FROM chatfold_runs")
		viewer.Until("nothing runs", func() bool { return viewer.Run.Raw == "null" && len(viewer.Drafts) == 0 })
	})
}
