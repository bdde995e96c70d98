package agui

import (
	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// Usage implements format.Stateless. The event that ends a run has all of its usage, its subagents' included.
func (Format) Usage(_ format.Conversation, events []gjson.Result) (reported format.Reported) {
	for _, event := range events {
		if kind := event.Get("type").Str; kind != "RUN_FINISHED" && kind != "RUN_ERROR" {
			continue
		}
		for _, counts := range event.Get("usage").Array() {
			if usage, ok := format.UsageOf(counts.Get("model").Str, counts); ok {
				reported.Usage = append(reported.Usage, usage)
			}
		}
	}
	return reported
}
