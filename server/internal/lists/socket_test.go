package lists_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

// sidebar is a client of the list's socket.
type sidebar struct {
	*testing.T
	conn *websocket.Conn
	rows map[int64]string
	last gjson.Result
}

func openSidebar(t *testing.T, c *testbed.Client, fields string) *sidebar {
	conn, response, err := websocket.DefaultDialer.Dial("ws"+strings.TrimPrefix(c.URL, "http")+api.Base+"/subscribe", nil)
	testbed.Must(t, err)
	_ = response.Body.Close()
	t.Cleanup(func() { _ = conn.Close() })
	s := &sidebar{T: t, conn: conn, rows: map[int64]string{}}
	s.send(`{"type":"subscribe","token":%q%s}`, c.Token, fields)
	return s
}

func (s *sidebar) send(format string, args ...any) {
	testbed.Must(s, s.conn.WriteMessage(websocket.TextMessage, fmt.Appendf(nil, format, args...)))
}

// next applies one update, and returns its last message.
func (s *sidebar) next() gjson.Result {
	s.Helper()
	var rows []gjson.Result
	_ = s.conn.SetReadDeadline(time.Now().Add(time.Minute))
	for more := true; more; {
		_, text, err := s.conn.ReadMessage()
		testbed.Must(s, err)
		if len(text) >= 10_000 {
			s.Errorf("a message weighs %d bytes", len(text))
		}
		s.last = gjson.ParseBytes(text)
		rows, more = append(rows, s.last.Get("rows").Array()...), s.last.Get("more").Bool() || s.last.Get("type").Str != "list"
	}
	if s.last.Get("reset").Bool() {
		clear(s.rows)
	}
	for _, row := range rows {
		s.rows[row.Get("id").Int()] = row.Raw
	}
	for _, id := range s.last.Get("removed").Array() {
		delete(s.rows, id.Int())
	}
	return s.last
}

func (s *sidebar) closed(code int) {
	s.Helper()
	_ = s.conn.SetReadDeadline(time.Now().Add(time.Minute))
	if _, text, err := s.conn.ReadMessage(); !websocket.IsCloseError(err, code) {
		s.Errorf("got %s and %v, want close code %d", text, err, code)
	}
}

// byHintsAlone keeps the sweep from covering for a change that was not passed on.
func byHintsAlone(config *node.Config) { config.ListSweepOff = true }

func waitForListeners(t *testing.T, database string, nodes int) {
	db := testbed.SQL(t, database)
	testbed.Eventually(t, "every node listens for hints", func() (all bool) {
		const query = "SELECT count(*) = $1 FROM pg_stat_activity WHERE datname = current_database() AND query ILIKE 'listen %' AND state = 'idle'"
		testbed.Must(t, db.QueryRow(query, nodes).Scan(&all))
		return all
	})
}

func TestTheSweepFindsWhatNoHintTold(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	here, there := testbed.Start(t, database), testbed.Start(t, database)
	for range 3 {
		here.CreateWith(`{"owner":"ann"}`)
	}
	s := openSidebar(t, there.With(there.OwnerToken("ann")), "")
	s.next()
	here.Expect(http.StatusNoContent, http.MethodDelete, "/1", "")
	here.Expect(http.StatusOK, http.MethodPatch, "/2", `{"title":"Renamed"}`)
	here.CreateWith(`{"owner":"ann"}`)
	for s.rows[4] == "" {
		s.next()
	}
	if len(s.rows) != 3 || s.rows[1] != "" || !strings.Contains(s.rows[2], "Renamed") {
		t.Errorf("it holds %v", s.rows)
	}
}

func TestEachChangeSendsOneRowToItsOwnerOnEveryNode(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		here := testbed.Start(t, database, testbed.Scratch, byHintsAlone)
		there := here // SQLite carries no hints
		if store.IsPostgres(database) {
			there = testbed.Start(t, database, byHintsAlone)
			waitForListeners(t, database, 2)
		}
		w := here.CreateWith(`{"owner":"ann"}`)
		here.CreateWith(`{"owner":"ann"}`)
		sidebars := []*sidebar{openSidebar(t, here.With(here.OwnerToken("ann")), ""), openSidebar(t, there.Client, `,"owner":"ann"`)}
		expect := func(path, value string) {
			t.Helper()
			for _, s := range sidebars {
				want(t, path, s.next().Get(path), value)
			}
		}
		expect("[reset,has_more,rows.#.id]", "[true,false,[2,1]]")
		here.CreateWith(`{"owner":"bob"}`).Write("t1", "", said("user", "not ann's"))
		w.Write("t1", "", said("user", "hi there"))
		expect("rows.#.[id,title,preview,run]", `[[1,"hi there","hi there",null]]`)
		run := w.StartRun("r")
		expect("rows.#.run", `["running"]`)
		run.End("waiting")
		expect("rows.#.run", `["waiting"]`)
		w.Describe(`{"title":"Renamed"}`)
		expect("rows.#.title", `["Renamed"]`)
		w.Redact("hi there")
		expect("rows.#.preview", `["[redacted]"]`)
		w.Describe(`{"owner":"bob"}`)
		expect("[rows,removed]", "[[],[1]]")
		here.Expect(http.StatusNoContent, http.MethodDelete, "?owner=ann", "")
		expect("[rows,removed]", "[[],[2]]")
	})
}

