package live

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"sync/atomic"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/lists"
	"github.com/chatfold/chatfold/server/internal/store"
)

// listFields is what a list's messages have besides a chat's. They stay raw, since a chat's socket ignores them.
type listFields struct {
	Owner  json.RawMessage `json:"owner"`
	Search json.RawMessage `json:"search"`
	Words  json.RawMessage `json:"q"`
	Count  json.RawMessage `json:"count"`

	OnlyArchived json.RawMessage `json:"only_archived"`

	TitlesOnly json.RawMessage `json:"titles_only"`
	Workflows  json.RawMessage `json:"workflows"`
}

// listSocket follows a list of workflows, and the titles of those that the client names.
type listSocket struct {
	*connection
	grant       atomic.Pointer[auth.Grant]
	titles      *lists.FollowedTitles
	window      *lists.Window // nil if the client asked for titles only
	closeWindow func()
	opened      chan struct{} // closed once the client has subscribed
	memory      rowMemory     // for the rows and titles that are held

	answered bool // deliver's alone
}

// ServeList is Serve for a list of workflows.
func (h *Hub) ServeList(w http.ResponseWriter, r *http.Request) error {
	return h.serve(w, r, func(c *connection) subscriber {
		return &listSocket{connection: c, titles: h.Lists.FollowTitles(c.schedule), opened: make(chan struct{}), memory: h.Memory.forRows()}
	})
}

func (s *listSocket) subscribe(m message) error {
	grant, err := s.hub.Authority.Check(m.Token)
	if err != nil {
		return closeWith(closeBadToken, "%v", err)
	}
	s.grant.Store(&grant)
	if string(m.TitlesOnly) == "true" {
		err = s.accept(m.Token, grant, 0)
	} else {
		err = s.openWindow(m, grant)
	}
	if err != nil {
		return err
	}
	close(s.opened)
	s.schedule()
	return nil
}

func (s *listSocket) openWindow(m message, grant auth.Grant) error {
	owner, err := textField("owner", m.Owner, ingest.MaxName)
	switch {
	case err != nil:
		return err
	case owner == "" && rawjson.IsString(string(m.Owner)):
		return closeWith(closeBadMessage, "owner is empty")
	case !grant.Service && !grant.Owns(cmp.Or(owner, grant.Owner)):
		return closeWith(closeBadToken, "a list needs the service token or its owner's token")
	}
	wanted, err := m.wanted(cmp.Or(owner, grant.Owner) != "")
	if err != nil {
		return err
	}
	if err := s.accept(m.Token, grant, 0); err != nil {
		return err
	}
	s.window, s.closeWindow = s.hub.Lists.Open(cmp.Or(owner, grant.Owner), s.hub.viewer(grant), wanted, s.schedule)
	return nil
}

func (s *listSocket) receive(m message) error {
	switch m.Type {
	case "token":
		grant, err := s.hub.Authority.Check(m.Token)
		if err != nil {
			return closeWith(closeBadToken, "%v", err)
		} else if before := s.grant.Load(); grant.Service != before.Service || grant.Owner != before.Owner {
			return closeWith(closeBadToken, "token is for another list")
		}
		s.grant.Store(&grant)
		return s.accept(m.Token, grant, 0)
	case "show":
		wanted, err := m.wanted(s.window == nil || s.window.HasOwner())
		if err != nil || s.window == nil {
			return err
		}
		s.window.Want(wanted)
	case "titles":
		var ids []int64
		if json.Unmarshal(m.Workflows, &ids) != nil || len(ids) > lists.MostTitles {
			return closeWith(closeBadMessage, "workflows must be a list of ids, up to the limit of %d", lists.MostTitles)
		}
		s.titles.Follow(ids)
	}
	return nil
}

func (s *listSocket) leave() {
	if s.closeWindow != nil {
		s.closeWindow()
	}
	s.titles.Follow(nil)
	s.memory.release()
}

