package lists_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

func find(c *testbed.Client, words string) testbed.Reply {
	c.T.Helper()
	return list(c, "?q="+url.QueryEscape(words))
}

func count(t *testing.T, database, query string) (n int) {
	t.Helper()
	db := testbed.SQL(t, database)
	defer db.Close()
	testbed.Must(t, db.QueryRow(query).Scan(&n))
	return n
}

func TestASearchFindsWhatAnOwnersChatsSay(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch)
		ann := server.With(server.OwnerToken("ann"))
		trip, other := server.CreateWith(`{"owner":"ann","title":"Holidays"}`), server.CreateWith(`{"owner":"bob"}`)
		other.Write("t1", "", said("user", "Zanzibar"))
		trip.Write("t1", "", said("user", "Où aller? 東京タワー"))
		trip.Write("t2", "t1", testbed.Delta(`[{"message_type":"tool","content":"fromtool"},
			{"message_id":"a","message_type":"agent","content":"Try **Zanzibar**.","secret":"unshown",
			 "additional_context":[{"category":"orbit_context","content":"categorised"}]},
			{"message_type":"agent","content":"Calling lookup","chatfold":{"parts":[{"type":"reasoning","text":"pondering"},{"type":"attachment","name":"visa.pdf"}]}}]`))
		want(t, "the match", find(ann, "zanz").Get("#.[id,match]"), fmt.Sprintf(`[[%d,{"message_id":"a","thread_ts":"t2","snippet":"Try Zanzibar."}]]`, trip.ID))
		want(t, "the title", find(ann, "holi").Get("#.match"), `[{"message_id":null,"thread_ts":null,"snippet":"Holidays"}]`)
		want(t, "a whole row", list(server.Client, "?owner=bob&q=zanzibar").Get("#.[id,match.thread_ts]"), fmt.Sprintf(`[[%d,"t1"]]`, other.ID))
		for _, words := range []string{"OU ALLER", "holidays zanzibar aller", "京タ", "visa", `"try" -zanzibar* & !a`, "", strings.Repeat("try ", 200)} {
			want(t, words, find(ann, words).Get("#"), "1")
		}
		for _, words := range []string{"fromtool", "unshown", "categorised", "pondering", "calling", "zanz try", "zanzibar oslo", "zanzibaz", "%", "'"} {
			want(t, words, find(ann, words).Get("#"), "0")
		}
		server.Expect(http.StatusBadRequest, http.MethodGet, "?q=zanzibar", "")
		server.Expect(http.StatusBadRequest, http.MethodDelete, "?owner=ann&q=zanzibar", "")

		trip.Describe(`{"title":"Plans","archived":true}`)
		want(t, "archived", find(ann, "plans zanzibar").Get("#.archived"), "[true]")
		want(t, "the old title", find(ann, "holidays").Get("#"), "0")
		trip.Describe(`{"owner":"bob"}`)
		want(t, "the old owner", find(ann, "zanzibar").Get("#"), "0")
		want(t, "the new owner", list(server.Client, "?owner=bob&q=plans+zanzibar").Get("#"), "1")
	})
}

func TestErasedWordsLeaveTheIndexBeforeTheReply(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch)
		ann := server.With(server.OwnerToken("ann"))
		secretChat := func() testbed.Workflow {
			w := server.CreateWith(`{"owner":"ann","title":"On hunter22"}`)
			w.Write("t1", "", said("user", "My password is hunter22"))
			want(t, "before", find(ann, "hunter22").Get("#.id"), fmt.Sprintf("[%d]", w.ID))
			return w
		}
		rowsLeft := func() int {
			left := count(t, database, "SELECT count(*) FROM chatfold_words")
			if !store.IsPostgres(database) {
				left += count(t, database, "SELECT count(*) FROM chatfold_tokens_data WHERE id > 10 AND length(block) > 4")
			}
			return left
		}
		isErased := func(by string) {
			if left := rowsLeft(); left > 0 {
				t.Errorf("%d rows are left after %s", left, by)
			}
			want(t, by, find(ann, "hunter").Get("#"), "0")
		}
		w := secretChat()
		w.Redact("hunter22")
		isErased("a redaction")
		want(t, "the rest", find(ann, "password").Get("#.match.snippet"), `["My password is [redacted]"]`)
		server.Expect(http.StatusNoContent, http.MethodDelete, w.Path(""), "")
		isErased("a delete")
		secretChat()
		server.Expect(http.StatusNoContent, http.MethodDelete, "?owner=ann", "")
		isErased("erasing the owner")
		secretChat()
		testbed.Start(t, database, func(config *node.Config) { config.Retention = time.Millisecond })
		testbed.Eventually(t, "the chat has expired", func() bool { return rowsLeft() == 0 })
		isErased("expiry")
	})
}

