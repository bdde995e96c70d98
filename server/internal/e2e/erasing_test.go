package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/text/phrases"
	"github.com/chatfold/chatfold/server/internal/workload"
)

const secret = "sk-live-0123456789abcdef"

func filesOf(database string) (content []byte) {
	for _, suffix := range []string{"", "-wal"} {
		data, _ := os.ReadFile(database + suffix) // there may be no log
		content = append(content, data...)
	}
	return content
}

// wantSecretNowhere looks in every column of every table, and inside what is compressed.
func wantSecretNowhere(t *testing.T, database string) {
	t.Helper()
	db, tables := testbed.SQL(t, database), "SELECT name FROM sqlite_schema WHERE type = 'table'"
	if store.IsPostgres(database) {
		tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
	}
	const recipeHead = 10
	decoder, err := zstd.NewReader(nil)
	testbed.Must(t, err)
	defer decoder.Close()
	cells := func(query string) (found [][]byte) {
		rows, err := db.Query(query)
		testbed.Must(t, err)
		defer rows.Close()
		for columns, _ := rows.Columns(); rows.Next(); {
			places := make([]any, len(columns))
			for i := range places {
				places[i] = new([]byte)
			}
			testbed.Must(t, rows.Scan(places...))
			for _, place := range places {
				found = append(found, *place.(*[]byte))
			}
		}
		testbed.Must(t, rows.Err())
		return found
	}
	for _, table := range cells(tables) {
		for _, cell := range cells("SELECT * FROM " + string(table)) {
			plain, _ := decoder.DecodeAll(cell, nil) // most are no frame
			header, _ := phrases.Lengthen(cell)
			recipe, _ := phrases.Lengthen(cell[min(len(cell), recipeHead):])
			if strings.Contains(string(cell)+string(plain)+header+recipe, secret) {
				t.Errorf("%s still holds the text", table)
			}
		}
	}
}

func said(id, text string) string {
	return fmt.Sprintf(`[{"message_id":%q,"message_type":"user","content":"%s"}]`, id, text)
}

func TestARedactionReachesEverythingThatAWorkflowHolds(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database)
		w := server.CreateWith(fmt.Sprintf(`{"goal":%q,"title":%[1]q,"metadata":{"a":[%[1]q]}}`, "use "+secret))
		long := strings.Trim(workload.NewAuthor(1).Text(100_000), `"`)
		w.Write("t1", "", testbed.Delta(said("u1", secret+long)))
		w.Write("t2", "t1", testbed.Delta(said("u2", `\u0073`+secret[1:])))
		w.Write("t3", "t1", testbed.Snapshot(said("u3", long+secret)), snapshotOf("state", `{"deep":[["`+secret+`"]]}`))
		w.Post(http.StatusCreated, checkpointBody("t4", "t3", `"checkpoint":{"note":"`+secret+`"}`, `"metadata":{"writes":"`+secret+`"}`))
		postPending(w, http.StatusOK, "t4", pendingWrite("a", 0, rawjson.Quote(said("u1", secret+long))), pendingWrite("a", -1, `"replaced `+long[:200]+secret+`"`))
		postPending(w, http.StatusOK, "t4", pendingWrite("a", -1, `"plain `+secret+`"`))
		away := w.Reader().Subscribe(new(testbed.Copy), "client")
		away.Next()
		_ = away.Close()
		server.Stop()

		server = testbed.Start(t, database)
		w = w.Via(server.Client)
		run := w.StartRun("r1")
		run.Send(testbed.Text("d1", secret))
		open := w.Reader().Subscribe(new(testbed.Copy), "client")
		open.Next()
		if replaced := w.Redact(secret); replaced != 12 {
			t.Errorf("replaced %d", replaced)
		}
		for _, socket := range []*testbed.Socket{open, w.Reader().Subscribe(away.Copy, "client")} {
			if update := socket.Next(); update.Keep() != 0 || socket.Copy.Messages() != w.Messages() {
				t.Errorf("a browser kept %d steps", update.Keep())
			}
			_ = socket.Close() // or the server's stop would wait for its answer
		}
		wantJSON(t, "the other branch", w.Get("/messages?thread_ts=t2").Get("messages.1.content").Raw, `"[redacted]"`)
		wantJSON(t, "the state", w.Get("/checkpoints").Get("0.checkpoint.channel_values.state").Raw, `{"deep":[["[redacted]"]]}`)
		wantJSON(t, "the workflow", w.Get("").Get("[goal,title,epoch]").Raw, `["use [redacted]","use [redacted]",1]`)
		wantJSON(t, "the run", w.Get("/run").Get("[run.state,drafts]").Raw, `["failed",[]]`)
		if again := w.Redact(secret); again != 0 || w.Get("").Get("epoch").Int() != 1 {
			t.Errorf("a second time replaced %d", again)
		}
		wantSecretNowhere(t, database)
		server.Stop()
		if !store.IsPostgres(database) && bytes.Contains(filesOf(database), []byte(secret)) {
			t.Error("the file still holds the text")
		}
		wantSecretNowhere(t, database)
	})
}