func (f listFields) wanted(hasOwner bool) (wanted lists.Wanted, err error) {
	wanted.Count, wanted.OnlyArchived = lists.PageRows, string(f.OnlyArchived) == "true"
	if len(f.Count) > 0 && json.Unmarshal(f.Count, &wanted.Count) != nil || wanted.Count < 1 || wanted.Count > lists.MostRows {
		return wanted, closeWith(closeBadMessage, "count must be an integer from 1 to the limit of %d", lists.MostRows)
	}
	if wanted.Words, err = textField("q", f.Words, ingest.MaxTitle); err != nil {
		return wanted, err
	} else if wanted.Words != "" && !hasOwner {
		return wanted, closeWith(closeBadMessage, "q needs an owner")
	}
	wanted.Search, err = textField("search", f.Search, ingest.MaxTitle)
	return wanted, err
}

func textField(name string, value json.RawMessage, limit int) (text string, err error) {
	if len(value) > 0 && json.Unmarshal(value, &text) != nil {
		return "", closeWith(closeBadMessage, "%s has the wrong type", name)
	} else if err := ingest.CheckName(name, text, limit); err != nil {
		return "", closeWith(closeBadMessage, "%v", err)
	}
	return text, nil
}

var errListUnavailable = closeWith(websocket.CloseTryAgainLater, "the list cannot be read now; try again")

func (s *listSocket) deliver() {
	<-s.opened
	ctx, release := s.hub.Memory.all.Begin(context.Background())
	defer release()
	// Titles first, so that a browser has erased its copy of a chat by the time that the row goes.
	s.deliverTitles(ctx)
	if s.window != nil {
		s.deliverWindow(ctx)
	}
}

func (s *listSocket) deliverTitles(ctx context.Context) {
	grant := s.grant.Load()
	changed, titles, err := s.titles.Update(ctx, func(w store.Workflow) bool {
		return grant.Opens(auth.Workflow{ID: w.ID, Owner: w.Owner, MadeAt: w.MadeAt})
	})
	if err != nil || len(changed) == 0 {
		return
	}
	reply := lists.TitlesReply(rawjson.Object{}.With("type", `"titles"`), changed, titles)
	if s.weighRows() != nil || s.send([]byte(reply), nil) != nil {
		s.close(errListUnavailable)
	}
}

func (s *listSocket) deliverWindow(ctx context.Context) {
	update, err := s.window.Update(ctx)
	switch {
	case err != nil && !s.answered:
		s.close(errListUnavailable)
	case err != nil || update == nil: // after an error, the watcher's sweep has the window try again
	case s.weighRows() != nil || s.sendUpdate(update) != nil:
		s.close(errListUnavailable)
	default:
		s.answered = true
	}
}

func (s *listSocket) weighRows() (err error) {
	rows := s.titles.Size()
	if s.window != nil {
		rows += s.window.Size()
	}
	s.locked(func() { err = s.memory.hold(rows) }) // which keeps it from following leave's release
	return err
}

// sendUpdate sends one message for each page of rows. All but the last say that more follow.
func (s *listSocket) sendUpdate(update *lists.Update) error {
	for rows := update.Rows; ; {
		count := lists.Fit(rows, lists.PageRows)
		fields := rawjson.Object{}.With("type", `"list"`).With("rows", rawjson.List(rows[:count]))
		rows = rows[count:]
		if len(rows) == 0 {
			return s.send([]byte(withListEnd(fields, update).String()), nil)
		}
		if err := s.send([]byte(fields.With("more", "true").String()), nil); err != nil {
			return err
		}
	}
}

func withListEnd(fields rawjson.Object, update *lists.Update) rawjson.Object {
	removed := make([]string, len(update.Removed))
	for i, id := range update.Removed {
		removed[i] = strconv.FormatInt(id, 10)
	}
	if update.OnlyArchived {
		fields = fields.With("only_archived", "true")
	}
	if update.Words != "" {
		fields = fields.With("q", rawjson.Quote(update.Words))
	}
	return fields.With("removed", rawjson.List(removed)).With("reset", strconv.FormatBool(update.Reset)).
		With("has_more", strconv.FormatBool(update.HasMore)).With("search", rawjson.Quote(update.Search)).With("count", strconv.Itoa(update.Count))
}
