package lists_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestADescriptionIsKeptChangedAndCleared(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database)
		const fields = "[key,goal,owner,title,metadata,created_at,updated_at]"
		const times = `"2020-01-02T03:04:05.678Z","2021-01-01T00:00:00.000Z"`
		w := server.CreateWith(`{"key":"k","goal":"g","owner":"ann","title":"T","metadata":{"n":9007199254740993,"z":"\u0000"},
			"created_at":"2020-01-02T04:04:05.678+01:00","updated_at":"2021-01-01T00:00:00Z"}`)
		server.Expect(http.StatusOK, http.MethodPost, "", `{"key":"k","owner":"bob"}`)
		want(t, "made", w.Get("").Get(fields), `["k","g","ann","T",{"n":9007199254740993,"z":"\u0000"},`+times+"]")
		want(t, "changed", w.Describe(`{"title":"U","metadata":{"a":1},"status_event":"start"}`).Get(fields), `["k","g","ann","U",{"a":1},`+times+"]")
		want(t, "cleared", w.Describe(`{"key":null,"goal":null,"owner":null,"title":null,"metadata":null}`).Get(fields), "[null,null,null,null,null,"+times+"]")
		want(t, "an empty chat", w.Get("/messages").Get("total"), "0")

		server.CreateWith(`{"key":"taken"}`)
		w.Expect(http.StatusConflict, http.MethodPatch, w.Path(""), `{"key":"taken","title":"V"}`)
		for _, body := range []string{
			`{"owner":""}`, `{"owner":7}`, `{"owner":"\u0000"}`, `{"title":[]}`, `{"title":"\ud800"}`, `{"metadata":[]}`,
			`{"title":"` + strings.Repeat("x", 1001) + `"}`, `{"created_at":"yesterday"}`, `{"updated_at":"2999-01-01T00:00:00Z"}`,
		} {
			name := strings.Split(body, `"`)[1]
			if reply := w.Expect(http.StatusBadRequest, http.MethodPatch, w.Path(""), body); !strings.HasPrefix(reply.Get("message").Str, name) {
				t.Errorf("a bad %s got %s", name, reply.Body)
			}
		}
		w.Expect(http.StatusRequestEntityTooLarge, http.MethodPatch, w.Path(""), `{"metadata":{"a":"`+strings.Repeat("x", 64<<10)+`"}}`)
		want(t, "after refusals", w.Get("").Get("title"), "null")
	})
}

func TestAChatWithoutATitleTakesItsFirstUserMessage(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	w.Write("t1", "", said("agent", "Welcome"))
	w.Write("t2", "t1", said("user", "  Plan\nmy trip"))
	w.Write("t3", "t2", said("user", "to Oslo"))
	want(t, "made", w.Get("").Get("title"), `"Plan my trip"`)
	w.Describe(`{"title":"Oslo"}`)
	w.Write("t4", "t1", said("user", "Plan my week"))
	want(t, "given", w.Get("").Get("title"), `"Oslo"`)
	w.Describe(`{"title":""}`)
	want(t, "made again", w.Get("").Get("title"), `"Plan my week"`)
}

