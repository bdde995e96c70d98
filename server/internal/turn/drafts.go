package turn

import (
	"cmp"
	"slices"

	"github.com/segmentio/encoding/json"
	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/drafts"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// draftUpdate is what an adapter tells of one draft.
type draftUpdate struct {
	Draft string `json:"draft"`
	// Events are the model's, as the provider sent them. End says that no more will come.
	Events  format.JSON     `json:"events"`
	End     bool            `json:"end"`
	Running *format.Running `json:"running"`
	Drop    bool            `json:"drop"`
}

// draftRequest is an adapter's item of a request for drafts.
type draftRequest struct {
	Run, Format, Memo string
	Reasoning         bool
	Updates           []draftUpdate
}

var errOtherMemo = refusal.Invalid("memo is not one that the server gave")

// Changes turns such an item into a list of changes. The reply's memo is what the next events need to know of these.
// The adapter sends it back with them, and so no node keeps it.
func (s *Service) Changes(item ingest.Updates) (changes string, reply ingest.Translated, err error) {
	request := draftRequest{Run: item.Run, Format: item.Format, Memo: item.Memo, Reasoning: item.Reasoning}
	if err := decode(item.List, &request.Updates); err != nil {
		return "", reply, err
	}
	return s.changesOf(request)
}

func (s *Service) changesOf(request draftRequest) (changes string, reply ingest.Translated, err error) {
	var all []format.Change
	if protocol := s.Stateless[request.Format]; protocol == nil {
		all, reply.Memo, err = s.draftsOfModels(request)
		if err != nil {
			return "", reply, err
		}
	} else if !json.Valid([]byte(cmp.Or(request.Memo, "{}"))) {
		return "", reply, errOtherMemo
	} else {
		all, reply = draftsOfEvents(protocol, request)
	}
	all = slices.DeleteFunc(all, func(change format.Change) bool { return change.Part != nil && *change.Part > drafts.MaxPartIndex })
	changes = encodeQuickly(append([]format.Change{}, all...))
	if err := drafts.Check(changes); err != nil {
		return "", reply, refusal.Invalid("updates give %v", err)
	}
	return changes, reply, nil
}

func (s *Service) draftsOfModels(request draftRequest) (changes []format.Change, memo string, err error) {
	translator, err := s.format(request.Format)
	if err != nil {
		return nil, "", err
	}
	var streams map[string]*format.Stream
	if json.Unmarshal([]byte(cmp.Or(request.Memo, "{}")), &streams) != nil || streams == nil {
		return nil, "", errOtherMemo
	}
	changes = changesOf(translator, request.Reasoning, streams, request.Updates)
	return changes, encodeQuickly(streams), nil
}

// encodeQuickly is format.Encode for what is written with every token, and whose very bytes do not matter.
func encodeQuickly(value any) string {
	text, err := json.Append(make([]byte, 0, 128), value, 0)
	if err != nil {
		return rawjson.Null
	}
	return string(text)
}

func changesOf(translator format.Format, showsReasoning bool, streams map[string]*format.Stream, updates []draftUpdate) (changes []format.Change) {
	for _, update := range updates {
		stream := streams[update.Draft]
		delete(streams, update.Draft)
		if update.Drop || update.Running != nil {
			changes = append(changes, format.Change{Draft: update.Draft, Running: update.Running, Drop: update.Drop})
			continue
		}
		stream = cmp.Or(stream, new(format.Stream))
		stream.Begin(update.Draft, showsReasoning)
		for _, event := range gjson.Parse(string(update.Events)).Array() {
			translator.Stream(stream, event)
		}
		if update.End {
			stream.End()
		} else {
			streams[update.Draft] = stream
		}
		changes = append(changes, stream.Changes()...)
	}
	return changes
}
