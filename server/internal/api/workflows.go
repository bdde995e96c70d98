package api

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/lists"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/summary"
	"github.com/chatfold/chatfold/server/internal/visibility"
)

func number(n int64) string { return strconv.FormatInt(n, 10) }

// workflowFields is a workflow without what comes from its chat. The owner and the metadata are the application's.
func (c *call) workflowFields(row store.Row) rawjson.Object {
	fields := rawjson.Object{}.With("id", number(row.ID)).With("key", rawjson.QuoteOrNull(row.Key)).With("goal", row.Goal).
		With("created_at", lists.Timestamp(row.CreatedAt)).With("updated_at", lists.Timestamp(row.UpdatedAt)).
		With("title", lists.Title(row)).With("pinned", strconv.FormatBool(row.Pinned)).With("archived", strconv.FormatBool(row.Archived))
	if c.grant.Service {
		fields = fields.With("owner", rawjson.QuoteOrNull(row.Owner)).With("metadata", row.Metadata).
			With("title_by_user", strconv.FormatBool(row.TitleByUser))
	}
	if c.grant.Service || row.Head.Epoch > 0 {
		fields = fields.With("epoch", number(row.Head.Epoch))
	}
	return lists.WithShared(fields, row)
}

func (a *API) viewer(c *call) visibility.Viewer {
	return visibility.Viewer{Service: c.grant.Service, ServerChannels: a.ReaderChannels}
}

// rowFields is a workflow with its unabridged summary.
func (a *API) rowFields(c *call, row store.Row, whole summary.Summary) rawjson.Object {
	status := whole.StatusFor(a.viewer(c))
	if moved := lists.EventStatus(row, a.viewer(c)); moved != "" {
		status = rawjson.Quote(moved)
	}
	return lists.WithMatch(c.workflowFields(row), row).With("run", rawjson.QuoteOrNull(row.Run)).With("status", status).With("last_message", whole.LastMessage)
}

func (a *API) createWorkflow(c *call) error {
	body, err := a.fields(c)
	if err != nil {
		return err
	}
	workflow, err := body.NewWorkflow()
	if err != nil {
		return err
	}
	for {
		id, created, err := a.Store.Create(c.Context(), workflow)
		if errors.Is(err, store.ErrKeyDeleted) {
			return &refusal.Error{Status: http.StatusGone, Code: "deleted", Message: "a workflow with this key was deleted"}
		} else if err != nil {
			return err
		}
		status := http.StatusOK
		if created {
			status = http.StatusCreated
		}
		if err := a.sendWorkflow(c, status, id); created || !errors.Is(err, store.ErrNotFound) {
			return err
		}
		// The workflow that had the key was deleted meanwhile.
	}
}

func (a *API) describeWorkflow(c *call) error {
	body, err := a.fields(c)
	if err != nil {
		return err
	}
	description, err := body.Description()
	if err != nil {
		return err
	}
	if description != (store.Description{}) {
		err = a.Store.Describe(c.Context(), c.workflow, description)
	}
	if errors.Is(err, store.ErrKeyTaken) {
		return refusal.New(http.StatusConflict, "key is that of another workflow")
	} else if err != nil {
		return err
	}
	return a.sendWorkflow(c, http.StatusOK, c.workflow)
}

// sendWorkflow opens no chat. A title that was not given is the one last made.
func (a *API) sendWorkflow(c *call, status int, id int64) error {
	row, err := a.Store.Row(c.Context(), id)
	if err != nil {
		return err
	}
	fields := c.workflowFields(row)
	if moved := lists.EventStatus(row, a.viewer(c)); moved != "" {
		fields = fields.With("status", rawjson.Quote(moved))
	}
	return c.send(status, fields)
}

func (a *API) getWorkflow(c *call) error {
	if c.chatShare != nil {
		return a.getSharedWorkflow(c)
	}
	row, err := a.Store.Row(c.Context(), c.workflow)
	if err != nil {
		return err
	}
	if err := a.Lists.Summarize(c.Context(), &row); err != nil {
		return err
	}
	whole, err := a.Lists.Unabridged(c.Context(), row)
	if err != nil {
		return err
	}
	if err := c.share.Wait(c.Context(), len(whole.LastMessage)+len(whole.Status)); err != nil {
		return err
	}
	fields, err := a.withFeedback(c, row, a.rowFields(c, row, whole))
	if err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.putObject(fields)
	return nil
}

// putObject writes an object without first joining its values, which may be large.
func (r *reply) putObject(object rawjson.Object) {
	r.put("{")
	for i, member := range object {
		r.comma(i)
		r.put(member.Key, ":", member.Value)
	}
	r.put("}")
}

func (a *API) deleteWorkflow(c *call) error {
	if err := a.Store.Delete(c.Context(), c.workflow); err != nil {
		return err
	}
	c.begin(http.StatusNoContent)
	return nil
}

func (a *API) eraseOwner(c *call) error {
	q := c.query()
	owner := q.requiredName("owner")
	// Another filter would suggest that less is erased than is.
	if len(q.all("owner")) > 1 || q.Has("key") || q.Has("search") || q.Has("archived") || q.Has("q") {
		q.fail(refusal.Invalid("erasing takes one owner, and none of key, search, q and archived"))
	}
	if q.err != nil {
		return q.err
	}
	if err := a.Store.DeleteOwned(c.Context(), owner); err != nil {
		return err
	}
	c.begin(http.StatusNoContent)
	return nil
}

func (a *API) createToken(c *call) error {
	return a.sendToken(c, func(body ingest.Fields, expires time.Time) (string, error) {
		if body.Members().Get("act") == "true" {
			return "", refusal.Invalid("act is only for an owner's token")
		}
		workflow, err := a.Store.Workflow(c.Context(), c.workflow)
		if err != nil {
			return "", err
		}
		return a.Authority.Reader(auth.Workflow{ID: workflow.ID, MadeAt: workflow.MadeAt}, expires)
	})
}

func (a *API) createOwnerToken(c *call) error {
	return a.sendToken(c, func(body ingest.Fields, expires time.Time) (string, error) {
		owner, err := body.Owner()
		if err != nil {
			return "", err
		}
		switch body.Members().Get("act") {
		case "true":
			return a.Authority.Actor(owner, expires)
		case "false", rawjson.Null:
			return a.Authority.Owner(owner, expires)
		}
		return "", refusal.Invalid("act must be true or false")
	})
}

func (a *API) sendToken(c *call, sign func(body ingest.Fields, expires time.Time) (string, error)) error {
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
	// A JWT counts whole seconds. Rounding up gives the token at least its time.
	expires := time.Now().Add(time.Duration(seconds+1) * time.Second).Truncate(time.Second)
	token, err := sign(body, expires)
	if err != nil {
		return err
	}
	return c.send(http.StatusCreated, rawjson.Object{}.With("token", rawjson.Quote(token)).With("expires_at", lists.Timestamp(expires)))
}
