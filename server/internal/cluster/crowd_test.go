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
	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// busyChat is a workflow under load. Write n, counted from 0, is its step n.
type busyChat struct {
	id      int64
	writing sync.Mutex
	sent    sync.Map // when each step's request began
	steps   atomic.Int64
}

// entries are messages of about 2 KB, made ahead so that the load's source stays cheap.
var entries = sync.OnceValue(func() (blobs []workload.Blob) {
	author := workload.NewAuthor(1)
	for range 256 {
		blobs = append(blobs, testbed.Delta("["+author.Message("agent", 1900)+"]"))
	}
	return blobs
})

var running = sync.OnceValue(func() workload.Blob { return testbed.Status("Execution") })

func (r *busyChat) write(via *node) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	step := int(r.steps.Load())
	body := workload.NewWrite(workload.ThreadTS(step+1), workload.ThreadTS(step), entries()[step%len(entries())], running()).String()
	r.sent.Store(step, time.Now())
	reply, err := via.Try(http.MethodPost, fmt.Sprintf("/%d/checkpoints", r.id), body)
	if err != nil {
		return err
	} else if reply.Status != http.StatusCreated {
		return fmt.Errorf("a write got %d %s", reply.Status, reply.Body)
	}
	r.steps.Add(1)
	return nil
}

// crowd is subscribers who count steps without folding them, and who come back as the browser client does.
type crowd struct {
	b         *testing.B
	nodes     *fleet
	leave     context.CancelFunc
	running   sync.WaitGroup
	members   []*member
	joins     atomic.Int64 // first updates of a socket
	mutex     sync.Mutex
	latencies []time.Duration
}

type member struct {
	chat  *busyChat
	held  testbed.Copy // the cursor alone
	steps atomic.Int64
}

// gather subscribes so many to each chat, and waits until all have their history.
func gather(b *testing.B, nodes *fleet, chats []*busyChat, each int) *crowd {
	b.Helper()
	ctx, leave := context.WithCancel(b.Context())
	c := &crowd{b: b, nodes: nodes, leave: leave}
	b.Cleanup(c.disperse)
	for _, r := range chats {
		for range each {
			m := &member{chat: r}
			c.members = append(c.members, m)
			c.running.Go(func() { c.attend(ctx, m) })
		}
		time.Sleep(5 * time.Millisecond)
	}
	c.awaitJoins(1)
	return c
}

func (c *crowd) awaitJoins(each int) {
	c.b.Helper()
	testbed.Eventually(c.b, "all are subscribed", func() bool { return c.joins.Load() >= int64(each*len(c.members)) })
}

func (c *crowd) disperse() {
	c.leave()
	c.running.Wait()
}

func (c *crowd) attend(ctx context.Context, m *member) {
	for backOff := 500 * time.Millisecond; ctx.Err() == nil; backOff = min(2*backOff, 15*time.Second) {
		if n := c.nodes.get(0); n != nil {
			w := testbed.Workflow{Client: n.With(readerToken(c.b, m.chat.id, time.Now().Add(time.Hour))), ID: m.chat.id}
			if socket, err := w.TryDial(); err == nil {
				release := context.AfterFunc(ctx, func() { _ = socket.Close() })
				_ = socket.WriteMessage(websocket.TextMessage, w.Subscription(&m.held, "client", "status"))
				c.listen(m, socket)
				release()
				_ = socket.Close()
			}
		}
		select {
		case <-time.After(backOff/2 + rand.N(backOff/2)):
		case <-ctx.Done():
		}
	}
}

func (c *crowd) listen(m *member, socket *testbed.Socket) {
	for joined, step := false, int(m.steps.Load()); ; {
		_, text, err := socket.ReadMessage()
		if err != nil {
			return
		}
		arrived, update := time.Now(), gjson.GetManyBytes(text, "keep", "items.#.thread_ts", "cursor")
		if keep := int(update[0].Int()); update[0].Exists() && keep != step {
			c.b.Errorf("keep = %d for a subscriber with %d steps", keep, step)
		}
		for _, threadTS := range update[1].Array() {
			if threadTS.Str != workload.ThreadTS(step+1) {
				c.b.Errorf("step %d is of %s", step, threadTS.Str)
			} else if sent, _ := m.chat.sent.Load(step); joined {
				c.mutex.Lock()
				c.latencies = append(c.latencies, arrived.Sub(sent.(time.Time)))
				c.mutex.Unlock()
			}
			step++
		}
		if !update[2].Exists() {
			continue // a ping, or more is to come
		}
		m.held.Cursor = update[2].Raw
		m.steps.Store(int64(step))
		if !joined {
			joined = true
			c.joins.Add(1)
		}
	}
}

// settle waits until nobody has missed anything, and returns the latencies since the last call.
func (c *crowd) settle() (latencies []time.Duration) {
	c.b.Helper()
	testbed.Eventually(c.b, "every subscriber has every write", func() bool {
		return !slices.ContainsFunc(c.members, func(m *member) bool { return m.steps.Load() != m.chat.steps.Load() })
	})
	c.mutex.Lock()
	defer c.mutex.Unlock()
	latencies, c.latencies = c.latencies, nil
	return latencies
}
