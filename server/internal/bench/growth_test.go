package bench

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

var growthFrom = flag.Int("growth", 1000, "the checkpoints of BenchmarkGrowth's smaller chat")

// growingChat is a chat of one size, with a message of 2 KB in each checkpoint.
type growingChat struct {
	testbed.Workflow
	database     string
	size, newest int
}

func message(id int) workload.Blob {
	return testbed.Delta(fmt.Sprintf(`[{"message_id":%d,"message_type":"user","content":"%[1]d%s"}]`, id, strings.Repeat(" some words", 180)))
}

func (c *growingChat) write(step, parent int) {
	c.Write(workload.ThreadTS(step), workload.ThreadTS(parent), message(step))
	c.newest = max(c.newest, step)
}

// BenchmarkGrowth does the same things to a chat and to one ten times its size. The cache holds the smaller whole,
// and not the larger: its size is the default's, scaled as -growth is to 10,000.
func BenchmarkGrowth(b *testing.B) {
	cache := func(c *node.Config) { c.CacheSize = node.Size(256 << 20 / 10_000 * *growthFrom) }
	var chats [2]*growingChat
	for i, size := range []int{*growthFrom, 10 * *growthFrom} {
		c := &growingChat{database: testbed.SQLite(b), size: size}
		c.Workflow = testbed.Start(b, c.database, testbed.Scratch, cache).Create()
		for step := 1; step <= size; step++ {
			c.write(step, step-1)
		}
		timedGet(c.Workflow, "/messages?last=1")
		chats[i] = c
	}
	heading("Growth: %d checkpoints, and ten times that", *growthFrom)
	compare := func(name string, goal float64, measure func(*growingChat) time.Duration) {
		small, large := measure(chats[0]), measure(chats[1])
		ratio := large.Seconds() / small.Seconds()
		row(name, fmt.Sprintf("%s, %s: %.1f times", milliseconds(small), milliseconds(large), ratio), ratio, goal, fmt.Sprint(goal))
	}
	const same, linear = 2, 12
	compare("the newest message", same, func(c *growingChat) time.Duration {
		return medianOf(51, func() time.Duration { return timedGet(c.Workflow, "/messages?last=1") })
	})
	compare("a write and its push", same, func(c *growingChat) time.Duration {
		socket := c.Subscribe(new(testbed.Copy), "server")
		defer socket.Close()
		socket.Next()
		return medianOf(51, func() time.Duration {
			return timed(func() {
				c.write(c.newest+1, c.newest)
				socket.Next()
			})
		})
	})
	compare("a snapshot of one message, and a read", same, func(c *growingChat) time.Duration {
		return medianOf(51, func() time.Duration {
			snapshot := message(c.newest + 1)
			snapshot.Action, c.newest = fold.Snapshot, c.newest+1
			return timed(func() {
				c.Write(workload.ThreadTS(c.newest), workload.ThreadTS(c.newest-1), snapshot)
				timedGet(c.Workflow, "/messages?last=1")
			})
		})
	})
	compare("a child, its parent, and a read after each", linear, func(c *growingChat) time.Duration {
		return medianOf(11, func() time.Duration {
			parent := c.newest + 1
			return timed(func() {
				for _, step := range []int{parent + 1, parent} {
					c.write(step, step-1)
					timedGet(c.Workflow, "/messages?last=1")
				}
			})
		})
	})
	compare("a fold from nothing", linear, func(c *growingChat) time.Duration { return foldFromNothing(c.Workflow, c.database) })
	compare("all messages: cached, and past the cache's size", 0, func(c *growingChat) time.Duration {
		return medianOf(3, func() time.Duration { return timedGet(c.Workflow, "/messages") })
	})
	compare("branches, a tenth as many as checkpoints", linear, func(c *growingChat) time.Duration {
		parent := c.newest
		for range c.size / 10 {
			c.write(c.newest+1, parent)
		}
		return medianOf(11, func() time.Duration { return timedGet(c.Workflow, "/branches?thread_ts="+workload.ThreadTS(c.newest)) })
	})
	compare("attempts, as many", linear, func(c *growingChat) time.Duration {
		return medianOf(11, func() time.Duration { return timedGet(c.Workflow, "/attempts") })
	})
	resent := map[*growingChat]testbed.Workflow{}
	compare("resending one checkpoint with 4 times as many blobs", linear, func(c *growingChat) time.Duration {
		return timed(func() { resent[c] = resentCheckpoint(c) })
	})
	compare("its first read", linear, func(c *growingChat) time.Duration { return foldFromNothing(resent[c], c.database) })
}

func resentCheckpoint(c *growingChat) testbed.Workflow {
	w, blobs := c.Create(), make([]workload.Blob, 100)
	for i := range blobs {
		blobs[i] = workload.NewBlob(fold.ChatChannel, "", fold.Delta, `[{"content":"again"}]`)
	}
	for resend := range 4 * c.size / len(blobs) {
		for i := range blobs {
			blobs[i].Version = fmt.Sprint(resend, ".", i)
		}
		w.Write("t1", "", blobs...)
	}
	return w
}

func foldFromNothing(w testbed.Workflow, database string) time.Duration {
	uncached := w.Via(testbed.Start(w.T, database, testbed.CacheOff).Client)
	return medianOf(3, func() time.Duration { return timedGet(uncached, "/messages?last=1") })
}
