package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestPendingWritesKeepTheFirstUnlessTheirIndexIsNegative(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		postPending(w, http.StatusOK, "t1",
			pendingWrite("b", 1, `"first"`), pendingWrite("b", -1, `"first"`), pendingWrite("b", 1, `"second"`), pendingWrite("b", -1, `"second"`))
		w.Write("t1", "", testbed.Status("idle"))
		w.Write("t2", "t1")
		read := func() string {
			return w.Get("/checkpoints?channels=none").Get("#.checkpoint_writes.#.[thread_ts,task,idx,data]").Raw
		}
		wantJSON(t, "within one batch", read(), `[[],[["t1","b",1,"first"],["t1","b",-1,"second"]]]`)

		postPending(w, http.StatusOK, "t1", pendingWrite("a", 1, `""`), pendingWrite("b", 1, `"third"`), pendingWrite("b", -1, `"\u0000\udc00"`))
		postPending(w, http.StatusOK, "t2", pendingWrite("b", 1, `"other"`))
		wantJSON(t, "across batches", read(),
			`[[["t2","b",1,"other"]],[["t1","b",1,"first"],["t1","b",-1,"\u0000\udc00"],["t1","a",1,""]]]`)
	})
}

func TestBatchOfPendingWritesIsStoredWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		w.Write("t1", "")
		var writes []string
		for i := range 250 {
			writes = append(writes, pendingWrite("task", i, strconv.Quote(fmt.Sprint(i))))
		}
		for bad, named := range map[string]string{
			`7`:                        "checkpoint_writes[250] must be an object",
			`{"task":"a","data":""}`:   "checkpoint_writes[250].idx is missing",
			pendingWrite("", 0, `""`):  "checkpoint_writes[250].task is empty",
			pendingWrite("a", 0, `{}`): "checkpoint_writes[250].data must be a string",
		} {
			wantRefusal(t, postPending(w, http.StatusBadRequest, "t1", append(writes, bad)...), named)
		}
		wantRefusal(t, postPending(w, http.StatusBadRequest, "t1"), "checkpoint_writes is missing or empty")
		wantJSON(t, "after refusals", w.Get("/checkpoints").Get("0.checkpoint_writes").Raw, "[]")

		postPending(w, http.StatusOK, "t1", writes...)
		wantJSON(t, "stored", w.Get("/checkpoints").Get("0.checkpoint_writes.[#,0.data,249.data]").Raw, `[250,"0","249"]`)
	})
}
