package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

var crowd = flag.Int("crowd", 200_000, "how many messages of other owners BenchmarkSearch searches among")

// speaker makes messages of 40 words. A few of its 50,000 words are common and most are rare, as in a language.
type speaker struct {
	words []string
	ranks *rand.Zipf
}

func newSpeaker() speaker {
	const letters = "eeeeeeettttaaaaooooiiiinnnnsssshhhrrrddllccuummwfggyppbvkjxqz"
	random := rand.New(rand.NewPCG(1, 2))
	s := speaker{words: make([]string, 50_000), ranks: rand.NewZipf(random, 1.1, 2, 49_999)}
	for rank := range s.words {
		for range 2 + min(rank/30, 3) + random.IntN(5) {
			s.words[rank] += string(letters[random.IntN(len(letters))])
		}
	}
	return s
}

func (s speaker) say(id int) (text, entry string) {
	words := make([]string, 40)
	for i := range words {
		words[i] = s.words[s.ranks.Uint64()]
	}
	text = strings.Join(words, " ")
	return text, fmt.Sprintf(`{"message_id":"m%d","message_type":%q,"content":%q}`, id, []string{"user", "agent"}[id%2], text)
}

// indexAll searches until nothing of an owner's is left to index.
func indexAll(b *testing.B, server *testbed.Server, database, owner string) {
	db := testbed.SQL(b, database)
	defer db.Close()
	for behind := 1; behind > 0; {
		server.Expect(http.StatusOK, http.MethodGet, "?owner="+owner+"&q=zzzzzzzz", "")
		testbed.Must(b, db.QueryRow("SELECT count(*) FROM chatfold_workflows WHERE owner = $1 AND indexed_revision <> revision", owner).Scan(&behind))
	}
}

func BenchmarkSearch(b *testing.B) {
	for _, kind := range testbed.Stores {
		b.Run(kind.Name+"/speed", func(b *testing.B) { measureSearching(b, kind.Name, kind.New(b)) })
		b.Run(kind.Name+"/cost", func(b *testing.B) { measureIndexing(b, kind.Name, kind.New(b)) })
	}
}

func measureSearching(b *testing.B, name, database string) {
	const chats, perChat, runs = 1000, 100, 31
	server, speaker, plain := testbed.Start(b, database, testbed.Scratch), newSpeaker(), testbed.SQL(b, database)
	testbed.Exec(b, database, "CREATE TABLE plain (chat integer, content text)")
	for chat := range chats {
		entries, rows := make([]string, perChat), make([]string, perChat)
		for i := range entries {
			rows[i], entries[i] = speaker.say(i)
			rows[i] = fmt.Sprintf("(%d, '%s')", chat, rows[i])
		}
		server.CreateWith(`{"owner":"ann"}`).Write("t1", "", testbed.Delta(rawjson.List(entries)))
		_, err := plain.Exec("INSERT INTO plain VALUES " + strings.Join(rows, ", "))
		testbed.Must(b, err)
	}
	heading("searching an owner's %d messages on %s", chats*perChat, name)
	row("indexing them", milliseconds(timed(func() { indexAll(b, server, database, "ann") })), 0, 0, "")
	like, analyze := "LIKE", "SELECT 1"
	if store.IsPostgres(database) {
		like, analyze = "ILIKE", "ANALYZE chatfold_workflows, chatfold_words (workflow_id, first_message)"
	}
	testbed.Exec(b, database, analyze)
	ann, asked := server.With(server.OwnerToken("ann")), 0
	kinds := []struct {
		name string
		rank int
	}{{"a rare word", 49_000}, {"a word of most chats", 200}}
	// A plain list goes before each search, and shows how the machine's mood has changed between two rounds.
	search := func(rank int) (took time.Duration, inLists float64) {
		asked++ // a text that was asked before would have its snippets remembered
		var lists, searches []time.Duration
		for _, word := range speaker.words[rank : rank+runs] {
			lists = append(lists, timed(func() { ann.Expect(http.StatusOK, http.MethodGet, "", "") }))
			searches = append(searches, timed(func() { ann.Expect(http.StatusOK, http.MethodGet, "?q="+word+strings.Repeat(".", asked), "") }))
		}
		return median(searches), float64(median(searches)) / float64(median(lists))
	}
	scan := func() time.Duration {
		return medianOf(3, func() time.Duration {
			return timed(func() {
				testbed.Must(b, plain.QueryRow("SELECT count(DISTINCT chat) FROM plain WHERE content "+like+" '%zanzibar%'").Scan(new(int)))
			})
		})
	}
	baseline, alone := scan(), map[int]float64{}
	for _, kind := range kinds {
		took, inLists := search(kind.rank)
		alone[kind.rank] = inLists
		share := float64(took) / float64(baseline)
		row(kind.name, fmt.Sprintf("%s against %s of %s: 1/%.1f", milliseconds(took), milliseconds(baseline), like, 1/share), share, 0.1, "1/10")
	}
	// The others have copies of these rows, under prefixes of their own.
	for other := 1; other <= *crowd/(chats*perChat); other++ {
		testbed.Exec(b, database, fmt.Sprintf(`
			INSERT INTO chatfold_workflows (owner, goal, created_at, updated_at, revision, indexed_revision)
			SELECT 'other%[1]d', goal, created_at, updated_at, revision, revision FROM chatfold_workflows WHERE owner = 'ann';
			INSERT INTO chatfold_words (workflow_id, first_message, prefix, tokens, words)
			SELECT workflow_id + %[2]d, first_message, 'w%03[1]d', tokens, words FROM chatfold_words WHERE workflow_id <= %[3]d`, other, other*chats, chats))
	}
	testbed.Exec(b, database, analyze)
	for _, kind := range kinds {
		among, inLists := search(kind.rank)
		ratio := inLists / alone[kind.rank]
		row(fmt.Sprintf("%s among %d more", kind.name, *crowd), fmt.Sprintf("%s: %.2fx", milliseconds(among), ratio), ratio, 1.5, "1.5x")
	}
}

