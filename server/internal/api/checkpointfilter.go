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
		members := rawjson.MembersWhere(metadata, wanted.Has)
		for _, want := range wanted {
			// No spelling makes a value that much longer, and a canonical form costs many times its text.
			value := members.Get(want.Name)
			if len(value) > 64<<10+8*len(want.Value) || rawjson.Canonical(value) != want.Value {
				return false
			}
		}
		return true
	}
}
