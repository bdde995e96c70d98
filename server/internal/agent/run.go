package agent

import (
	"context"
	"errors"
	"net/http"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/turn"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// heartbeat is how often a run without tokens renews its lease, and so how soon it learns of a Stop.
const heartbeat = 250 * time.Millisecond

var (
	errStopped = refusal.Conflict("run_stopped", "It was stopped before the agent answered.")
	errEnded   = refusal.Conflict("run_ended", "The chat was changed before the agent answered.")
)

// run is one call of the agent. One goroutine reads its events, and another passes them on.
type run struct {
	*Adapter
	turn.Begun
	// ctx is the call's. The first cause that aborts it says how the run ends.
	ctx      context.Context
	abort    context.CancelCauseFunc
	response *http.Response
	share    *budget.Share
	released sync.Once

	arrivals sync.Mutex
	arrived  []string

	// unsaved are the events after the first saved ones, and savedMemo is where their drafts begin.
	unsaved   []string
	saved     int
	savedMemo string
	// drafted of those are in the drafts, which stand at memo and version. With beginsAnew they are to be replaced.
	drafted    int
	memo       string
	version    int64
	beginsAnew bool
	shouldSave bool
}

func (a *Adapter) newRun(begun turn.Begun) *run {
	r := &run{Adapter: a, Begun: begun, share: a.Budget.Share(), savedMemo: begun.Plan.Memo, memo: begun.Plan.Memo}
	r.ctx, r.abort = context.WithCancelCause(a.life)
	return r
}

// hangUp lets the owner begin another run. It comes before the run's end is stored, since readers act on that at once.
func (r *run) hangUp() {
	r.abort(errEnded)
	if r.response != nil {
		_ = r.response.Body.Close()
	}
	r.released.Do(func() { r.release(r.Owner) })
}

func (r *run) close() {
	r.share.Release()
	r.running.Done()
}

// survive does for a run what net/http does for a request: a panic ends that alone. Its lease then runs out.
func (r *run) survive() {
	if recover() != nil {
		r.Log.Error("a run panicked", "workflow", r.Workflow, "stack", string(debug.Stack()))
		r.hangUp()
	}
}

func (r *run) relay() {
	defer r.close()
	defer r.survive()
	hasEvents, isOver := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(isOver)
		r.read(func(event string) {
			r.arrivals.Lock()
			r.arrived = append(r.arrived, event)
			r.arrivals.Unlock()
			select {
			case hasEvents <- struct{}{}:
			default:
			}
		})
	}()
	heartbeats := time.NewTimer(heartbeat)
	for {
		select {
		case <-isOver:
			r.takeArrived()
			cause := context.Cause(r.ctx)
			r.hangUp()
			r.finish(cause)
			return
		case <-hasEvents:
		case <-heartbeats.C:
		}
		r.takeArrived()
		if r.sendDrafts(); r.shouldSave && r.save() {
			r.sendDrafts()
		}
		heartbeats.Reset(heartbeat)
	}
}

func (r *run) takeArrived() {
	r.arrivals.Lock()
	defer r.arrivals.Unlock()
	r.unsaved, r.arrived = append(r.unsaved, r.arrived...), nil
}

func (r *run) renew() { r.append(store.DraftChanges{From: r.version, To: r.version, Changes: "[]"}) }

// append reports whether the drafts are then at the version of the changes.
func (r *run) append(changes store.DraftChanges) bool {
	changes.Workflow, changes.Run = r.Workflow, r.Run
	outcomes, err := r.Turns.Runs.Append(context.WithoutCancel(r.ctx), []store.DraftChanges{changes})
	switch {
	case err != nil:
		time.Sleep(heartbeat) // the database is away, and the agent goes on
	case outcomes[0].Ended:
		r.abort(errEnded)
	case outcomes[0].Stop:
		r.abort(errStopped)
	}
	return err == nil && outcomes[0].Version == changes.To
}

