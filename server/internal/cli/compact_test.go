package cli

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/upkeep"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// oldChat is 40 snapshots of a growing log in format 1, and a pending write.
func oldChat(t *testing.T, database string) testbed.Workflow {
	server := testbed.Start(t, database, testbed.Scratch)
	w, author := server.Create(), workload.NewAuthor(1)
	var log []string
	for step := 1; step <= 40; step++ {
		log = append(log, author.Message("agent", 8000))
		w.Write(workload.ThreadTS(step), workload.ThreadTS(step-1), testbed.Snapshot(rawjson.List(log)))
	}
	w.Expect(http.StatusOK, http.MethodPost, w.Path("/checkpoint_writes_batch"), `{"thread_ts":"`+workload.ThreadTS(40)+
		`","checkpoint_writes":[{"task":"a","idx":0,"channel":"c","write_type":"json","data":`+rawjson.Quote(log[0])+"}]}")
	w.Unshare(database)
	server.Stop()
	return w.Via(testbed.Start(t, database, testbed.CacheOff).Client)
}

func sizeOf(t *testing.T, database string) (size int64) {
	if store.IsPostgres(database) {
		const query = "SELECT pg_total_relation_size('chatfold_blobs') + pg_total_relation_size('chatfold_packs')"
		testbed.Must(t, testbed.SQL(t, database).QueryRow(query).Scan(&size))
		return size
	}
	file, err := os.Stat(database)
	testbed.Must(t, err)
	return file.Size()
}

func TestCompactConvertsBesideANodeAndNobodyCanTell(t *testing.T) {
	inEmptyFolder(t)
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := oldChat(t, database)
		read := func() string { return w.Messages() + w.Get("/checkpoints?per_page=2").Body + w.Get("").Body }
		before, held := read(), w.Subscribe(new(testbed.Copy), "server")
		held.Next()
		size := sizeOf(t, database)

		// A run that ends after its first transaction leaves both formats side by side.
		direct, err := openStore(t.Context(), database)
		testbed.Must(t, err)
		defer direct.Close()
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		converted := 0
		err = newCompactor(direct).Compact(ctx, w.ID, func(done upkeep.Converted) { converted += done.Rows; interrupt() })
		if err == nil || converted >= 40 || read() != before {
			t.Errorf("an interrupted run converted %d rows, with the error %v", converted, err)
		}
		for _, rows := range []int{41 - converted, 0} {
			ran := chatfold(t, "", "compact", "--database", database)
			if want := "1 of 1 workflows: converted " + strconv.Itoa(rows) + " rows"; ran.code != 0 || !strings.HasPrefix(ran.stdout, want) {
				t.Errorf("printed %q and %q, want %q", ran.stdout, ran.stderr, want)
			}
		}
		if update := w.Subscribe(held.Copy, "server").Next(); read() != before || update.Keep() != 40 {
			t.Errorf("a reader can tell, and keeps %d steps", update.Keep())
		}
		if after := sizeOf(t, database); after > size/3 {
			t.Errorf("%d bytes became %d", size, after)
		}
	})
}

func TestCompactNamesADamagedChatAndGoesOn(t *testing.T) {
	inEmptyFolder(t)
	database := testbed.SQLite(t)
	damaged, sound := oldChat(t, database), oldChat(t, database)
	testbed.Exec(t, database, "UPDATE chatfold_blobs SET data = $2 WHERE workflow_id = $1 AND id = 1", damaged.ID, workload.Pack("[]"))
	ran := chatfold(t, "", "compact", "--database", database, "--no-shrink")
	if ran.code != 1 || !strings.Contains(ran.stderr, "workflow 1: blob 1") || !strings.Contains(ran.stdout, "converted 41 rows") {
		t.Errorf("exit code %d, with %q and %q", ran.code, ran.stdout, ran.stderr)
	}
	sound.Messages()
	chatfold(t, "", "compact", "--database", "mistyped.db").fails("--database")
}

func TestRedactTakesItsTextFromStdinAndNeverRepeatsIt(t *testing.T) {
	inEmptyFolder(t)
	database := testbed.SQLite(t)
	w := oldChat(t, database)
	id := w.Get("/messages").Get("messages.39.message_id").Str
	chatfold(t, id+"\n", "redact", "1", "--database", database).prints("replaced 1\n")
	chatfold(t, "", "redact", "1", id, "--url", w.URL, "--token", w.Token).prints("replaced 0\n")
	if strings.Contains(w.Messages(), id) {
		t.Error("the text is still there")
	}
	chatfold(t, "short\n", "redact", "1", "--database", database).fails("too short")
	chatfold(t, id, "redact", "7", "--database", database).fails("not found")
}