func TestSearchIgnoresCaseInAnyScriptAndHasNoWildcards(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch)
		for _, title := range []string{"Straße", "ΟΔΟΣ", "Привет", "İstanbul", "100% a_b", `back\slash`, "Cafe\u0301", "東京の旅"} {
			server.CreateWith(fmt.Sprintf(`{"owner":"ann","title":%q}`, title))
			server.CreateWith(fmt.Sprintf(`{"owner":"bob","title":%q}`, title))
		}
		server.CreateWith(`{"owner":"ann"}`).Write("t1", "", said("user", "Made Up"))
		testbed.Exec(t, database, "DELETE FROM chatfold_summaries")
		ann := server.With(server.OwnerToken("ann"))
		for search, title := range map[string]string{
			"STRASSE": "Straße", "οδος": "ΟΔΟΣ", "РИВ": "Привет", "istan": "İstanbul", "%": "100% a_b", "_": "100% a_b", `\`: `back\slash`,
			"CAFÉ": "Cafe\u0301", "京の": "東京の旅", "made up": "Made Up",
		} {
			want(t, search, list(ann, "?search="+url.QueryEscape(search)).Get("#.title"), fmt.Sprintf("[%q]", title))
		}
		if total := list(server.Client, "?search=stra").Header.Get("X-Total"); total != "2" {
			t.Errorf("of all owners, %s were found", total)
		}
	})
}

func TestAnOwnersTokenOpensThatOwnersChatsAlone(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t))
	ann := server.With(server.OwnerToken("ann"))
	own := server.CreateWith(`{"owner":"ann","metadata":{"secret":1}}`)
	own.Write("t1", "", said("user", "hi"))
	for _, w := range []testbed.Workflow{server.CreateWith(`{"key":"b","owner":"Ann"}`), server.Create()} {
		ann.Expect(http.StatusNotFound, http.MethodGet, w.Path(""), "")
		ann.Expect(http.StatusNotFound, http.MethodGet, w.Path("/messages"), "")
	}
	want(t, "the list", list(ann, "?include=messages&brief=false").Get("#.[id,preview,last_message,metadata,messages]"), fmt.Sprintf(`[[%d,"hi"]]`, own.ID))
	want(t, "another's key", list(ann, "?key=b").Get("#"), "0")
	want(t, "one chat", own.Via(ann).Get("").Get("[title,metadata]"), `["hi"]`)
	ann.Expect(http.StatusForbidden, http.MethodGet, "?owner=Ann", "")
	ann.Expect(http.StatusForbidden, http.MethodDelete, "?owner=ann", "")
	ann.Expect(http.StatusForbidden, http.MethodPost, "/tokens", `{"owner":"ann"}`)
	ann.Expect(http.StatusForbidden, http.MethodPatch, own.Path(""), `{"title":"x"}`)
	server.Expect(http.StatusBadRequest, http.MethodPost, "/tokens", `{"owner":""}`)
	for _, claims := range []jwt.MapClaims{{"sub": "ann"}, {"owner": ""}, {"owner": []string{"ann"}}} {
		claims["exp"] = time.Now().Add(time.Hour).Unix()
		token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(testbed.Token))
		testbed.Must(t, err)
		server.With(token).Expect(http.StatusForbidden, http.MethodGet, "", "")
		server.With(token).Expect(http.StatusNotFound, http.MethodGet, own.Path("/messages"), "")
	}
}

func TestTheOldOwnersSocketsCloseWhenAChatChangesOwner(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		withoutHints := func(config *node.Config) { config.Notify = "off" }
		here, there := testbed.Start(t, database, withoutHints), testbed.Start(t, database)
		w, token := here.CreateWith(`{"owner":"ann"}`), here.OwnerToken("ann")
		near, far := w.Via(here.With(token)).Subscribe(new(testbed.Copy), "server"), w.Via(there.With(token)).Subscribe(new(testbed.Copy), "server")
		reader := w.Reader().Subscribe(new(testbed.Copy), "server")
		near.Next()
		far.Next()
		reader.Next()
		w.Describe(`{"owner":"bob"}`)
		near.Closed(4404)
		far.Closed(4404)
		w.Write("t1", "", said("user", "for bob"))
		for len(reader.Next().Items()) == 0 {
			continue
		}
	})
}

func TestErasingAnOwnerLeavesTheOthers(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch)
		for range 25 {
			server.CreateWith(`{"owner":"ann"}`).Write("t1", "", said("user", "private"))
		}
		bob, nobody := server.CreateWith(`{"owner":"bob"}`), server.Create()
		for _, query := range []string{"", "?owner=", "?owner=ann&owner=bob", "?owner=ann&search=x"} {
			server.Expect(http.StatusBadRequest, http.MethodDelete, query, "")
		}
		for range 2 {
			server.Expect(http.StatusNoContent, http.MethodDelete, "?owner=ann", "")
		}
		want(t, "left", list(server.Client, "").Get("#.id"), fmt.Sprintf("[%d,%d]", nobody.ID, bob.ID))
		var rows int
		testbed.Must(t, testbed.SQL(t, database).QueryRow("SELECT count(*) FROM chatfold_summaries").Scan(&rows))
		if rows != 2 {
			t.Errorf("%d summaries are left", rows)
		}
	})
}

func TestFollowingLinksGivesEachRowOnceInSmallPages(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, testbed.Scratch)
		const count = 45
		for range count {
			server.CreateWith(`{"owner":"ann","updated_at":"2020-01-01T00:00:00Z","title":"` + strings.Repeat("界", 300) + `"}`)
		}
		ann, next := server.With(server.OwnerToken("ann")), int64(count)
		for query, more := "", true; more; {
			page := list(ann, query)
			if len(page.Body) >= 10_000 {
				t.Errorf("a page weighs %d bytes", len(page.Body))
			}
			for _, id := range page.Get("#.id").Array() {
				want(t, "id", id, fmt.Sprint(next))
				next--
			}
			testbed.Workflow{Client: server.Client, ID: next + 1}.Write("t1", "") // moves a row that was seen
			query, _, more = strings.Cut(strings.TrimPrefix(page.Header.Get("Link"), "<"+api.Base), ">")
		}
		if next != 0 {
			t.Errorf("%d rows were not listed", next)
		}
		ann.Expect(http.StatusBadRequest, http.MethodGet, "?cursor=1_2x", "")
	})
}
