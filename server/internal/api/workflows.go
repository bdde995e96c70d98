package api

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
)

func number(n int64) string { return strconv.FormatInt(n, 10) }

func timestamp(t time.Time) string { return t.UTC().Format(`"2006-01-02T15:04:05.000Z"`) }

func workflowFields(w store.Workflow) rawjson.Object {
	return rawjson.Object{}.With("id", number(w.ID)).With("key", rawjson.QuoteOrNull(w.Key)).With("goal", w.Goal).
		With("created_at", timestamp(w.CreatedAt)).With("updated_at", timestamp(w.UpdatedAt))
}

func (a *API) createWorkflow(c *call) error {
	body, err := a.fields(c)
	if err != nil {
		return err
	}
	key, goal, err := body.Workflow()
	if err != nil {
		return err
	}
	workflow, created, err := a.Store.Create(c.Context(), key, goal)
	switch {
	case err != nil:
		return err
	case created:
		return c.send(http.StatusCreated, workflowFields(workflow))
	default:
		return c.send(http.StatusOK, workflowFields(workflow))
	}
}

// summary is a workflow as a list shows it.
type summary struct {
	chat    *chats.Chat
	history *chats.History // nil if it cannot be folded
	status  string
}

func (a *API) summarize(c *call, opened []*chats.Chat) ([]summary, error) {
	histories, err := a.Chats.Histories(c.Context(), opened)
	if err != nil {
		return nil, err
	}
	values, err := a.Chats.Values(c.Context(), opened, []string{fold.StatusChannel})
	if err != nil {
		return nil, err
	}
	summaries := make([]summary, len(opened))
	for i, chat := range opened {
		summaries[i] = summary{chat, histories[i], values[i].Get(fold.StatusChannel)}
	}
	return summaries, nil
}

// summarizePage keeps one damaged chat from hiding the others, or itself from whoever would delete it.
func (a *API) summarizePage(c *call, opened []*chats.Chat) (summaries []summary, err error) {
	summaries, err = a.summarize(c, opened)
	if err == nil || errors.Is(err, store.ErrUnavailable) || c.Context().Err() != nil {
		return summaries, err
	} else if len(opened) == 1 {
		a.Log.Error("listing a workflow without its messages", "workflow", opened[0].ID, "error", err)
		return []summary{{chat: opened[0], status: rawjson.Null}}, nil
	}
	for alone := range slices.Chunk(opened, 1) {
		one, err := a.summarizePage(c, alone)
		if err != nil {
			return nil, err
		}
		summaries = append(summaries, one...)
	}
	return summaries, nil
}

func (s summary) fields() rawjson.Object {
	last := rawjson.Null
	if s.history != nil {
		for step, message := range s.history.Newest(1) {
			last = string(message.Append(nil, s.chat.Latest.Alternatives[step.ThreadTS]))
		}
	}
	return workflowFields(s.chat.Workflow).With("status", s.status).With("last_message", last)
}

func (a *API) getWorkflow(c *call) error {
	chat, err := a.Chats.Open(c.Context(), c.workflow)
	if err != nil {
		return err
	}
	summaries, err := a.summarize(c, []*chats.Chat{chat})
	if err != nil {
		return err
	}
	if !c.grant.Service && !slices.Contains(a.ReaderChannels, fold.StatusChannel) {
		summaries[0].status = rawjson.Null
	}
	return c.send(http.StatusOK, summaries[0].fields())
}

func (a *API) listWorkflows(c *call) error {
	q := c.query()
	page, key := q.page(), q.name("key")
	if q.err != nil {
		return q.err
	}
	var workflows []store.Workflow
	var total int
	var err error
	if q.Has("key") {
		workflows, err = a.Store.WorkflowByKey(c.Context(), key)
		total, workflows = len(workflows), workflows[min(page.Offset, len(workflows)):]
	} else {
		workflows, total, err = a.Store.Workflows(c.Context(), page)
	}
	if err != nil {
		return err
	}
	opened, err := a.Chats.OpenAll(c.Context(), workflows)
	if err != nil {
		return err
	}
	summaries, err := a.summarizePage(c, opened)
	if err != nil {
		return err
	}
	withMessages := slices.Contains(strings.Split(q.last("include"), ","), "messages")
	c.setPageHeaders(q, page, total)
	c.begin(http.StatusOK)
	c.put("[")
	for i, s := range summaries {
		if c.comma(i); !withMessages || s.history == nil {
			c.put(s.fields().String())
			continue
		}
		c.open(s.fields().With("incomplete", strconv.FormatBool(s.chat.Latest.Incomplete)))
		c.putMessages(s.history, s.chat.Latest, s.history.Total())
		c.put("}")
	}
	c.put("]")
	return nil
}

func (a *API) deleteWorkflow(c *call) error {
	if err := a.Store.Delete(c.Context(), c.workflow); err != nil {
		return err
	}
	c.begin(http.StatusNoContent)
	return nil
}

func (a *API) createToken(c *call) error {
	const defaultSeconds, maxSeconds = 3600, 366 * 24 * 3600
	body, err := a.fields(c)
	if err != nil {
		return err
	}
	seconds := int64(defaultSeconds)
	if body.Has("ttl_seconds") {
		seconds = body.Integer("ttl_seconds")
	}
	if seconds < 1 || seconds > maxSeconds {
		return refusal.Invalid("ttl_seconds must be an integer from 1 to the limit of %d", maxSeconds)
	}
	if _, err := a.Store.Workflow(c.Context(), c.workflow); err != nil {
		return err
	}
	// A JWT counts whole seconds. Rounding up gives the token at least its time.
	expires := time.Now().Add(time.Duration(seconds+1) * time.Second).Truncate(time.Second)
	token, err := a.Authority.Reader(c.workflow, expires)
	if err != nil {
		return err
	}
	return c.send(http.StatusCreated, rawjson.Object{}.With("token", rawjson.Quote(token)).With("expires_at", timestamp(expires)))
}
