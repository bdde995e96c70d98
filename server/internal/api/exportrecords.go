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
	exportList(e, "feedback", r.Feedback, store.MaxFeedback, lists.FeedbackFields)
	exportList(e, "usage", r.Usage, store.MaxUsage, func(u store.Usage) rawjson.Object {
		return spentFields(u.Spent).With("call", rawjson.Quote(u.Call)).With("at", lists.Timestamp(u.At))
	})
	exportList(e, "past_runs", r.PastRuns, ingest.MaxPastRuns, runNames)
	if run := r.LatestRun; run.ID != "" {
		latest := runNames(run).With("error", run.Error).With("interrupts", run.Interrupts)
		if r.Drafts != "" {
			latest = latest.With("drafts", r.Drafts)
		}
		e.lines.field("latest_run", latest.String())
	}
}

// exportList writes as many lines as it takes for each to fit a request.
func exportList[Item any](e export, name string, all []Item, most int, fieldsOf func(Item) rawjson.Object) {
	var items []string
	size := 0
	for _, item := range all {
		text := fieldsOf(item).String()
		if len(items) == most || len(items) > 0 && size+len(text) > e.Limits.Body/2 {
			e.lines.field(name, rawjson.List(items))
			items, size = nil, 0
		}
		items, size = append(items, text), size+len(text)+len(",")
	}
	if len(items) > 0 {
		e.lines.field(name, rawjson.List(items))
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
