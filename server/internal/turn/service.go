// Package turn is what happens between a user's action and the end of the agent's run. It checks an action, takes
// the lease and gives the agent's adapter a plan. Of what the adapter then tells, it makes drafts and entries.
//
// It knows no framework, and keeps nothing between requests: any node may get a run's next one.
package turn

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/runs"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/turn/format"
	"github.com/chatfold/chatfold/server/internal/turn/transcript"
)

// Service is the routes of a turn. Goroutines may share it.
type Service struct {
	Store  *store.Store
	Texts  *text.Service
	Chats  *chats.Service
	Writer *ingest.Writer
	Runs   *runs.Service
	// Formats are those of agents that keep a state, and Stateless those whose conversation the server keeps.
	Formats   map[string]format.Format
	Stateless map[string]format.Stateless

	lastGraph atomic.Pointer[readGraph]
}

// readGraph is a graph with the settings that it was read from. Every write of a run repeats those.
type readGraph struct {
	format      string
	description format.JSON
	guardrails  map[string]bool
	graph       *format.Graph
}

// settings are in each request of an adapter's.
type settings struct {
	Format    string `json:"format"`
	Reasoning bool   `json:"reasoning"`
	// NoChat says that only the state is kept, and that no message is sent.
	NoChat bool `json:"no_chat"`
	// Maps says that the application changes entries before they are stored.
	Maps       bool            `json:"maps"`
	Guardrails map[string]bool `json:"guardrails"`
	Graph      format.JSON     `json:"graph"`
	// Given answers what earlier tries of this request were asked.
	Given struct {
		Entries  map[string]format.JSON `json:"entries"`
		Messages map[string]format.JSON `json:"messages"`
		Tasks    []transcript.Task      `json:"tasks"`
	} `json:"given"`
}

// Ask is what the server needs of an adapter before it can do a request, which is then sent again with the answer. It
// is an error so that whatever finds the need can end the request.
type Ask struct {
	// Entries are to be mapped.
	Entries []transcript.Unmapped `json:"entries,omitempty"`
	// Message is the id of one to be looked up in the state.
	Message string `json:"message,omitempty"`
	// Tasks asks for the work that is stored past the state: pending writes, and subgraphs' checkpoints.
	Tasks bool `json:"tasks,omitempty"`
	// State is the checkpoint that those two are about, in this workflow.
	State    string `json:"state,omitempty"`
	Workflow int64  `json:"workflow,omitempty"`
}

func (*Ask) Error() string { return "the adapter must be asked" }

func (s *Service) format(name string) (format.Format, error) {
	if known := s.Formats[name]; known != nil {
		return known, nil
	} else if s.Stateless[name] != nil {
		return nil, refusal.Invalid("the format %s has no state to write: its events go to turns/events", name)
	}
	return nil, unknownFormat(s.Formats, slices.Collect(maps.Keys(s.Stateless))...)
}

func unknownFormat[F any](known map[string]F, others ...string) error {
	names := slices.AppendSeq(others, maps.Keys(known))
	slices.Sort(names)
	return refusal.Invalid("format must be one of: %s", strings.Join(names, ", "))
}

// read decodes a request, which must be valid JSON and embed its settings.
func (s *Service) read(body string, request any, own *settings) (options transcript.Options, err error) {
	if err := decode(body, request); err != nil {
		return options, err
	}
	return s.optionsOf(own)
}

func (s *Service) optionsOf(own *settings) (options transcript.Options, err error) {
	if options.Format, err = s.format(own.Format); err != nil {
		return options, err
	}
	options.Graph, options.Reasoning = s.graphOf(options.Format, own), own.Reasoning
	if own.Maps {
		options.Mapped = map[string]format.JSON{}
		maps.Copy(options.Mapped, own.Given.Entries)
	}
	return options, nil
}

func (s *Service) graphOf(f format.Format, own *settings) *format.Graph {
	last := s.lastGraph.Load()
	if last != nil && last.format == own.Format && last.description == own.Graph && maps.Equal(last.guardrails, own.Guardrails) {
		return last.graph
	}
	graph := f.Graph(string(own.Graph), own.Guardrails)
	if own.Graph != "" {
		s.lastGraph.Store(&readGraph{own.Format, own.Graph, own.Guardrails, graph})
	}
	return graph
}

// decode names the field that is wrong, and not its value.
func decode(body string, request any) error {
	err := json.Unmarshal([]byte(body), request)
	if wrong, ok := err.(*json.UnmarshalTypeError); ok { //nolint:errorlint // the decoder does not wrap it
		return refusal.Invalid("%s has the wrong type", cmp.Or(wrong.Field, "a field"))
	} else if err != nil {
		return refusal.Invalid("a field has the wrong type")
	}
	return nil
}

func checkName(field, name string) error {
	if name == "" {
		return refusal.Invalid("%s is missing or empty", field)
	}
	return ingest.CheckName(field, name, ingest.MaxName)
}

func now() string { return time.Now().UTC().Format("2006-01-02T15:04:05.000Z") }