func TestRedactDoesNotRepeatATextThatItTookForAFlag(t *testing.T) {
	for _, text := range [][]string{{"-----BEGIN SECRET"}, {"--SECRET=x"}, {"my", "SECRET"}} {
		refused := chatfold(t, "", append([]string{"redact", "1"}, text...)...)
		refused.fails("standard input")
		if strings.Contains(refused.stderr, "SECRET") {
			t.Errorf("it printed %s", refused.stderr)
		}
	}
}

// The rows of two chats share pages, which SQLite splits and rebalances as they come and go.
// That leaves a few copies in the pages' unused parts, which secure_delete does not reach.
func TestTheSQLiteFileHoldsNothingOfADeletedChatOnceCompacted(t *testing.T) {
	database, random := testbed.SQLite(t), rand.New(rand.NewPCG(1, 1))
	server := testbed.Start(t, database, testbed.Scratch)
	chats := []testbed.Workflow{server.CreateWith(`{"goal":"GONE goal","title":"GONE title"}`), server.Create()}
	for step := 1; step <= 200; step++ {
		for i, word := range []string{"GONE", "KEPT"} {
			var words []string // short ones, which stand in their rows
			for range 1 + random.IntN(12) {
				words = append(words, fmt.Sprintf(`"%s %x"`, word, random.Uint64()))
			}
			chats[i].Write(workload.ThreadTS(step), workload.ThreadTS(step-1), testbed.Delta(`[{"content":`+rawjson.List(words)+"}]"))
			chats[i].Expect(http.StatusOK, http.MethodPost, chats[i].Path("/checkpoint_writes_batch"), fmt.Sprintf(
				`{"thread_ts":%q,"checkpoint_writes":[{"task":"task","idx":%d,"channel":"c","write_type":"json","data":%s}]}`,
				workload.ThreadTS(random.IntN(step)+1), -1-step%3, rawjson.Quote(rawjson.List(words))))
		}
	}
	stored := func(word string) (count int) {
		for _, name := range []string{database, database + "-wal"} {
			content, _ := os.ReadFile(name)
			count += strings.Count(string(content), word)
		}
		return count
	}
	chats[0].Messages()
	chats[0].Expect(http.StatusNoContent, http.MethodDelete, chats[0].Path(""), "")
	testbed.Eventually(t, "the log is emptied", func() bool {
		log, err := os.Stat(database + "-wal")
		return err == nil && log.Size() < 256<<10
	})
	server.Stop()
	if gone, kept := stored("GONE"), stored("KEPT"); gone*50 >= kept {
		t.Errorf("the delete left %d words, beside %d of the other chat", gone, kept)
	}
	if o := chatfold(t, "", "compact", "--database", database); o.code != 0 {
		t.Fatalf("%+v", o)
	}
	if gone, kept := stored("GONE"), stored("KEPT"); gone > 0 || kept == 0 {
		t.Errorf("compact left %d words, beside %d of the other chat", gone, kept)
	}
}

// SQLite leaves such copies now and then, when it rebalances a table. This test plants one.
func TestCompactClearsACopyOfARowInAPagesUnusedPart(t *testing.T) {
	const copied, root = "sk-live-0123456789abcdef", "pgno = (SELECT rootpage FROM sqlite_schema WHERE name = 'chatfold_workflows')"
	database := testbed.SQLite(t)
	testbed.Start(t, database).Create()
	var page []byte
	testbed.Must(t, testbed.SQL(t, database).QueryRow("SELECT data FROM sqlite_dbpage WHERE "+root).Scan(&page))
	copy(page[1000:], copied)
	testbed.Exec(t, database, "UPDATE sqlite_dbpage SET data = $1 WHERE "+root, page)
	if o := chatfold(t, "", "compact", "--database", database); o.code != 0 {
		t.Fatalf("%+v", o)
	}
	for _, name := range []string{database, database + "-wal"} {
		if content, _ := os.ReadFile(name); strings.Contains(string(content), copied) {
			t.Errorf("%s still holds the copy", name)
		}
	}
}