func (r *run) sendDrafts() {
	changes := store.DraftChanges{From: r.version, To: r.version + 1}
	if r.beginsAnew {
		changes.From, r.drafted, r.memo = 0, 0, r.savedMemo
	} else if r.drafted == len(r.unsaved) {
		r.renew()
		return
	}
	events := slices.Clone(r.unsaved[r.drafted:])
	for i, event := range events {
		if len(event) > format.MaxDraftedEvent {
			events[i] = rawjson.Null
		}
	}
	drafts, reply, err := r.Turns.DraftEvents(r.dialect(), r.Run, r.memo, events)
	if err != nil {
		r.abort(err)
		return
	}
	r.drafted, r.memo, r.shouldSave = len(r.unsaved), reply.Memo, r.shouldSave || reply.Save
	// Events that show nothing, such as a run's start, must not take the first token's place in a commit.
	if changes.Changes = drafts; drafts != "[]" || r.beginsAnew {
		r.version, r.beginsAnew = changes.To, !r.append(changes)
	}
}

func (r *run) store(request turn.Relayed) (turn.Saved, error) {
	request.Dialect, request.Run, request.First, request.ShowsExceptions = r.dialect(), r.Run, r.saved, r.AgentErrors
	return r.Turns.SaveEvents(context.WithoutCancel(r.ctx), r.Workflow, request)
}

// save reports whether some events are stored now, so that their drafts can go.
func (r *run) save() bool {
	saved, err := r.store(turn.Relayed{Events: format.JSON(rawjson.List(r.unsaved))})
	if r.shouldSave = mayPass(err); r.shouldSave {
		return false
	} else if err != nil {
		r.abort(err)
		return false
	} else if saved.State != store.Running {
		r.abort(errEnded)
		return false
	} else if saved.Saved == r.saved { // drafts that began anew would ask for this again
		return false
	}
	r.unsaved = slices.Delete(r.unsaved, 0, saved.Saved-r.saved)
	r.saved, r.savedMemo, r.beginsAnew = saved.Saved, saved.Memo, true
	return true
}

// mayPass reports whether the same request is worth another try.
func mayPass(err error) bool {
	refused := new(refusal.Error)
	return errors.Is(err, store.ErrUnavailable) || errors.As(err, &refused) && refused.Status == http.StatusServiceUnavailable
}

// finish ends the run. A stream that ended by itself has no cause.
func (r *run) finish(cause error) {
	request := turn.Relayed{Events: format.JSON(rawjson.List(r.unsaved)), End: turn.StreamClosed}
	var failed failure
	switch {
	case errors.Is(cause, errEnded):
		return
	case errors.Is(cause, errStopped):
		request.End = string(store.Stopped)
	case errors.Is(cause, errDraining):
		request.End = string(store.Lost)
	case errors.As(cause, &failed):
		request.End, request.Error = string(store.Failed), string(failed)
	case cause != nil:
		r.giveUp(cause)
		return
	}
	if err := r.storeEnd(request); err != nil && !mayPass(err) {
		r.giveUp(err)
	}
}

// giveUp fails a run whose events cannot be stored. It keeps what the drafts show.
func (r *run) giveUp(cause error) {
	request, refused := turn.Relayed{End: string(store.Failed), Error: "The agent's answer could not be stored."}, new(refusal.Error)
	if errors.As(cause, &refused) && refused.Code == "run_ended" || errors.Is(cause, store.ErrNotFound) {
		return
	} else if refused.Message != "" {
		request.Error = "The agent's answer could not be stored: " + refused.Message + "."
	}
	r.Log.Error("a run's events could not be stored", "workflow", r.Workflow, "error", cause)
	if r.storeEnd(request) != nil { // not even its drafts fit
		ending := store.NewEnding(r.Run, store.Failed)
		ending.Error = rawjson.Quote(request.Error)
		_, _ = r.Turns.Store.EndRun(context.WithoutCancel(r.ctx), r.Workflow, ending) // or else its lease runs out
	}
}

// storeEnd waits out a database that is away, for as long as the node lives.
func (r *run) storeEnd(request turn.Relayed) error {
	for deadline := time.Now().Add(r.AgentSilence); ; time.Sleep(heartbeat) {
		if _, err := r.store(request); !mayPass(err) || r.life.Err() != nil || time.Now().After(deadline) {
			return err
		}
		r.renew()
	}
}
