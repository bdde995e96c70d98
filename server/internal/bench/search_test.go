package bench

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

var (
	crowd         = flag.Int("crowd", 1_000_000, "how many messages of other owners BenchmarkSearch searches among")
	searchedChats = flag.Int("chats", 1000, "how many chats hold the 100,000 messages that BenchmarkSearch searches")
)

func BenchmarkSearch(b *testing.B) {
	for _, kind := range testbed.Stores {
		b.Run(kind.Name+"/speed", func(b *testing.B) { measureSearching(b, kind.Name, kind.New(b)) })
		b.Run(kind.Name+"/turns", func(b *testing.B) { measureSlowdown(b, kind.Name, kind.New(b), kind.New(b)) })
		b.Run(kind.Name+"/size", func(b *testing.B) { measureIndexSize(b, kind.Name, kind.New) })
	}
}

// writeChat is a writer that has nothing but ui_chat_log.
func writeChat(server *testbed.Server, owner string, texts []string, writes int, afterAnswer func()) {
	w, parent, said := server.CreateWith(`{"owner":"`+owner+`"}`), "", 0
	for some := range slices.Chunk(texts, len(texts)/writes) {
		var entries []string
		for _, text := range some {
			entries = append(entries, fmt.Sprintf(`{"message_id":"m%d","message_type":%q,"content":%s}`, said, []string{"user", "agent"}[said%2], rawjson.Quote(text)))
			said++
		}
		name := fmt.Sprintf("t%05d", said)
		w.Write(name, parent, testbed.Delta(rawjson.List(entries)))
		if parent = name; said%2 == 0 {
			afterAnswer()
		}
	}
}

// indexAll searches until no owner has anything left to index.
func indexAll(b *testing.B, server *testbed.Server, database string) {
	db := testbed.SQL(b, database)
	defer db.Close()
	for {
		var owner string
		testbed.Must(b, db.QueryRow("SELECT coalesce(min(owner), '') FROM chatfold_workflows WHERE owner IS NOT NULL AND indexed_revision <> revision").Scan(&owner))
		if owner == "" {
			return
		}
		indexOwned(server, owner)
	}
}

func indexOwned(server *testbed.Server, owner string) {
	server.Expect(http.StatusOK, http.MethodGet, "?owner="+owner+"&q=zzzzzzzz", "")
}

