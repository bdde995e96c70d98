package lists_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

// wantTitles passes over the messages of the list itself.
func (s *sidebar) wantTitles(want string) {
	s.Helper()
	_ = s.conn.SetReadDeadline(time.Now().Add(time.Minute))
	for {
		_, text, err := s.conn.ReadMessage()
		testbed.Must(s, err)
		if message := gjson.ParseBytes(text); message.Get("type").Str == "titles" {
			if got := message.Get("[rows,gone]").Raw; got != want {
				s.Fatalf("got %s, want %s", got, want)
			}
			return
		}
	}
}

func TestNamedChatsAreFollowedWhateverTheSearch(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		server := testbed.Start(t, database, byHintsAlone)
		own := server.CreateWith(`{"owner":"ann"}`)
		server.CreateWith(`{"owner":"bob","title":"Bob's"}`)
		ann := server.With(server.OwnerToken("ann"))
		s := openSidebar(t, ann, `,"search":"matches nothing"`)
		s.send(`{"type":"titles","workflows":[1,2,3]}`)
		s.wantTitles(`[[{"id":1,"key":null,"title":null}],[2,3]]`)

		own.Write("t1", "", testbed.Delta(`[{"message_type":"user","message_id":"u","content":"key sk-0123456789"}]`))
		s.wantTitles(`[[{"id":1,"key":null,"title":"key sk-0123456789"}],[]]`)
		own.Write("t2", "t1", testbed.Delta(testbed.Entries("a1"))) // which changes no title, and sends nothing
		own.Redact("sk-0123456789")
		const redacted = `[{"id":1,"key":null,"title":"key [redacted]","epoch":1}]`
		s.wantTitles("[" + redacted + ",[]]")
		if got := ann.Expect(http.StatusOK, http.MethodGet, "/titles?workflows=3,1,2,1", "").Body; got != `{"rows":`+redacted+`,"gone":[2,3]}` {
			t.Errorf("over HTTP: %s", got)
		}
		own.Describe(`{"owner":"bob"}`)
		s.wantTitles(`[[],[1]]`)
	})
}

func TestAReaderFollowsItsOwnTitlesAndNoList(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	here, there := testbed.Start(t, database), testbed.Start(t, database) // which hear of each other only by the sweep
	own := here.CreateWith(`{"title":"Mine"}`)
	here.CreateWith(`{"title":"Another's"}`)
	reader := there.With(own.Reader().Token)
	s := openSidebar(t, reader, `,"titles_only":true`)
	s.send(`{"type":"show","count":40}`)
	s.send(`{"type":"titles","workflows":[1,2]}`)
	s.wantTitles(`[[{"id":1,"key":null,"title":"Mine"}],[2]]`)
	own.Expect(http.StatusNoContent, http.MethodDelete, own.Path(""), "")
	s.wantTitles(`[[],[1]]`)

	for _, ids := range []string{`"1"`, strings.Repeat("1,", 500) + "1"} {
		reader.Expect(http.StatusBadRequest, http.MethodGet, "/titles?workflows="+ids, "")
		s := openSidebar(t, reader, `,"titles_only":true`)
		s.send(`{"type":"titles","workflows":[%s]}`, ids)
		s.closed(4400)
	}
}