// measureIndexing indexes after every turn, which is the worst case. Each message is one small checkpoint, and an
// agent's state, which would make the database larger and a turn longer, is left out.
func measureIndexing(b *testing.B, name, database string) {
	const chats, turns = 40, 10
	server, speaker := testbed.Start(b, database, testbed.Scratch), newSpeaker()
	var writing [2][]time.Duration
	var indexing []time.Duration
	for range chats {
		pair := [2]testbed.Workflow{server.Create(), server.CreateWith(`{"owner":"ann"}`)}
		for id := range 2 * turns {
			_, entry := speaker.say(id)
			parent := fmt.Sprintf("t%03d", id-1)
			if id == 0 {
				parent = ""
			}
			for i := range pair {
				i = (i + id/2) % 2 // each goes first as often
				writing[i] = append(writing[i], timed(func() { pair[i].Write(fmt.Sprintf("t%03d", id), parent, testbed.Delta("["+entry+"]")) }))
			}
			if id%2 == 1 {
				indexing = append(indexing, timed(func() { server.Expect(http.StatusOK, http.MethodGet, "?owner=ann&q=zzzzzzzz", "") }))
			}
		}
	}
	heading("indexing %d chats of %d turns on %s", chats, turns, name)
	ratio := float64(median(writing[1])) / float64(median(writing[0]))
	row("a write, against one that is not indexed", fmt.Sprintf("%s: %.2fx", milliseconds(median(writing[1])), ratio), ratio, 1.05, "1.05x")
	row("indexing a turn, with a search", milliseconds(median(indexing)), 0, 0, "")
	sizes := `SELECT sum(pgsize), sum(pgsize) FILTER (WHERE name LIKE '%words%' OR name LIKE '%tokens%' OR name LIKE '%indexed%') FROM dbstat`
	if store.IsPostgres(database) {
		sizes = `SELECT sum(pg_total_relation_size(relid)), sum(pg_total_relation_size(relid)) FILTER (WHERE relname ~ 'words|indexed') FROM pg_stat_user_tables`
	}
	var all, index float64
	testbed.Must(b, testbed.SQL(b, database).QueryRow(sizes).Scan(&all, &index))
	rest := (all - index) / 2 // half of the chats have no owner
	row("the index, against the rest of those chats", fmt.Sprintf("%.0f KB against %.0f KB: %.0f%%", index/1000, rest/1000, 100*index/rest), index/rest, 0.3, "30%")
}