func measureSearching(b *testing.B, name, database string) {
	const messages, runs = 100_000, 101
	server, speaker, plain := testbed.Start(b, database, testbed.Scratch), tirelessSpeaker(b), testbed.SQL(b, database)
	testbed.Exec(b, database, "CREATE TABLE plain (chat integer, content text)")
	var rows []string
	for chat := range *searchedChats {
		texts := make([]string, messages / *searchedChats)
		for i := range texts {
			texts[i] = speaker.say(40)
			rows = append(rows, fmt.Sprintf("(%d, '%s')", chat, strings.ReplaceAll(texts[i], "'", "''")))
		}
		writeChat(server, "ann", texts, 1, func() {})
	}
	for some := range slices.Chunk(rows, 5000) {
		_, err := plain.Exec("INSERT INTO plain VALUES " + strings.Join(some, ", "))
		testbed.Must(b, err)
	}
	heading("searching an owner's %d messages in %d chats on %s", messages, *searchedChats, name)
	row("indexing them", milliseconds(timed(func() { indexAll(b, server, database) })), 0, 0, "")
	like, analyze := "LIKE", "SELECT 1"
	if store.IsPostgres(database) {
		like, analyze = "ILIKE", "ANALYZE chatfold_workflows, chatfold_words"
	}
	testbed.Exec(b, database, analyze)

	vocabulary := speaker.vocabulary()
	spread := func(first, step int) (words []string) {
		for i := range runs {
			words = append(words, vocabulary[first+i*step])
		}
		return words
	}
	kinds := []struct {
		name  string
		words []string
		alone float64
	}{{name: "a rare word", words: spread(len(vocabulary)-1, -len(vocabulary)/4/runs)}, {name: "a word of most chats", words: spread(200, 1)}}
	ann, asked := server.With(server.OwnerToken("ann")), 0
	// A plain list goes before each search, and shows how the machine's mood has changed between two rounds.
	search := func(words []string) (sorted []time.Duration, inLists float64) {
		asked++ // a text that was asked before would have its matches remembered
		var lists, searches []time.Duration
		for _, word := range words {
			lists = append(lists, timed(func() { ann.Expect(http.StatusOK, http.MethodGet, "", "") }))
			searches = append(searches, timed(func() { ann.Expect(http.StatusOK, http.MethodGet, "?q="+word+strings.Repeat(".", asked), "") }))
		}
		return slices.Sorted(slices.Values(searches)), float64(median(searches)) / float64(median(lists))
	}
	baseline := medianOf(5, func() time.Duration {
		return timed(func() {
			testbed.Must(b, plain.QueryRow("SELECT count(DISTINCT chat) FROM plain WHERE content "+like+" '%zanzibar%'").Scan(new(int)))
		})
	})
	row(like+" over a plain table", milliseconds(baseline), 0, 0, "")
	report := func(name string, times []time.Duration, goal float64) {
		share := float64(median(times)) / float64(baseline)
		row(name, fmt.Sprintf("%s: 1/%.1f; 9 of 10 in %s", milliseconds(median(times)), 1/share, milliseconds(times[runs*9/10])), share, goal, "1/10")
	}
	for i, kind := range kinds {
		times, inLists := search(kind.words)
		kinds[i].alone = inLists
		report(kind.name, times, 0.1)
	}
	for other := 1; other <= *crowd/messages; other++ {
		copyChats(b, database, other)
	}
	testbed.Exec(b, database, analyze)
	for _, kind := range kinds {
		times, inLists := search(kind.words)
		ratio := inLists / kind.alone
		row(fmt.Sprintf("%s among %d more", kind.name, *crowd), fmt.Sprintf("%s: %.2fx", milliseconds(median(times)), ratio), ratio, 1.5, "1.5x")
	}
	server.Stop()
	server = testbed.Start(b, database, testbed.Scratch, testbed.CacheOff)
	ann = server.With(server.OwnerToken("ann"))
	for _, kind := range kinds {
		times, _ := search(kind.words)
		report(kind.name+", with --cache=off", times, 0)
	}
}

// copyChats gives another owner the rows of the first, under a prefix of their own. Writing them would take minutes.
func copyChats(b *testing.B, database string, other int) {
	db := testbed.SQL(b, database)
	defer db.Close()
	_, err := db.Exec(fmt.Sprintf(`INSERT INTO chatfold_workflows (owner, goal, created_at, updated_at, revision, indexed_revision)
		SELECT 'other%d', goal, created_at, updated_at, revision, revision FROM chatfold_workflows WHERE owner = 'ann'`, other))
	testbed.Must(b, err)
	changed := strings.NewReplacer("workflow_id", fmt.Sprint("workflow_id + ", other**searchedChats), "prefix", fmt.Sprintf("'w%03d'", other))
	for _, table := range []string{"chatfold_checkpoints", "chatfold_blobs", "chatfold_packs", "chatfold_summaries", "chatfold_words"} {
		none, err := db.Query("SELECT * FROM " + table + " LIMIT 0")
		testbed.Must(b, err)
		names, err := none.Columns()
		testbed.Must(b, err)
		testbed.Must(b, none.Close())
		columns := strings.TrimPrefix(strings.Join(names, ", "), "id, ") // which SQLite counts by itself
		_, err = db.Exec(fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %[1]s WHERE workflow_id <= %[4]d", table, columns, changed.Replace(columns), *searchedChats))
		testbed.Must(b, err)
	}
}
