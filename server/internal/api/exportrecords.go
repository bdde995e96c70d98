package api

import (
	"net/http"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/lists"
	"github.com/chatfold/chatfold/server/internal/store"
)

// records writes a workflow's records as ingest.Fields.Records reads them.
func (e export) records(r store.Records) {
	// A line must fit a body, however long its comments are.
	for rest := r.Feedback; len(rest) > 0; {
		count := len(rest)
		for count > 1 && store.FeedbackSize(rest[:count]) > e.Limits.Body/2 {
			count /= 2
		}
		e.lines.field("feedback", lists.FeedbackList(rest[:count]))
		rest = rest[count:]
	}
	var past []string
	size := 0
	for i, run := range r.PastRuns {
		past = append(past, runNames(run).String())
		size += len(past[len(past)-1])
		if len(past) == ingest.MaxPastRuns || size > e.Limits.Body/2 || i == len(r.PastRuns)-1 {
			e.lines.field("past_runs", rawjson.List(past))
			past, size = nil, 0
		}
	}
	if run := r.LatestRun; run.ID != "" {
		latest := runNames(run).With("error", run.Error).With("interrupts", run.Interrupts)
		if r.Drafts != "" {
			latest = latest.With("drafts", r.Drafts)
		}
		e.lines.field("latest_run", latest.String())
	}
}

func runNames(run store.Run) rawjson.Object {
	return rawjson.Object{}.With("id", rawjson.Quote(run.ID)).With("state", rawjson.Quote(string(run.State))).
		With("thread_ts", rawjson.QuoteOrNull(run.ThreadTS))
}

func (a *API) addRecords(c *call) error {
	body, err := a.fields(c)
	if err != nil {
		return err
	}
	records, err := body.Records()
	if err != nil {
		return err
	}
	if err := a.Store.AddRecords(c.Context(), c.workflow, records); err != nil {
		return err
	}
	return c.send(http.StatusOK, rawjson.Object{})
}