func TestAWriteFromBeforeARedactionIsRefused(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database).Create()
		w.Post(http.StatusCreated, checkpointBody("t1", "", `"epoch":0`, blobsField(testbed.Delta(said("u1", secret)))))
		w.Redact(secret)
		large := testbed.Snapshot(said("u1", secret+photo(1, 1<<20)))
		for route, body := range map[string]string{
			"/checkpoints":             checkpointBody("t2", "t1", `"epoch":0`, blobsField(large)),
			"/checkpoint_writes_batch": `{"epoch":0,"thread_ts":"t1","checkpoint_writes":[` + pendingWrite("a", 0, `"`+secret+`"`) + "]}",
		} {
			wantJSON(t, route, w.Expect(http.StatusConflict, http.MethodPost, w.Path(route), body).Get("code").Raw, `"redacted"`)
		}
		w.Post(http.StatusCreated, checkpointBody("t2", "t1", `"epoch":1`))
		wantSecretNowhere(t, database)
	})
}

func TestARedactionIsAllOrNothing(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database, testbed.CacheOff).Create()
		w.Write("t1", "", testbed.Delta(said("u1", secret)))
		w.Write("t2", "t1", snapshotOf("damaged", `"`+photo(1, 300)+`"`))
		testbed.Exec(t, database, "DELETE FROM chatfold_packs")
		w.Expect(http.StatusInternalServerError, http.MethodPost, w.Path("/redactions"), `{"text":"`+secret+`"}`)
		wantJSON(t, "the message", w.Get("/messages").Get("messages.0.content").Raw, `"`+secret+`"`)
	})
}

func TestARedactionThatWouldWreckTheChatIsRefused(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	w.Write("t1", "", snapshotOf("c", `{"`+secret+`":1}`))
	for body, named := range map[string]string{
		`{}`: "text is missing", `{"text":7}`: "must be a string", `{"text":"e"}`: "too short", `{"text":"HumanMessage"}`: "wreck",
	} {
		wantRefusal(t, w.Expect(http.StatusBadRequest, http.MethodPost, w.Path("/redactions"), body), named)
	}
	body := `{"text":"` + secret + `"}`
	wantJSON(t, "in a key", w.Expect(http.StatusOK, http.MethodPost, w.Path("/redactions"), body).Body, `{"replaced":0,"left_in_keys":true}`)
	w.Expect(http.StatusNotFound, http.MethodPost, "/99/redactions", body)
}

