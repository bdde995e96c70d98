package turn

import (
	"context"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// These are the requests of a stateless agent's adapter, for one that is in the server's own process.

// Dialect is what each of them names.
type Dialect struct {
	Format    string
	Reasoning bool
}

func (d Dialect) settings() settings { return settings{Format: d.Format, Reasoning: d.Reasoning} }

// Direct is an action, which must be valid JSON. It may name any chat of the Owner's or, without one, any at all.
type Direct struct {
	Dialect
	Owner, Action, Holder string
	NoSharing             bool
}

// BeginDirect is Begin for an agent that may refuse the action. Accept gets the plan while the lease is held and nothing
// is written. If it returns an error, so does BeginDirect, and the chat stays as it was.
func (s *Service) BeginDirect(ctx context.Context, d Direct, accept func(Begun) error) (Begun, error) {
	request := beginning{settings: d.settings(), Owner: d.Owner, Action: format.JSON(d.Action), Holder: d.Holder, isDirect: true, noSharing: d.NoSharing}
	return s.beginIf(ctx, request, accept)
}

func (s *Service) findDirect(ctx context.Context, owner string, a action) (Begun, error) {
	if a.kind == create && owner != "" {
		return s.findOwned(ctx, beginning{Owner: owner}, a)
	} else if a.kind == create {
		key := digestOf(format.Encode([]string{owner, a.id}))
		id, _, err := s.Store.Create(ctx, store.NewWorkflow{Description: store.Description{Key: &key}})
		return Begun{Workflow: id, Key: key}, err
	}
	key, has, err := s.Store.KeyAndOwner(ctx, a.workflow)
	if err == nil && owner != "" && has != owner {
		err = store.ErrNotFound
	} else if key == "" {
		// An agent may keep a memory under its thread's name, and the id itself may be another chat's key.
		key = digestOf("chatfold workflow " + format.Encode(a.workflow))
	}
	return Begun{Workflow: a.workflow, Key: key, Owner: has}, forUser(err)
}

// DraftEvents is Changes for events.
func (s *Service) DraftEvents(d Dialect, run, memo string, events []string) (changes string, reply ingest.Translated, err error) {
	updates := []draftUpdate{{Events: format.JSON(rawjson.List(events))}}
	return s.changesOf(draftRequest{Run: run, Format: d.Format, Reasoning: d.Reasoning, Memo: memo, Updates: updates})
}

// Relayed is the request of Save.
type Relayed struct {
	Dialect
	Run        string
	First      int
	Events     format.JSON
	End, Error string
	// ShowsExceptions gives readers the words in which the agent reports a failure.
	ShowsExceptions bool
}

// SaveEvents is Save.
func (s *Service) SaveEvents(ctx context.Context, workflow int64, r Relayed) (Saved, error) {
	return s.saveInBatch(ctx, workflow, relayed{
		settings: r.settings(), Run: r.Run, First: r.First, Events: r.Events, End: r.End, Error: r.Error, showsExceptions: r.ShowsExceptions,
	})
}
