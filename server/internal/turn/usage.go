package turn

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// AddUsage keeps what an adapter tells of some calls of models. What it cannot read it passes over, since a count must
// never fail a run.
func (s *Service) AddUsage(ctx context.Context, workflow int64, formatName, calls string, at time.Time) error {
	var rows []store.Usage
	for _, call := range gjson.Parse(calls).Array() {
		usage := format.Usage{Model: call.Get("model").Str, Input: call.Get("input_tokens").Int(), Output: call.Get("output_tokens").Int()}
		if known := s.Formats[formatName]; known != nil {
			usage.Model = known.Model(usage.Model)
		}
		if id := call.Get("call").Str; id != "" {
			rows = append(rows, usageRow(digestOf(id), usage, at))
		}
	}
	return s.Store.AddUsage(ctx, workflow, rows, "")
}

// addReported keeps a row for each model in a run's events, of which so many were saved before.
func (c conversations) addReported(ctx context.Context, reported format.Reported, saved int) error {
	var rows []store.Usage
	ofRun, byModel, replaced := digestOf(c.run), map[string]int{}, ""
	for _, usage := range reported.Usage {
		row := usageRow(fmt.Sprintf("%s.%d.%d", ofRun, saved, len(rows)), usage, time.Now())
		if at, isKnown := byModel[row.Model]; isKnown {
			rows[at].Input, rows[at].Output = tokens(rows[at].Input+row.Input), tokens(rows[at].Output+row.Output)
		} else {
			byModel[row.Model], rows = len(rows), append(rows, row)
		}
	}
	if reported.IsTotal && saved > 0 {
		replaced = ofRun
	}
	return c.Store.AddUsage(ctx, c.chat.ID, rows, replaced)
}

func usageRow(call string, usage format.Usage, at time.Time) store.Usage {
	model := strings.ReplaceAll(usage.Model[:min(len(usage.Model), ingest.MaxName)], "\x00", "")
	return store.Usage{Call: call, At: at, Spent: store.Spent{
		Model: strings.ToValidUTF8(model, ""), Input: tokens(usage.Input), Output: tokens(usage.Output),
	}}
}

func tokens(count int64) int64 { return max(0, min(count, store.MaxTokens)) }

// timeOf is now for a time that is malformed, or still to come.
func timeOf(text string) time.Time {
	if at, err := time.Parse(time.RFC3339, text); err == nil && at.Before(time.Now()) {
		return at
	}
	return time.Now()
}
