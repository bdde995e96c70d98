package bench

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// result is one row at one scale. Its goal is a share of I.
type result struct {
	name      string
	goal      float64
	took      time.Duration
	allocated float64
}

func BenchmarkLongChat(b *testing.B) {
	writes := longChat(b, 1)
	baseline := medianOf(3, func() time.Duration { return timed(func() { inflateAll(b, writes) }) })
	heading("long-chat: I, inflating all its blobs, is %s", milliseconds(baseline))
	type place struct {
		name    string
		measure func([]workload.Write) []result
		small   []result
	}
	var places []*place
	for _, kind := range testbed.Stores {
		places = append(places, &place{name: "on " + kind.Name, measure: func(writes []workload.Write) []result {
			return overHTTP(b, kind.New(b), writes)
		}})
	}
	for _, p := range places {
		heading("long-chat %s", p.name)
		p.small = p.measure(writes)
		for _, r := range p.small {
			share := float64(r.took) / float64(baseline)
			row(r.name, fmt.Sprintf("%-11s %s", milliseconds(r.took), ofI(share)), share, r.goal, ofI(r.goal))
		}
	}
	if !*scaled {
		return
	}
	// Only now, since holding 750 MB changes how this process's own memory behaves.
	large := longChat(b, 10)
	for _, p := range places {
		heading("long-chat %s at scale 10, against scale 1", p.name)
		for i, r := range p.measure(large) {
			slower, larger := float64(r.took)/float64(p.small[i].took), r.allocated/p.small[i].allocated
			figure := fmt.Sprintf("%-11s time %.1fx, memory %.1fx", milliseconds(r.took), slower, larger)
			row(r.name, figure, max(slower, larger), 12, "12x")
		}
	}
}

func ofI(share float64) string {
	if share >= 0.5 {
		return fmt.Sprintf("%.2f I", share)
	}
	return fmt.Sprintf("I / %.1f", 1/share)
}

func overHTTP(b *testing.B, database string, writes []workload.Write) []result {
	server := testbed.StartProcess(b, database)
	defer server.Stop()
	chat := &changingChat{Workflow: server.Create(), writes: writes, step: len(writes), author: workload.NewAuthor(2)}

	writing := result{name: "writing it, in server CPU", goal: 2, took: cpuOfWriting(chat.Workflow, writes)}
	writing.allocated = server.Metric("go_memstats_sys_bytes") // what it held at most

	// Each row is the median of some reads, each after a change.
	read := func(name string, goal float64, runs int, change func()) result {
		times, bytes := make([]time.Duration, runs), make([]float64, runs)
		for i := range runs {
			change()
			bytes[i] = allocated(server.Client, func() { times[i] = timedGet(chat.Workflow, "/messages") })
		}
		return result{name, goal, median(times), median(bytes) + noise}
	}
	server.Flags = []string{"--cache=off"}
	server.Restart()
	uncached := read("GET messages with --cache=off", 1.0/20, 7, func() {})
	server.Flags = nil
	restart := read("first GET messages after a restart", 1.0/10, 5, server.Restart)
	if len(writes) == workload.LongChatWrites {
		transfers(chat)
		chat.goOn()
		chat.read()
	}
	return []result{
		writing,
		uncached,
		restart,
		read("GET messages, cached", 1.0/150, 31, func() {}),
		read("GET after a fork ten back", 1.0/50, 7, func() { chat.fork(fold.Delta) }),
		read("GET after a fork ten back, by a snapshot", 1.0/50, 7, func() { chat.fork(fold.Snapshot) }),
		read("GET after switching back", 0, 7, func() { chat.fork(fold.Delta); chat.read(); chat.goOn() }),
		read("GET after a retry into the tenth back", 1.0/50, 7, chat.retry),
		read("GET after a retry that displaces a snapshot", 1.0/50, 3, chat.displace),
		read("GET after one more whole-log snapshot", 1.0/30, 7, chat.snapshot),
	}
}

// noise keeps a ratio of two reads that allocate next to nothing from meaning anything.
const noise = 64 << 10

// changingChat is long-chat, with the changes that the rows make to it.
type changingChat struct {
	testbed.Workflow
	writes []workload.Write // the main line
	step   int              // the last thread_ts given out
	author *workload.Author
}

func (c *changingChat) read() { timedGet(c.Workflow, "/messages?last=1") }

// after writes one user's message after so many checkpoints of the main line, as the latest checkpoint.
func (c *changingChat) after(count int, action fold.Action) workload.Write {
	entries := []string{c.author.Varied("user")}
	for i := count - 1; action == fold.Snapshot; i-- {
		blob := chatBlob(c.writes[i])
		text, err := inflate.Text(blob.Data, 1<<30)
		testbed.Must(c.T, err)
		entries = slices.Insert(entries, 0, rawjson.Inside(text))
		if blob.Action == fold.Snapshot {
			break
		}
	}
	c.step++
	write := workload.NewWrite(workload.ThreadTS(c.step), c.writes[count-1].ThreadTS,
		workload.NewBlob(fold.ChatChannel, "1", action, rawjson.List(entries)))
	c.Post(http.StatusCreated, write.String())
	return write
}

func (c *changingChat) goOn() { c.writes = append(c.writes, c.after(len(c.writes), fold.Delta)) }

func (c *changingChat) snapshot() { c.writes = append(c.writes, c.after(len(c.writes), fold.Snapshot)) }

// original is the length of the main line as it was written. Ten back from there are whole-log snapshots.
func (c *changingChat) original() int {
	return len(c.writes) / workload.LongChatWrites * workload.LongChatWrites
}

func (c *changingChat) fork(action fold.Action) {
	c.goOn()
	c.read()
	c.after(c.original()-10, action)
}

func (c *changingChat) resend(write workload.Write, version string) {
	write.Blobs = []workload.Blob{workload.NewBlob(fold.ChatChannel, version, fold.Delta, "["+c.author.Reply()+"]")}
	c.Post(http.StatusCreated, write.String())
}

func (c *changingChat) retry() {
	c.step++
	c.resend(c.writes[c.original()-11], "retry "+strconv.Itoa(c.step))
}

// displace sends a delta under the version of a snapshot ten or more back, so that all after it folds again.
func (c *changingChat) displace() {
	for i := c.original() - 11; ; i-- {
		if blob := chatBlob(c.writes[i]); blob.Action == fold.Snapshot && c.writes[i].Metadata != nil {
			c.resend(c.writes[i], blob.Version)
			c.writes = slices.Clone(c.writes)
			c.writes[i].Metadata = nil
			return
		}
	}
}