func TestPagingNeitherSkipsNorRepeatsAChatThatMoves(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch, byHintsAlone)
		var chats []testbed.Workflow
		for range 70 {
			chats = append(chats, server.CreateWith(`{"owner":"ann"}`))
		}
		ann, random := server.With(server.OwnerToken("ann")), rand.New(rand.NewPCG(1, 2))
		s := openSidebar(t, ann, `,"count":5`)
		s.next()
		for step := 0; s.last.Get("has_more").Bool(); step++ {
			count := len(s.rows) + 5
			s.send(`{"type":"show","count":%d}`, count)
			for move := range 3 {
				chats[random.IntN(len(chats))].Write(fmt.Sprintf("t%03d-%d", step, move), "", said("user", fmt.Sprint(step)))
			}
			chats[random.IntN(len(chats))].Describe(`{"updated_at":"2020-01-01T00:00:00Z"}`)
			for s.next().Get("count").Int() != int64(count) {
				continue
			}
		}
		all := map[int64]string{}
		for _, row := range list(ann, "?per_page=100").Get("@this").Array() {
			all[row.Get("id").Int()] = row.Raw
		}
		for !maps.Equal(s.rows, all) {
			s.next()
		}
	})
}

func TestASearchIsLiveToo(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t), byHintsAlone)
	apples, pears := server.CreateWith(`{"owner":"ann","title":"Apples"}`), server.CreateWith(`{"owner":"ann","title":"Pears"}`)
	s := openSidebar(t, server.With(server.OwnerToken("ann")), "")
	s.next()
	s.send(`{"type":"show","search":"APP"}`)
	want(t, "found", s.next().Get("[reset,search,rows.#.title]"), `[true,"APP",["Apples"]]`)
	pears.Describe(`{"title":"Pineapples"}`)
	want(t, "renamed into it", s.next().Get("rows.#.title"), `["Pineapples"]`)
	apples.Describe(`{"title":"Plums"}`)
	want(t, "renamed out of it", s.next().Get("removed"), "[1]")
}

func TestAWindowDoesNotGrowWithNewChats(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, byHintsAlone)
	s := openSidebar(t, server.Client, "")
	s.next()
	var newest int64
	for range 300 {
		newest = server.Create().ID
	}
	for s.rows[newest] == "" || int(newest-slices.Min(slices.Collect(maps.Keys(s.rows)))) >= len(s.rows) {
		s.next() // until it holds the newest rows without a gap
	}
	if len(s.rows) > 220 || !s.last.Get("has_more").Bool() {
		t.Errorf("it holds %d rows, and has_more is %s", len(s.rows), s.last.Get("has_more"))
	}
}

func TestAListsSocketChecksItsTokenAndFields(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t), func(config *node.Config) { config.ReaderChannel = []string{"plan"} })
	w := server.CreateWith(`{"owner":"ann"}`)
	w.Write("t1", "", testbed.Status("secret"))
	ann := server.With(server.OwnerToken("ann"))
	openSidebar(t, server.With("wrong"), "").closed(4401)
	openSidebar(t, w.Reader().Client, "").closed(4401)
	openSidebar(t, ann, `,"owner":"bob"`).closed(4401)
	for _, fields := range []string{`,"count":0`, `,"count":20001`, `,"count":"x"`, `,"search":7`, `,"search":"\u0000"`, `,"owner":""`} {
		openSidebar(t, server.Client, fields).closed(4400)
	}
	s := openSidebar(t, ann, "")
	want(t, "a status that readers may not see", s.next().Get("rows.#.status"), "[null]")
	s.send(`{"type":"token","token":%q}`, server.OwnerToken("bob"))
	s.closed(4401)

	shortLived := server.Expect(http.StatusCreated, http.MethodPost, "/tokens", `{"owner":"ann","ttl_seconds":1}`).Get("token").Str
	s = openSidebar(t, server.With(shortLived), "")
	s.next()
	s.closed(4401)
}
