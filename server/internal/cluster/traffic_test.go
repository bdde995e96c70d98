//go:build linux

package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// traffic is writers, readers and subscribers who go on through faults, as real ones would, and who
// check all that they are told.
type traffic struct {
	t           testing.TB
	nodes       *fleet
	stories     []*story
	subscribers []*subscriber
	answers     *answers
	secrets     *secrets

	stored, refused, cutOff atomic.Int64 // writes that got 201; 503s; requests without a reply
	finishing               atomic.Bool
	writers, others         sync.WaitGroup
}

// subscriber keeps its copy from one socket to the next.
type subscriber struct {
	story *story
	fold  string
	holds atomic.Pointer[string] // as of its last update
}

// startTraffic seeds every choice that a client makes. How they interleave is up to the machine.
func startTraffic(t testing.TB, nodes *fleet, seed uint64) *traffic {
	t.Helper()
	const workflows = 3
	r := &traffic{t: t, nodes: nodes}
	ctx, streams := t.Context(), uint64(0)
	t.Cleanup(func() {
		r.writers.Wait()
		r.others.Wait()
	})
	seeded := func() *rand.Rand {
		streams++
		return rand.New(rand.NewPCG(seed, streams))
	}
	for range workflows {
		s := &story{id: nodes.get(0).Create().ID, parents: []int{0}}
		r.stories = append(r.stories, s)
		r.writeOne(ctx, s, seeded())
		for _, fold := range []string{"client", "server"} {
			sub := &subscriber{story: s, fold: fold}
			r.subscribers = append(r.subscribers, sub)
			writing, subscribing := seeded(), seeded()
			r.writers.Go(func() { r.repeat(ctx, writing, func() { r.writeOne(ctx, s, writing) }) })
			r.others.Go(func() { r.follow(ctx, sub, subscribing) })
		}
		reading := seeded()
		r.others.Go(func() { r.repeat(ctx, reading, func() { r.readOne(ctx, s, reading) }) })
	}
	r.answers = r.startAnswers(ctx, seeded(), seeded())
	r.secrets = r.startSecrets(ctx, seeded(), seeded())
	return r
}

func (r *traffic) repeat(ctx context.Context, random *rand.Rand, action func()) {
	for ctx.Err() == nil && !r.finishing.Load() {
		action()
		time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond)
	}
}

// call tries nodes until one answers with this status. Any other answer must be a 503.
func (r *traffic) call(ctx context.Context, random *rand.Rand, status int, method, path, body string) (testbed.Reply, bool) {
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		n := r.nodes.pick(random)
		if n == nil {
			continue
		}
		switch reply, err := n.Try(method, path, body); {
		case err != nil:
			r.cutOff.Add(1)
		case reply.Status == status:
			return reply, true
		case asksToRetry(reply):
			r.refused.Add(1)
		default:
			r.t.Errorf("%s %s: %d %s", method, path, reply.Status, reply.Body)
			return reply, false
		}
	}
	return testbed.Reply{}, false
}

func (r *traffic) writeOne(ctx context.Context, s *story, random *rand.Rand) {
	checkpoint, body := s.propose(random)
	if _, stored := r.call(ctx, random, http.StatusCreated, http.MethodPost, fmt.Sprintf("/%d/checkpoints", s.id), body); stored {
		s.acknowledge(checkpoint)
		r.stored.Add(1)
	}
}

func (r *traffic) readOne(ctx context.Context, s *story, random *rand.Rand) {
	newest := s.newest()
	if reply, read := r.call(ctx, random, http.StatusOK, http.MethodGet, fmt.Sprintf("/%d/messages", s.id), ""); read {
		if checkpoint, whole := s.shows(reply.Get("messages").Raw); !whole || checkpoint < newest {
			r.t.Errorf("workflow %d: after a 201 for checkpoint %d, a read shows %q", s.id, newest, idsOf(reply.Get("messages").Raw))
		}
	}
}

