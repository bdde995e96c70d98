package api

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"net/http"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/lists"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
)

func (a *API) listFeedback(c *call) error {
	q := c.query()
	filter, page := q.feedbackFilter(), q.page()
	if q.err != nil {
		return q.err
	}
	found, err := a.Store.Feedback(c.Context(), filter, withOneMore(page))
	if err == nil {
		err = c.share.Take(store.FeedbackSize(found))
	}
	if err != nil {
		return err
	}
	if len(found) > page.Limit {
		found = found[:page.Limit]
		place, _ := json.Marshal(found[page.Limit-1].FeedbackPlace)
		c.linkToNext(q, base64.RawURLEncoding.EncodeToString(place))
	}
	c.begin(http.StatusOK)
	c.put("[")
	for i, f := range found {
		c.comma(i)
		c.putObject(append(rawjson.Object{}.With("workflow", number(f.Workflow)), lists.FeedbackFields(f)...))
	}
	c.put("]")
	return nil
}

func (q *query) feedbackFilter() (filter store.FeedbackFilter) {
	filter.Since = q.time("since")
	if q.Has("owner") {
		filter.Owner = new(q.name("owner"))
	}
	if cursor := q.last("cursor"); cursor != "" {
		filter.After = new(store.FeedbackPlace)
		place, err := base64.RawURLEncoding.DecodeString(cursor)
		if err != nil || json.Unmarshal(place, filter.After) != nil ||
			ingest.CheckName("", filter.After.ThreadTS+filter.After.MessageID, math.MaxInt) != nil {
			q.fail(refusal.Invalid("cursor must be the X-Next-Cursor of an earlier page"))
		}
	}
	return filter
}

// time returns the zero time for an absent parameter.
func (q *query) time(name string) time.Time {
	given, err := time.Parse(time.RFC3339, q.last(name))
	if err != nil && q.last(name) != "" {
		q.fail(refusal.Invalid("%s must be a time such as 2026-01-31T12:00:00Z", name))
	}
	return given
}

// withFeedback adds a workflow's feedback to its fields, if it has ever had any.
func (a *API) withFeedback(c *call, row store.Row, fields rawjson.Object) (rawjson.Object, error) {
	if row.FeedbackStamp == 0 {
		return fields, nil
	}
	all, err := a.Store.Unlocked(row.ID).Feedback(c.Context())
	if err != nil {
		return nil, err
	}
	return fields.With("feedback", lists.FeedbackList(all)), c.share.Take(store.FeedbackSize(all))
}
