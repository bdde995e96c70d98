package turn

import (
	"cmp"
	"context"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// relayed is the request that carries a stateless agent's events.
type relayed struct {
	settings
	Run string `json:"run"`
	// Events follow the run's First ones. A run that fails may leave them out, and then keeps what its drafts show.
	First  int         `json:"first"`
	Events format.JSON `json:"events"`
	// End says that no more will come, and why.
	End   string `json:"end"`
	Error string `json:"error"`

	showsExceptions bool
}

// StreamClosed is the end that leaves it to the events how the run came out. The others are states of a run.
const StreamClosed = "closed"

// What becomes of the calls that a run leaves open.
var cutOff = map[store.RunState]format.Status{store.Stopped: format.Cancelled, store.Failed: format.Failure, store.Lost: format.Unknown}

// Saved is how a run stands after its events.
type Saved struct {
	// Saved counts all its events that are stored, and Memo is where drafts begin after those.
	Saved int            `json:"saved"`
	Memo  string         `json:"memo"`
	State store.RunState `json:"state"`
	Error format.JSON    `json:"error"`
}

func (s *Service) protocol(name string) (format.Stateless, error) {
	if known := s.Stateless[name]; known != nil {
		return known, nil
	}
	return nil, unknownFormat(s.Stateless)
}

func eventsIn(list format.JSON) (events []gjson.Result) {
	if rawjson.IsList(string(list)) {
		for _, item := range rawjson.Items(string(list)) {
			events = append(events, gjson.Parse(item))
		}
	}
	return events
}

// Save stores a run's events as far as its last whole step, or all of them if they end the run.
func (s *Service) Save(ctx context.Context, workflow int64, body string) (Saved, error) {
	var request relayed
	if err := decode(body, &request); err != nil {
		return Saved{}, err
	}
	return s.saveInBatch(ctx, workflow, request)
}

func (s *Service) saveInBatch(ctx context.Context, workflow int64, request relayed) (Saved, error) {
	return store.InBatch(ctx, s.Store, workflow, func(ctx context.Context) (Saved, error) { return s.saveRelayed(ctx, workflow, request) })
}

func (s *Service) saveRelayed(ctx context.Context, workflow int64, request relayed) (saved Saved, err error) {
	protocol, err := s.protocol(request.Format)
	if err = cmp.Or(err, checkName("run", request.Run)); err != nil {
		return saved, err
	} else if request.End != "" && request.End != StreamClosed && cutOff[store.RunState(request.End)] == "" {
		return saved, refusal.Invalid(`end must be "closed", "stopped", "failed" or "lost"`)
	}
	n, err := s.openNotes(ctx, workflow, nil)
	if err != nil {
		return saved, err
	}
	n.run = request.Run
	c := conversations{n, request.settings, protocol}
	if err := c.checkFormat(ctx); err != nil {
		return saved, err
	}
	saved, ending, err := c.save(ctx, request)
	if err != nil || ending.State == "" {
		return saved, err
	}
	ending.ThreadTS = n.latest.ThreadTS
	run, err := s.Store.EndRun(ctx, workflow, ending)
	saved.State, saved.Error = run.State, format.JSON(run.Error)
	return saved, err
}

// save also returns the run's ending, which has no state while the run goes on.
func (c conversations) save(ctx context.Context, request relayed) (saved Saved, ending store.Run, err error) {
	own, base := c.latest.kept(), c.latest
	if own.Run != request.Run || own.IsRecovered {
		return saved, ending, refusal.Conflict("run_ended", "run is not the one that last wrote to this workflow")
	} else if own.Ends { // an earlier try has stored the events, and they tell again how the run ended
		if base, err = c.positionAt(ctx, c.chat.ID, c.latest.ParentTS); err != nil {
			return saved, ending, err
		}
	}
	saved = Saved{Saved: base.kept().Saved, Memo: string(base.kept().Memo), State: store.Running}
	if request.First < 0 || request.First > saved.Saved {
		return saved, ending, refusal.Invalid("first must be from 0 to the %d events that are saved", saved.Saved)
	}
	events := eventsIn(request.Events)
	events = events[min(saved.Saved-request.First, len(events)):]
	if request.End == "" {
		if events = events[:c.protocol.Draft(base.kept().Memo, events, false).Settled]; len(events) == 0 {
			return saved, ending, nil
		}
	}
	before, err := c.versionAt(ctx, base)
	if err != nil {
		return saved, ending, err
	}
	next, outcome := c.protocol.Apply(before.Conversation, events, request.End == StreamClosed)
	if !rawjson.IsList(string(request.Events)) && cutOff[store.RunState(request.End)] != "" {
		if next, err = c.recovered(ctx, before, request.Run); err != nil {
			return saved, ending, err
		}
	}
	if !own.Ends {
		if err := c.addReported(ctx, c.protocol.Usage(next, events), saved.Saved); err != nil {
			return saved, ending, err
		}
	}
	ending = request.endingOf(outcome)
	if status := cutOff[ending.State]; status != "" {
		next = c.protocol.Close(next, status)
	}
	saved.Saved, saved.Memo = saved.Saved+len(events), string(next.Memo)
	if !own.Ends && (ending.State == "" || before.differsFrom(next)) {
		_, err = c.store(ctx, before, change{Conversation: next, note: note{kept: kept{Run: request.Run, Saved: saved.Saved, Ends: ending.State != ""}}})
	}
	return saved, ending, err
}

// endingOf prefers what the events say to what their adapter does, unless a reader has stopped the run: an agent may
// take that for an error.
func (r relayed) endingOf(outcome format.Outcome) store.Run {
	ending := store.NewEnding(r.Run, store.RunState(outcome.Verdict))
	if outcome.Verdict == format.GoesOn || r.End == string(store.Stopped) {
		ending.State, outcome = store.RunState(r.End), format.Outcome{Error: r.Error}
	} else if outcome.Exception != "" && r.showsExceptions {
		outcome.Error = outcome.Exception
	} else if outcome.Exception != "" && r.End == string(store.Failed) {
		outcome.Error = r.Error
	}
	ending.Error, ending.Interrupts = ingest.ErrorText(outcome.Error), format.Encode(append([]format.Interrupt{}, outcome.Interrupts...))
	if len(outcome.Interrupts) > maxInterrupts || len(ending.Interrupts) > ingest.MaxRunBody {
		ending = store.NewEnding(r.Run, store.Failed)
		ending.Error = ingest.ErrorText("The agent asks for more decisions at once, or for larger ones, than a chat can show.")
	}
	return ending
}

// draftsOfEvents is Changes for a stateless agent.
func draftsOfEvents(protocol format.Stateless, request draftRequest) (changes []format.Change, reply ingest.Translated) {
	var events []gjson.Result
	for _, update := range request.Updates {
		events = append(events, eventsIn(update.Events)...)
	}
	drafted := protocol.Draft(format.JSON(request.Memo), events, request.Reasoning)
	prefix := draftPrefix(request.Run)
	for i := range drafted.Changes {
		drafted.Changes[i].Draft = prefix + drafted.Changes[i].Draft
	}
	return drafted.Changes, ingest.Translated{Memo: string(drafted.Memo), Save: drafted.Settled > 0}
}
