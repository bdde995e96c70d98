// Package workload makes large synthetic chats for tests and benchmarks. Equal arguments give equal bytes.
package workload

import (
	"bytes"
	"compress/zlib"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
)

// Blob is one of a write's channel_blobs.
type Blob struct {
	Channel   string      `json:"channel"`
	Version   string      `json:"version"`
	WriteType string      `json:"write_type"`
	Action    fold.Action `json:"step_action"`
	Data      []byte      `json:"data"`
}

// Write is the body of a checkpoint write.
type Write struct {
	ThreadTS    string         `json:"thread_ts"`
	ParentTS    string         `json:"parent_ts,omitempty"`
	Group       int            `json:"current_thread"`
	Checkpoint  map[string]any `json:"checkpoint"`
	Metadata    map[string]any `json:"metadata"`
	ChannelKeys []string       `json:"channel_keys"`
	Blobs       []Blob         `json:"channel_blobs"`
}

// String returns the write as JSON.
func (w Write) String() string {
	text, _ := json.Marshal(w)
	return string(text)
}

// Pack compresses a blob's text.
func Pack(text string) []byte {
	var data bytes.Buffer
	writer := compressors.Get().(*zlib.Writer)
	defer compressors.Put(writer)
	writer.Reset(&data)
	_, _ = io.WriteString(writer, text) // a buffer takes everything
	_ = writer.Close()
	return data.Bytes()
}

// Making a compressor takes longer than compressing a message.
var compressors = sync.Pool{New: func() any { return zlib.NewWriter(nil) }}

// NewBlob packs a value.
func NewBlob(channel, version string, action fold.Action, value string) Blob {
	return Blob{Channel: channel, Version: version, WriteType: "json", Action: action, Data: Pack(value)}
}

// NewWrite returns a checkpoint on which every channel is live.
func NewWrite(threadTS, parentTS string, blobs ...Blob) Write {
	return Write{
		ThreadTS: threadTS, ParentTS: parentTS, Blobs: append([]Blob{}, blobs...),
		Checkpoint: map[string]any{"v": 4, "id": threadTS}, Metadata: map[string]any{"source": "loop"},
	}
}

// ThreadTS names the checkpoint of a step, counted from 1. Step 0 has none.
func ThreadTS(step int) string {
	if step == 0 {
		return ""
	}
	return fmt.Sprintf("1f1b6900-0000-6000-8000-%012x", step)
}

// line makes a chain without forks.
type line struct{ step, groups int }

// next starts a new group with a snapshot. As in GitLab, a string is always a snapshot.
func (l *line) next(action fold.Action, values map[string]string) Write {
	l.step++
	if action == fold.Snapshot {
		l.groups++
	}
	write := NewWrite(ThreadTS(l.step), ThreadTS(l.step-1))
	write.Group, write.ChannelKeys = l.groups-1, slices.Sorted(maps.Keys(values))
	for _, channel := range write.ChannelKeys {
		blob := NewBlob(channel, strconv.Itoa(l.step), action, values[channel])
		if strings.HasPrefix(values[channel], `"`) {
			blob.Action = fold.Snapshot
		}
		write.Blobs = append(write.Blobs, blob)
	}
	return write
}

func list(items []string) string { return "[" + strings.Join(items, ", ") + "]" }

// The shape of LongChat at scale 1.
const (
	LongChatWrites   = 723
	LongChatMessages = 801
	longChatWholes   = 326
)

// LongChat has the shape of the slowest chat that GitLab reports: 801 messages in 723 chat blobs, of
// which 326 hold the whole log. With a higher scale, the log is trimmed and that is repeated.
func LongChat(scale int) iter.Seq[Write] {
	return func(yield func(Write) bool) {
		var chain line
		var log []string
		author := NewAuthor(1)
		for step := range scale * LongChatWrites {
			at := step % LongChatWrites
			if at == 0 {
				log = nil
			}
			// Spreads so many marked steps evenly.
			marked := func(count int) bool { return at*count%LongChatWrites < count }
			whole, before := marked(longChatWholes), len(log)
			if whole {
				log = append(log, author.Varied("user"))
			} else {
				log = append(log, author.Reply())
			}
			if marked(LongChatMessages - LongChatWrites) {
				log = append(log, author.Reply())
			}
			action, entries, status := fold.Delta, log[before:], `"input_required"`
			if whole {
				action, entries, status = fold.Snapshot, log, `"Execution"`
			}
			if !yield(chain.next(action, map[string]string{fold.ChatChannel: list(entries), fold.StatusChannel: status})) {
				return
			}
		}
	}
}

// WindowChat is 400 messages, of which the agent keeps the last 100. Every write has a snapshot of the chat and
// one of the state, and once the window slides, none starts as the one before did.
func WindowChat(scale int) iter.Seq[Write] {
	return func(yield func(Write) bool) {
		const window = 100
		var chain line
		var log, history []string
		author := NewAuthor(1)
		for step := range 400 * scale {
			kind, size := "user", 200
			if step%2 == 1 {
				kind, size = "agent", 3800
			}
			message := author.Message(kind, size)
			log = append(log[max(0, len(log)-window+1):], message)
			history = append(history[max(0, len(history)-window+1):],
				fmt.Sprintf(`{"type": %q, "content": %s}`, kind, rawjson.Members(message).Get("content")))
			if !yield(chain.next(fold.Snapshot, map[string]string{
				fold.ChatChannel: list(log), "conversation_history": `{"agent": ` + list(history) + "}",
			})) {
				return
			}
		}
	}
}

// WideState is 60 checkpoints in one group, each adding 30 KB of state and 15 KB of chat.
func WideState(scale int) iter.Seq[Write] { return OneGroup(60*scale, 30_000, 15_000) }

// Dense is 1,139 checkpoints in one group, with small deltas.
func Dense(scale int) iter.Seq[Write] { return OneGroup(1139*scale, 600, 300) }

// OneGroup is a snapshot and then deltas, each with about so many bytes of state and of chat.
func OneGroup(steps, stateSize, chatSize int) iter.Seq[Write] {
	return func(yield func(Write) bool) {
		var chain line
		author, action := NewAuthor(1), fold.Snapshot
		for step := range steps {
			kind, status := "agent", `"Execution"`
			switch step % 5 {
			case 0:
				kind = "user"
			case 4:
				status = `"input_required"`
			}
			if !yield(chain.next(action, map[string]string{
				fold.StatusChannel:     status,
				fold.ChatChannel:       list([]string{author.Message(kind, chatSize)}),
				"conversation_history": `{"agent": [{"type": "AIMessage", "content": ` + author.Text(stateSize) + "}]}",
			})) {
				return
			}
			action = fold.Delta
		}
	}
}
