package live

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/visibility"
)

var errNotFound = closeWith(closeNotFound, "workflow not found")

// message is anything that a client sends.
type message struct {
	Type        string          `json:"type"`
	Token       string          `json:"token"`
	Cursor      json.RawMessage `json:"cursor"`
	Fold        string          `json:"fold"`
	FoldVersion json.RawMessage `json:"fold_version"`
	Channels    []string        `json:"channels"`
	Features    json.RawMessage `json:"features"`
	listFields
}

func (m message) isKnown() bool {
	return m.Type == "subscribe" || m.Type == "token" || m.Type == "fold" || m.Type == "show" || m.Type == "titles"
}

// serverFeatures is what the first update of a socket says that this server can do.
const serverFeatures = `["edits","runs","attempts","attachments","owners"]`

// asksForRuns passes over the features that this server does not know, whatever they look like.
func (m message) asksForRuns() bool {
	var named []any
	_ = json.Unmarshal(m.Features, &named)
	return slices.Contains(named, "runs")
}

// parseMessage checks nothing else of a message whose type is not known, as its fields may mean anything.
func parseMessage(text []byte) (m message, err error) {
	var wrongType *json.UnmarshalTypeError
	err = json.Unmarshal(text, &m) // which reads on past a field of the wrong type
	switch {
	case m.Type == "":
		return m, closeWith(closeBadMessage, "a message must be a JSON object with a type")
	case !m.isKnown():
		return m, nil
	case errors.As(err, &wrongType):
		return m, closeWith(closeBadMessage, "%s has the wrong type", wrongType.Field)
	}
	if m.Fold != "client" && m.Fold != "server" && (m.Fold != "" || m.Type == "fold") {
		return m, closeWith(closeBadMessage, `fold must be "client" or "server"`)
	}
	if len(m.Channels) > ingest.MaxChannels {
		return m, closeWith(closeBadMessage, "channels has more than the limit of %d items", ingest.MaxChannels)
	}
	for _, channel := range m.Channels {
		if channel == "" || ingest.CheckName("", channel, ingest.MaxName) != nil {
			return m, closeWith(closeBadMessage, "channels must hold names of 1 to %d characters", ingest.MaxName)
		}
	}
	return m, nil
}

// cursor returns the message's cursor. A malformed one counts as none.
func (m message) cursor() (cursor fold.Cursor) {
	if json.Unmarshal(m.Cursor, &cursor) != nil || cursor.BlobCount < 0 {
		return fold.Cursor{}
	}
	return cursor
}

// chooseFold lets a client fold if it asks to, unless its module is of another version.
func (s *socket) chooseFold(m message) {
	if version := string(m.FoldVersion); version != "" && version != "null" {
		s.otherVersion = version != strconv.Itoa(fold.Version)
	}
	s.clientFolds = m.Fold == "client" && !s.otherVersion
}

// authorize checks that a token may open these channels of a workflow. Each round checks the rest.
func (h *Hub) authorize(token string, workflow int64, channels []string) (auth.Grant, error) {
	grant, err := h.Authority.Check(token)
	if err != nil {
		return grant, closeWith(closeBadToken, "%v", err)
	} else if !grant.MayOpen(workflow) {
		return grant, errNotFound
	}
	if slices.Contains(channels, fold.ChatChannel) {
		return grant, closeWith(closeBadMessage, "channels may not hold %s, which comes as items", fold.ChatChannel)
	}
	return grant, nil
}

func (h *Hub) viewer(grant auth.Grant) visibility.Viewer {
	return visibility.Viewer{Service: grant.Service, ServerChannels: h.ReaderChannels}
}
