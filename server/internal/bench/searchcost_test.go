package bench

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

// talk is what a chat says: so many turns, each a question and an answer of so many words.
type talk struct {
	*speaker
	turns, question, answer int
}

// withAgent is an option that gives a server an AG-UI endpoint, which answers at once.
func (t talk) withAgent(b *testing.B) func(*node.Config) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, "data: %s\n\n"+`data: {"type":"TEXT_MESSAGE_CHUNK","messageId":%q,"delta":%s}`+"\n\ndata: %s\n\n",
			`{"type":"RUN_STARTED"}`, rand.Text(), rawjson.Quote(t.say(t.answer)), `{"type":"RUN_FINISHED"}`)
	}))
	b.Cleanup(agent.Close)
	return func(config *node.Config) { config.Agent.Agent, config.Agent.AgentFormat = agent.URL, "ag-ui" }
}

// play takes a new chat's turns through the agent. The owner is JSON.
func (t talk) play(server *testbed.Server, owner string) {
	w := server.CreateWith(fmt.Sprintf(`{"key":%q,"owner":%s}`, rand.Text(), owner))
	for turn := range t.turns {
		w.Expect(http.StatusOK, http.MethodPost, "/actions", fmt.Sprintf(`{"type":"send","workflow":%d,"id":"%d","text":%s}`, w.ID, turn, rawjson.Quote(t.say(t.question))))
		for isRunning := true; isRunning; isRunning = w.Get("/run").Get("run.state").Str == "running" {
			time.Sleep(5 * time.Millisecond)
		}
	}
}

func (t talk) texts() (texts []string) {
	for range t.turns {
		texts = append(texts, t.say(t.question), t.say(t.answer))
	}
	return texts
}

// sideBySide does something so many times, on enough goroutines to keep a small machine busy.
func sideBySide(times int, do func(i int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for i := int(next.Add(1)); i <= times; i = int(next.Add(1)) {
				do(i)
			}
		})
	}
	group.Wait()
}

// measureSlowdown takes turns as fast as they go. In each round a new node indexes the chats of the earlier ones meanwhile.
func measureSlowdown(b *testing.B, name, ownerless, owned string) {
	const rounds, chats = 7, 120
	t := talk{englishSpeaker(b), 5, 80, 80}
	agent := t.withAgent(b)
	round := func(database string, owner func(chat int) string) time.Duration {
		server := testbed.Start(b, database, agent, func(config *node.Config) { config.SummarizeOnDemand = false })
		defer server.Stop()
		return timed(func() { sideBySide(chats, func(chat int) { t.play(server, owner(chat)) }) })
	}
	var ratios []float64
	var without, with time.Duration
	for i := range rounds + 1 {
		for side := range 2 {
			if side == i%2 { // each goes first as often
				without = round(ownerless, func(int) string { return "null" })
			} else {
				with = round(owned, func(chat int) string { return fmt.Sprintf(`"user%d"`, chat%16) })
			}
		}
		ratios = append(ratios, float64(with)/float64(without))
	}
	var indexed int
	testbed.Must(b, testbed.SQL(b, owned).QueryRow("SELECT count(*) FROM chatfold_workflows WHERE indexed_revision = revision").Scan(&indexed))
	heading("%.0f turns a second of --agent on %s", float64(chats*t.turns)/without.Seconds(), name)
	ratio := median(ratios[1:])
	row("turns with an owner, against those without", fmt.Sprintf("%.3fx", ratio), ratio, 1.05, "1.05x")
	row("chats that were indexed meanwhile", fmt.Sprintf("%d of %d", indexed, rounds*chats), 0, 0, "")

	server := testbed.Start(b, owned, agent)
	indexAll(b, server, owned)
	turns := timed(func() { sideBySide(chats, func(int) { t.play(server, `"ann"`) }) })
	indexing := timed(func() { indexAll(b, server, owned) })
	row("indexing a chat at full speed, on one core", fmt.Sprintf("%s: %.0f%% of its turns on all", milliseconds(indexing/chats), 100*float64(indexing)/float64(turns)), 0, 0, "")
}

// measureIndexSize sets the database's growth against its size after a full vacuum.
func measureIndexSize(b *testing.B, name string, newDatabase func(testing.TB) string) {
	heading("the index of English chats on %s", name)
	speaker := englishSpeaker(b)
	short, long := talk{speaker, 5, 10, 40}, talk{speaker, 5, 40, 500}
	for _, kind := range []struct {
		name string
		talk
		writes        int // of a plain writer, or 0 for real turns
		chats, owners int
	}{
		{"--agent, answers of 40 words", short, 0, 150, 75},
		{"the same, of one owner", short, 0, 260, 1},
		{"--agent, answers of 500 words", long, 0, 100, 50},
		{"ui_chat_log alone, answers of 40 words", short, 10, 260, 130},
		{"the same, of one owner", short, 10, 260, 1},
		{"ui_chat_log alone, answers of 500 words", long, 10, 200, 100},
		{"the same in chats of one turn", talk{speaker, 1, 40, 500}, 2, 600, 300},
		{"100 messages of 40 words in one write", talk{speaker, 50, 40, 40}, 1, 200, 100},
	} {
		database := newDatabase(b)
		server := testbed.Start(b, database, testbed.Scratch, kind.withAgent(b))
		sideBySide(kind.chats, func(chat int) {
			if owner := fmt.Sprint("user", chat%kind.owners); kind.writes == 0 {
				kind.play(server, `"`+owner+`"`)
			} else {
				writeChat(server, owner, kind.texts(), kind.writes, func() {})
			}
		})
		vacuum, size := "VACUUM", "SELECT sum(pgsize) FROM dbstat"
		if store.IsPostgres(database) {
			vacuum, size = "VACUUM FULL", "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
		}
		var before, after float64
		testbed.Exec(b, database, vacuum)
		testbed.Must(b, testbed.SQL(b, database).QueryRow(size).Scan(&before))
		indexAll(b, server, database)
		testbed.Must(b, testbed.SQL(b, database).QueryRow(size).Scan(&after))
		server.Stop()
		growth, chats := after/before-1, float64(kind.chats)
		row(kind.name, fmt.Sprintf("%.0f bytes a chat to %.0f: %.0f%%", (after-before)/chats, before/chats, 100*growth), growth, 0.3, "30%")
	}
	measureRewrittenIndex(b, newDatabase(b), long)
}

// measureRewrittenIndex indexes after every turn, which leaves gaps in the index's pages. Nothing is vacuumed.
func measureRewrittenIndex(b *testing.B, database string, t talk) {
	server := testbed.Start(b, database, testbed.Scratch)
	sideBySide(200, func(chat int) {
		owner := fmt.Sprint("user", chat%100)
		writeChat(server, owner, t.texts(), 2*t.turns, func() { indexOwned(server, owner) })
	})
	sizes := `SELECT sum(pgsize), sum(pgsize) FILTER (WHERE name LIKE '%words%' OR name LIKE '%tokens%') FROM dbstat`
	if store.IsPostgres(database) {
		sizes = `SELECT sum(pg_total_relation_size(relid)), pg_total_relation_size('chatfold_words') FROM pg_stat_user_tables`
	}
	var all, index float64
	testbed.Must(b, testbed.SQL(b, database).QueryRow(sizes).Scan(&all, &index))
	share := index / (all - index)
	row("ui_chat_log, 500 words, indexed after every turn", fmt.Sprintf("%.0f%%", 100*share), share, 0.3, "30%")
}
