package live

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/runs"
	"github.com/chatfold/chatfold/server/internal/store"
)

// socket is a subscriber of one workflow. It has two positions, each with a flag of its own: one in the
// history, and, if it asked for runs, one in the drafts. So a token never makes it look at the history.
type socket struct {
	*connection
	workflow int64
	head     atomic.Pointer[store.Head] // the last that was delivered; nil has the next poll wake it
	grant    atomic.Pointer[auth.Grant]

	// Set before the first wake.
	life     context.Context // ends when the client has left, and with it a fold that only this socket waits for
	end      context.CancelFunc
	topic    *topic
	channels []string
	share    *auth.ShareToken // if it reads a share, and then has no grant

	// The writer's alone.
	has delivered

	// Under the connection's mutex.
	run          *runs.Subscription // nil unless it asked for runs
	needs        int64              // the tick that the next round must follow; 0 if the history has not changed
	clientFolds  bool
	otherVersion bool // the last fold_version that the client named is not the server's
}

func (s *socket) subscribe(m message) error {
	s.channels = slices.Compact(slices.Sorted(slices.Values(m.Channels)))
	s.has.cursor = m.cursor()
	s.has.steps = s.has.cursor.BlobCount
	var err error
	if share, isShare := auth.ParseShare(m.Token); isShare {
		err = s.acceptShare(share)
	} else {
		err = s.renew(m.Token)
	}
	if err != nil {
		return err
	}
	s.locked(func() { s.chooseFold(m) })
	s.life, s.end = context.WithCancel(context.Background())
	// Watching first and reading second leaves no gap for a write to fall into.
	s.hub.join(s)
	if m.asksForRuns() && s.share == nil {
		run := s.hub.Runs.Subscribe(s.workflow, s.schedule)
		s.mutex.Lock()
		s.run = run // also if the connection has closed meanwhile, for leave to find it
		s.mutex.Unlock()
	}
	s.wake(s.topic.clock.Add(1))
	return nil
}

func (s *socket) receive(m message) error {
	if m.Type == "fold" {
		s.locked(func() { s.chooseFold(m) })
	}
	if m.Type != "token" {
		return nil
	} else if s.share != nil {
		return closeWith(closeBadToken, "a share's token cannot be replaced")
	}
	if err := s.renew(m.Token); err != nil {
		return err
	}
	s.wake(s.topic.clock.Add(1)) // a round checks the new token against the workflow's row
	return nil
}

func (s *socket) renew(token string) error {
	grant, err := s.hub.authorize(token, s.workflow, s.channels)
	if err != nil {
		return err
	}
	s.grant.Store(&grant)
	return s.accept(token, grant, s.workflow)
}

// mayRead checks the token against the workflow's row. Each round does, since a workflow can change its
// owner, and a restore can put another workflow under its id.
func (s *socket) mayRead(workflow store.Workflow) bool {
	return s.grant.Load().Opens(auth.Workflow{ID: workflow.ID, Owner: workflow.Owner, MadeAt: workflow.MadeAt})
}

func (s *socket) leave() {
	if s.run != nil {
		s.run.Close()
	}
	if s.topic != nil {
		s.end()
		s.hub.part(s)
	}
}

func (s *socket) isAt(head store.Head) bool {
	delivered := s.head.Load()
	return delivered != nil && *delivered == head
}

// wake has the socket look at the history, in a round that begins no earlier than a tick.
func (s *socket) wake(tick int64) {
	s.locked(func() { s.needs = max(s.needs, tick) })
	s.schedule()
}

func (s *socket) deliver() {
	var tick int64
	var clientFolds bool
	var run *runs.Subscription
	s.locked(func() {
		tick, clientFolds, run = s.needs, s.clientFolds, s.run
		s.needs = 0
	})
	var update runs.Update
	if run != nil {
		update = run.Next()
	}
	if err := s.sendInOrder(tick, clientFolds, update); err != nil {
		s.handleFailure(err)
	} else if update.Message != nil {
		run.Sent(update)
	}
}

// sendInOrder sends the history before an update of the run. That was taken first, so if it drops a
// draft, a round that begins now sees the message that took the draft's place.
func (s *socket) sendInOrder(tick int64, clientFolds bool, update runs.Update) error {
	release, err := s.hub.Memory.holdUnsent(update.Message, 1)
	if err != nil {
		return err
	}
	defer release()
	if update.AfterHistory || update.Message != nil && !s.has.anything {
		tick = s.topic.clock.Add(1)
	}
	if tick > 0 {
		if err := s.catchUp(tick, clientFolds); err != nil {
			return err
		}
	}
	if update.Message == nil {
		return nil
	}
	return s.send(update.Message, nil)
}

func (s *socket) handleFailure(err error) {
	var refused *refusal.Error
	isRefusal := errors.As(err, &refused)
	passing := errors.Is(err, store.ErrUnavailable) || isRefusal && refused.Status == http.StatusServiceUnavailable
	switch {
	case s.isClosed():
	case errors.Is(err, store.ErrNotFound):
		s.close(errNotFound)
	case errors.Is(err, errUnreadableChannel):
		s.close(errUnreadableChannel)
	case passing && s.has.anything && !errors.Is(err, errCutShort):
		s.head.Store(nil) // the next poll that gets through tries again
	case isRefusal:
		s.close(closeWith(websocket.CloseTryAgainLater, "%s", refused.Message))
	default:
		s.hub.Log.Error("could not update a subscriber", "workflow", s.workflow, "error", err)
		s.close(closeWith(websocket.CloseTryAgainLater, "the chat cannot be read now; try again"))
	}
}