// The index only names chats that may have a word. Here it names all.
func TestPagesOfASearchHaveOnlyTrueMatches(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch)
		ann := server.With(server.OwnerToken("ann"))
		var matching []testbed.Workflow
		for i := range 40 {
			w, text := server.CreateWith(`{"owner":"ann"}`), "Oslo"
			if i%9 == 0 {
				text, matching = "Zanzibar", append(matching, w)
			}
			w.Write("t1", "", said("user", text))
		}
		matching[1].Describe(`{"pinned":true}`)
		find(ann, "oslo")
		testbed.Exec(t, database, "UPDATE chatfold_words SET bits = $1", []byte{0xff})
		ids := func(a, b int) string { return fmt.Sprintf("[%d,%d]", matching[a].ID, matching[b].ID) }
		first := list(ann, "?q=zanzibar&per_page=2")
		want(t, "the first page", first.Get("#.id"), ids(1, 4))
		want(t, "the next", list(ann, "?q=zanzibar&per_page=2&cursor="+first.Header.Get("X-Next-Cursor")).Get("#.id"), ids(3, 2))
		want(t, "by number", list(server.Client, "?owner=ann&q=zanzibar&per_page=2&page=2").Get("#.id"), ids(3, 2))
		want(t, "past the end", list(server.Client, "?owner=ann&q=zanzibar&per_page=2&page=4").Get("#"), "0")
		want(t, "a word of none", find(ann, "bergen").Get("#"), "0")
	})
}

func TestAnOwnerOfManyChatsFindsAsMuch(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch)
		ann, early := server.With(server.OwnerToken("ann")), server.CreateWith(`{"owner":"ann","title":"To Zanzibar, 東京"}`)
		find(ann, "to")
		for range 256 {
			server.CreateWith(`{"owner":"ann","title":"Oslo"}`)
		}
		late := server.CreateWith(`{"owner":"ann","title":"To Zanzibar, 東京"}`)
		for _, words := range []string{"to", "zanz", "zanzi", "zanzibar", "京", "東京", "zanzibar t"} {
			want(t, words, find(ann, words).Get("#.id"), fmt.Sprintf("[%d,%d]", late.ID, early.ID))
		}
		want(t, "a common word", find(ann, "oslo").Get("#"), "20")
		if kinds := count(t, database, fmt.Sprintf("SELECT count(DISTINCT tokens) FROM chatfold_words WHERE workflow_id IN (%d, %d)", early.ID, late.ID)); kinds != 2 {
			t.Error("the later chat has no tokens of stems")
		}
	})
}

