package api

import (
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
)

// headerFilter reads the parameters that narrow a list of checkpoints.
func (q *query) headerFilter() store.HeaderFilter {
	filter := store.HeaderFilter{Before: q.name("before")}
	if q.Has("checkpoint_ns") {
		filter.Namespace = new(q.name("checkpoint_ns"))
	}
	if q.Has("metadata") {
		filter.Metadata = q.metadataFilter()
	}
	return filter
}

// metadataFilter passes metadata that has each key of the parameter with an equal value. An absent key is null.
func (q *query) metadataFilter() func(string) bool {
	const maxDepth, maxKeys = 64, 100
	text, err := rawjson.Clean(q.last("metadata"), maxDepth)
	wanted := rawjson.Members(text)
	if err != nil || !rawjson.IsObject(text) || len(wanted) > maxKeys {
		q.fail(refusal.Invalid("metadata must be a JSON object of up to %d keys and %d levels", maxKeys, maxDepth))
	}
	for i := range wanted {
		wanted[i].Value = rawjson.Canonical(wanted[i].Value)
	}
	return func(metadata string) bool {
		members := rawjson.Members(metadata)
		for _, want := range wanted {
			if rawjson.Canonical(members.Get(want.Name)) != want.Value {
				return false
			}
		}
		return true
	}
}