// reconnect opens one socket after another to a workflow, and uses each until it fails.
func (r *traffic) reconnect(ctx context.Context, id int64, random *rand.Rand, use func(testbed.Workflow, *testbed.Socket) error) {
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		n := r.nodes.pick(random)
		if n == nil {
			continue
		}
		w := testbed.Workflow{Client: n.Client, ID: id}
		socket, err := w.TryDial()
		if err != nil {
			continue
		}
		release := context.AfterFunc(ctx, func() { _ = socket.Close() })
		err = use(w, socket)
		if websocket.IsUnexpectedCloseError(err, websocket.CloseAbnormalClosure, websocket.CloseServiceRestart, websocket.CloseTryAgainLater) {
			r.t.Errorf("workflow %d: %v", id, err)
		}
		release()
		_ = socket.Close()
	}
}

func (r *traffic) follow(ctx context.Context, sub *subscriber, random *rand.Rand) {
	held := new(testbed.Copy)
	r.reconnect(ctx, sub.story.id, random, func(w testbed.Workflow, socket *testbed.Socket) error {
		socket.Copy = held
		err := socket.WriteMessage(websocket.TextMessage, w.Subscription(held, sub.fold, "status"))
		for err == nil {
			err = r.takeUpdate(sub, socket)
		}
		return err
	})
}

func (r *traffic) takeUpdate(sub *subscriber, socket *testbed.Socket) error {
	update, err := socket.TryNext()
	if update == nil {
		return err
	}
	messages := socket.Copy.Messages()
	checkpoint, whole := sub.story.shows(messages)
	if err != nil || !whole || update.Get("cursor.thread_ts").Str != workload.ThreadTS(checkpoint) ||
		socket.Copy.Values != fmt.Sprintf(`{"status":%q}`, messageID(checkpoint)) {
		r.t.Errorf("workflow %d: at %s a subscriber shows %q and %s (%v)", sub.story.id, socket.Copy.Cursor, idsOf(messages), socket.Copy.Values, err)
	}
	// All chains share the first checkpoint, so no fault may cost a client its whole copy.
	if sub.holds.Swap(&messages) != nil && update.Keep() == 0 {
		r.t.Errorf("workflow %d: a subscriber was reset", sub.story.id)
	}
	return err
}

// advance waits until so many more writes have got 201.
func (r *traffic) advance(writes int) {
	r.t.Helper()
	goal := r.stored.Load() + int64(writes)
	testbed.Eventually(r.t, "writes go on", func() bool { return r.stored.Load() >= goal })
}

// awaitRefusals waits until a fault has been felt.
func (r *traffic) awaitRefusals() {
	r.t.Helper()
	goal := r.refused.Load() + 10
	testbed.Eventually(r.t, "requests are refused", func() bool { return r.refused.Load() >= goal })
}

// verify lets each writer finish its write. The database must then hold each write once, and every
// node and subscriber must show what a new node folds from nothing.
func (r *traffic) verify() {
	r.t.Helper()
	r.finishing.Store(true)
	r.writers.Wait()
	fresh := start(r.t, r.nodes.database, append(slices.Clone(r.nodes.flags), "--cache=off")...)
	defer fresh.kill()
	r.answers.verify(fresh)
	r.secrets.verify(fresh)
	folded := map[*story]string{}
	for _, s := range r.stories {
		for table, want := range map[string]int{"chatfold_checkpoints": len(s.stored), "chatfold_blobs": blobsPerCheckpoint * len(s.stored)} {
			if got := count(r.t, r.nodes.database, "SELECT count(*) FROM "+table+" WHERE workflow_id = $1", s.id); got != want {
				r.t.Errorf("workflow %d has %d %s, want %d", s.id, got, table, want)
			}
		}
		w := testbed.Workflow{Client: fresh.Client, ID: s.id}
		folded[s] = w.Messages()
		expectIDs(r.t, folded[s], s.chain(s.newest())...)
		for slot := range r.nodes.slots {
			if insist(w.Via(r.nodes.get(slot).Client), http.StatusOK, http.MethodGet, "/messages", "").Get("messages").Raw != folded[s] {
				r.t.Errorf("workflow %d: node %d differs from a fold from nothing", s.id, slot)
			}
		}
	}
	for _, sub := range r.subscribers {
		testbed.Eventually(r.t, "every subscriber equals a fold from nothing", func() bool {
			holds := sub.holds.Load()
			return holds != nil && *holds == folded[sub.story]
		})
	}
	r.t.Logf("%d writes stored, %d answers streamed, %d secrets redacted, %d requests refused, %d without a reply",
		r.stored.Load(), r.answers.saved.Load(), r.secrets.told.Load(), r.refused.Load(), r.cutOff.Load())
}
