package lists_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

// annsChats makes chats with the ids from 1 on, of which the last is the newest.
func annsChats(server *testbed.Server, count int) (chats []testbed.Workflow) {
	for i := range count {
		chats = append(chats, server.CreateWith(fmt.Sprintf(`{"owner":"ann","key":"k%d","title":"Chat %d"}`, i+1, i+1)))
	}
	return chats
}

func TestAnOwnersListHasPinnedChatsFirstAndNoArchivedOnes(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database)
		chats := annsChats(server, 6)
		want(t, "patched", chats[0].Describe(`{"pinned":true}`).Get("[pinned,archived]"), "[true,false]")
		chats[1].ActAs("ann", http.StatusOK, `"type":"pin"`)
		chats[2].ActAs("ann", http.StatusOK, `"type":"pin","pinned":true`)
		chats[2].ActAs("ann", http.StatusOK, `"type":"archive","archived":true`)
		chats[4].Describe(`{"archived":true}`)
		chats[3].ActAs("bob", http.StatusNotFound, `"type":"pin"`)
		chats[3].ActAs("ann", http.StatusBadRequest, `"type":"pin","pinned":"no"`)
		server.Expect(http.StatusBadRequest, http.MethodPatch, "/4", `{"archived":1}`)
		server.Expect(http.StatusBadRequest, http.MethodGet, "?archived=some", "")
		server.Expect(http.StatusBadRequest, http.MethodDelete, "?owner=ann&archived=only", "")

		ann := server.With(server.OwnerToken("ann"))
		for _, c := range []struct {
			client      *testbed.Client
			query, want string
		}{
			{ann, "", "2164"}, {ann, "archived=true", "321654"}, {ann, "archived=only", "35"}, {ann, "search=chat", "321654"}, {ann, "key=k5", "5"},
			{server.Client, "owner=ann", "2164"}, {server.Client, "", "654321"}, {server.Client, "archived=false", "6421"},
		} {
			got := ""
			for cursor, more := "", true; more; more = cursor != "" {
				page := c.client.Expect(http.StatusOK, http.MethodGet, "?per_page=1&"+c.query+"&cursor="+cursor, "")
				got, cursor = got+page.Get("0.id").Raw, page.Header.Get("X-Next-Cursor")
			}
			if got != c.want {
				t.Errorf("?%s lists %s, want %s", c.query, got, c.want)
			}
		}
		want(t, "brief", ann.Expect(http.StatusOK, http.MethodGet, "?archived=only", "").Get("#.[pinned,archived]"), "[[true,true],[false,true]]")
	})
}

func TestALiveListFollowsPinsAndArchiving(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t), byHintsAlone)
	chats := annsChats(server, 5)
	s := openSidebar(t, server.With(server.OwnerToken("ann")), `,"count":2`)
	holds := func(ids ...int64) {
		t.Helper()
		s.next()
		if got := slices.Sorted(maps.Keys(s.rows)); !slices.Equal(got, ids) {
			t.Fatalf("it holds %v, want %v", got, ids)
		}
	}
	holds(4, 5)
	chats[0].Describe(`{"pinned":true}`)
	holds(1, 4, 5)
	chats[4].Describe(`{"archived":true}`)
	holds(1, 4)
	chats[0].ActAs("ann", http.StatusOK, `"type":"pin","pinned":false`)
	holds(3, 4)
	s.send(`{"type":"show","only_archived":true}`)
	holds(5)
	chats[4].Describe(`{"archived":null}`)
	holds()
}

func TestAGeneratedTitleNeverReplacesTheUsers(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := annsChats(testbed.Start(t, database), 1)[0]
		gives := func(body, title string) {
			t.Helper()
			want(t, body, w.Describe(body).Get("[title,title_by_user]"), title)
		}
		gives(`{"title":"Generated"}`, `["Generated",false]`)
		w.ActAs("ann", http.StatusOK, `"type":"rename","title":"My password1"`)
		w.Redact("password1")
		gives(`{"title":"Late"}`, `["My [redacted]",true]`)
		gives(`{"title":""}`, `["My [redacted]",true]`)
		gives(`{"title":"Mine","title_by_user":true}`, `["Mine",true]`)
		gives(`{"title":null}`, `[null,false]`)
		w.ActAs("ann", http.StatusOK, `"type":"rename","title":"Mine"`)
		w.ActAs("ann", http.StatusOK, `"type":"rename","title":""`)
		gives(`{"title":"Again"}`, `["Again",false]`)
	})
}
