package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

func spliceWrite(threadTS, parentTS, channel, parts string) string {
	blob := snapshotOf(channel, parts)
	blob.WriteType = "splice"
	return workload.NewWrite(threadTS, parentTS, blob).String()
}

func TestASpliceGoesOnPastMaxBlobAndItsExportImports(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, func(config *node.Config) { config.MaxBlob = 80_000 })
		w := server.Create()
		items := []string{`"hello"`}
		w.Write("t0", "", snapshotOf("messages", `["hello"]`))
		for i, step := range []string{"t1", "t2", "t3"} {
			items = append(items, `{"photo":"`+photo(byte(i), 60_000)+`"}`)
			w.Write(step, "t"+"012"[i:i+1], workload.NewBlob("messages", "1", fold.Delta, "["+items[i+1]+"]"))
		}
		before := storedText(t, database)
		for range 2 {
			w.Post(http.StatusCreated, spliceWrite("t4", "t3", "messages", `["[", {"path":[1],"count":3}, ",\"new\"]"]`))
		}
		wantJSON(t, "the state", stateAt(w, "t4"), `{"messages":[`+strings.Join(items[1:], ",")+`,"new"]}`)
		if added := storedText(t, database) - before; added > 1000 {
			t.Errorf("the splice added %d bytes", added)
		}
		wantSameAfterExport(t, w, server)
	})
}

func TestASpliceThatCannotBeJoinedStoresNothing(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), func(config *node.Config) { config.MaxInflated = 1000 }).Create()
	w.Write("t1", "", snapshotOf("c", `["`+strings.Repeat("x", 600)+`"]`))
	w.Write("orphan", "lost", workload.NewBlob("c", "1", fold.Delta, `["the newest alone"]`))
	for _, body := range []string{
		spliceWrite("t2", "", "c", `[{"path":[]}]`), spliceWrite("t2", "lost", "c", `[{"path":[]}]`),
		spliceWrite("t2", "t1", "other", `[{"path":[]}]`), spliceWrite("t2", "t1", "c", `[{"path":[1]}]`),
		spliceWrite("t2", "orphan", "c", `[{"path":[]}]`),
	} {
		wantJSON(t, "the code", w.Post(http.StatusConflict, body).Get("code").Raw, `"no_base"`)
	}
	for parts, named := range map[string]string{
		`{}`: "list of parts", `[7]`: "part 0", `["[", {"path":[0]}]`: "not valid JSON", `["\"\ud800\""]`: "UTF-8",
	} {
		wantRefusal(t, w.Post(http.StatusBadRequest, spliceWrite("t2", "t1", "c", parts)), "channel_blobs[0].data", named)
	}
	twice := spliceWrite("t2", "t1", "c", `["[", {"path":[0]}, ",", {"path":[0]}, "]"]`)
	wantRefusal(t, w.Post(http.StatusRequestEntityTooLarge, twice), "--max-inflated")
	w.Expect(http.StatusNotFound, http.MethodGet, w.Path("/checkpoints/by_thread_ts?thread_ts=t2"), "")
}
