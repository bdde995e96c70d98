package runs

import "github.com/chatfold/chatfold/server/internal/drafts"

// Subscription is one socket's place in a workflow's run: a position and no queue. However long the
// socket was stalled, its next message takes it straight to the present. One goroutine at a time may
// call Next and Sent.
type Subscription struct {
	watcher  *Watcher
	watch    *watch
	wake     func()
	admitted bool // under the watch's mutex: the run has been read since it subscribed
	has      position
}

type position struct {
	anything bool
	runID    string
	nonce    int64
	drafts   drafts.Position
}

// Update is a message for a socket.
type Update struct {
	Message []byte // nil if there is nothing new
	// AfterHistory says that a draft may have become a message, which the client must have first.
	AfterHistory bool
	next         position
}

// Next returns what the subscriber lacks. Its position moves only with Sent.
func (s *Subscription) Next() Update {
	w := s.watch
	w.mutex.RLock()
	defer w.mutex.RUnlock()
	if !s.admitted {
		return Update{}
	}
	whole := !s.has.anything || s.has.runID != w.run.ID
	runChanged := whole || s.has.nonce != w.run.Nonce
	had := s.has.drafts
	if whole {
		had = nil
	}
	diff := w.drafts.Since(had)
	if !runChanged && len(diff.Changes) == 0 {
		return Update{}
	}
	message := append(make([]byte, 0, len(diff.Changes)+32), `{"type":"run"`...)
	if runChanged {
		message = append(append(message, `,"run":`...), w.runJSON...)
	}
	if whole {
		message = append(message, `,"whole":true`...)
	}
	if whole || len(diff.Changes) > 0 {
		message = append(append(append(message, `,"changes":[`...), diff.Changes...), ']')
	}
	aboutARun := w.run.ID != "" || s.has.runID != ""
	return Update{
		Message:      append(message, '}'),
		AfterHistory: aboutARun && (whole || diff.Drops || runChanged && !w.run.State.Open()),
		next:         position{anything: true, runID: w.run.ID, nonce: w.run.Nonce, drafts: diff.Next},
	}
}

// Sent moves the position past an update.
func (s *Subscription) Sent(update Update) { s.has = update.next }

// Close ends the subscription.
func (s *Subscription) Close() { s.watcher.unsubscribe(s) }