func TestRedactionsBesideWritesAndReadsLoseNothingElse(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database, testbed.Scratch).Create()
		other := w.Via(testbed.Start(t, database, testbed.Scratch).Client)
		const redactions = 3
		var log []string
		for i := range redactions {
			log = append(log, rawjson.Inside(said(fmt.Sprint("u", i), fmt.Sprint(photo(byte(i), 200), " ", secret, i))))
		}
		w.Write(workload.ThreadTS(1), "", testbed.Snapshot(rawjson.List(log)))
		var redactors sync.WaitGroup
		var done atomic.Int32
		for i := range redactions {
			redactors.Go(func() {
				defer done.Add(1)
				if reply, _ := other.Try(http.MethodPost, w.Path("/redactions"), fmt.Sprintf(`{"text":"%s%d"}`, secret, i)); reply.Get("replaced").Int() != 1 {
					t.Errorf("redaction %d: %s", i, reply.Body)
				}
			})
		}
		log = nil
		for step := 2; done.Load() < redactions || step < 10; step++ {
			log = append(log, rawjson.Inside(said(fmt.Sprint("a", step), photo(byte(step), 200))))
			w.Write(workload.ThreadTS(step), workload.ThreadTS(step-1), testbed.Snapshot(rawjson.List(log)))
			w.Messages()
		}
		redactors.Wait()
		if chat := w.Get("/messages"); int(chat.Get("total").Int()) != redactions+len(log) || strings.Count(chat.Body, "[redacted]") != redactions {
			t.Errorf("the chat is %.300s", chat.Body)
		}
		w.Get("/export")
		wantSecretNowhere(t, database)
	})
}

func TestADeleteThatWasCutShortIsFinishedAtTheNextStart(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	server := testbed.Start(t, database)
	w := server.Create()
	w.Write("t1", "", testbed.Delta(said("u1", secret+photo(1, 300))))
	server.Stop()
	testbed.Exec(t, database, "DELETE FROM chatfold_workflows")
	testbed.Start(t, database).Expect(http.StatusNotFound, http.MethodGet, w.Path("/checkpoints"), "")
	testbed.Eventually(t, "its rows are gone", func() bool {
		return storedText(t, database)+queryNumber(t, database, "SELECT count(*) FROM chatfold_deleted") == 0
	})
}

func TestARedactionCannotUnhideACategory(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), func(config *node.Config) { config.HideCategory = []string{"internal notes"} }).Create()
	for _, text := range []string{"orbit_context", "board_context", "permissions", "duo_chat_command", "internal"} {
		wantRefusal(t, w.Expect(http.StatusBadRequest, http.MethodPost, w.Path("/redactions"), `{"text":"`+text+`"}`), "wreck")
	}
}

func TestAReadThatRacesADeleteGetsTheChatOrA404(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, testbed.CacheOff)
	for range 8 {
		w := server.Create().WriteAll(workload.OneGroup(20, 500, 500))
		var readers sync.WaitGroup
		for _, route := range []string{"/messages", "/trace", "/checkpoints?per_page=1", "/messages?last=1"} {
			readers.Go(func() {
				for status := http.StatusOK; status == http.StatusOK; {
					reply, _ := w.Try(http.MethodGet, w.Path(route), "")
					status = reply.Status
					if status != http.StatusOK && status != http.StatusNotFound {
						t.Errorf("%s got %d %s", route, status, reply.Body)
					}
				}
			})
		}
		w.Messages()
		w.Expect(http.StatusNoContent, http.MethodDelete, w.Path(""), "")
		readers.Wait()
	}
}

// Such a file has pointer-map pages, whose first byte is that of a table's page.
func TestDeletesLeaveAFileWithAutoVacuumSound(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	testbed.Exec(t, database, "PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
	server := testbed.Start(t, database, testbed.Scratch)
	var chats []testbed.Workflow
	for i := range 40 {
		chats = append(chats, server.Create())
		chats[i].Write("t1", "", testbed.Delta(said("u1", photo(1, 130_000)))) // so that the deletes free the pages after the second map
	}
	for _, w := range chats[:34] {
		server.Expect(http.StatusNoContent, http.MethodDelete, w.Path(""), "")
	}
	server.Stop()
	if queryNumber(t, database, "SELECT count(*) FROM pragma_integrity_check WHERE integrity_check = 'ok'") != 1 {
		t.Error("the file is damaged")
	}
	testbed.Start(t, database).Expect(http.StatusNoContent, http.MethodDelete, chats[34].Path(""), "")
}
