package aisdk

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// Usage implements format.Stateless. The stream has none but what a route puts into the message's metadata: totalUsage
// for the run, and usage, or bare counts, for a step or, in the event finish, for the run.
func (Format) Usage(after format.Conversation, events []gjson.Result) (reported format.Reported) {
	for _, event := range events {
		metadata := event.Get("messageMetadata")
		if !metadata.IsObject() {
			continue
		}
		for _, path := range []string{"totalUsage", "usage", "@this"} {
			counts := metadata.Get(path) // a model that is named in here is kept from readers
			usage, ok := format.UsageOf(cmp.Or(modelIn(counts), modelIn(metadata)), counts)
			if ok && (path == "totalUsage" || event.Get("type").Str == "finish") {
				reported = format.Reported{Usage: []format.Usage{usage}, IsTotal: true}
			} else if ok && !reported.IsTotal {
				reported.Usage = append(reported.Usage, usage)
			}
			if ok {
				break
			}
		}
	}
	if len(reported.Usage) > 0 && len(after.Messages) > 0 { // a route mostly names its model in the event start
		model := modelIn(gjson.Get(after.Messages[len(after.Messages)-1], "metadata"))
		for i := range reported.Usage {
			reported.Usage[i].Model = cmp.Or(reported.Usage[i].Model, model)
		}
	}
	return reported
}

func modelIn(metadata gjson.Result) string {
	return cmp.Or(metadata.Get("model").Str, metadata.Get("modelId").Str)
}