// Chats that are indexed bit by bit, through forks, edits and clears, are found by just the words that they show.
func TestTheIndexFollowsWhatAChatShows(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server, random := testbed.Start(t, database, testbed.Scratch), rand.New(rand.NewPCG(1, 2))
		ann, w := server.With(server.OwnerToken("ann")), server.CreateWith(`{"owner":"ann"}`)
		words := strings.Fields("alpha bravo charlie delta echo foxtrot golf hotel india")
		name := func(step int) string { return fmt.Sprintf("t%03d", step) }
		padding := strings.Repeat(" and so on", 2000) // so that a few messages fill a section
		w.Write(name(0), "")
		for step := 1; step <= 60; step++ {
			parent, id := step-1, step
			if random.IntN(5) == 0 {
				parent = max(0, step-2-random.IntN(3))
			}
			if random.IntN(3) == 0 {
				id -= 1 + random.IntN(3)
			}
			value := fmt.Sprintf(`[{"message_id":"m%d","message_type":"user","content":%q,"chatfold":{"edit":true}}]`, id, words[random.IntN(len(words))]+padding)
			if random.IntN(25) == 0 {
				value = "null"
			}
			w.Write(name(step), name(parent), testbed.Delta(value))
			if random.IntN(4) == 0 {
				continue
			}
			shown := w.Get("/messages").Get("messages").Array()
			for _, word := range words {
				ids := "[]"
				if at := slices.IndexFunc(shown, func(m gjson.Result) bool { return m.Get("content").Str == word+padding }); at >= 0 {
					ids = "[" + shown[at].Get("message_id").Raw + "]"
				}
				want(t, name(step)+" "+word, find(ann, word).Get("#.match.message_id"), ids)
			}
		}
	})
}

func TestALongChatIsFoundAtAnyMessage(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch)
		ann, w := server.With(server.OwnerToken("ann")), server.CreateWith(`{"owner":"ann","title":"Long"}`)
		ids := make([]string, 2000)
		for i := range ids {
			ids[i] = fmt.Sprintf("word%dx%s", i, strings.Repeat("y", 30))
		}
		w.Write("t1", "", testbed.Delta(testbed.Entries(ids...)))
		for _, id := range []string{ids[0], ids[199], ids[200], ids[1600], ids[1999]} {
			want(t, id, find(ann, "long text "+id).Get("#.match.message_id"), fmt.Sprintf("[%q]", id))
		}
		want(t, "the title", find(ann, "long").Get("#.match.snippet"), `["Long"]`)
		want(t, "words far apart", find(ann, ids[3]+" word1700").Get("#.match.message_id"), fmt.Sprintf("[%q]", ids[3]))
		want(t, "one that is missing", find(ann, ids[3]+" word2000").Get("#"), "0")
	})
}

func TestOldChatsAreIndexedInTheBackground(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		before := testbed.Start(t, database, testbed.Scratch)
		before.CreateWith(`{"owner":"ann"}`).Write("t1", "", said("user", "Zanzibar"))
		before.Create().Write("t1", "", said("user", "nobody's"))
		before.Stop()
		testbed.Start(t, database, inBackground)
		testbed.Eventually(t, "the chat is indexed", func() bool { return count(t, database, "SELECT count(*) FROM chatfold_words") == 1 })
	})
}

func TestASearchWaitsForChatsThatAreSlowToIndex(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	server := testbed.Start(t, database, testbed.Scratch)
	server.CreateWith(`{"owner":"ann"}`).Write("t1", "", said("user", "Zanzibar"))
	blocking, err := testbed.SQL(t, database).Begin()
	testbed.Must(t, err)
	_, err = blocking.Exec("UPDATE chatfold_workflows SET title = title")
	testbed.Must(t, err)
	time.AfterFunc(3200*time.Millisecond, func() { _ = blocking.Rollback() })
	want(t, "the chats", list(server.Client, "?owner=ann&q=zanzibar").Get("#"), "1")
}

func TestALiveSearchFollowsWhatIsSaid(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t))
	w := server.CreateWith(`{"owner":"ann"}`)
	w.Describe(`{"archived":true}`)
	s := openSidebar(t, server.With(server.OwnerToken("ann")), `,"q":"zanz"`)
	want(t, "at first", s.next().Get("[q,rows]"), `["zanz",[]]`)
	w.Write("t1", "", said("user", "To Zanzibar"))
	want(t, "said", s.next().Get("rows.#.match.snippet"), `["To Zanzibar"]`)
	w.Redact("Zanzibar")
	want(t, "redacted", s.next().Get("removed"), fmt.Sprintf("[%d]", w.ID))
	openSidebar(t, server.Client, `,"q":"zanz"`).closed(4400)
}
