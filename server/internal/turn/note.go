package turn

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// A note is a checkpoint that the server writes itself, to add to the chat what the agent's state does not hold: a
// user's message that has only just come, an answer that broke off, a fork that nothing has been said on yet.
//
// It has its parent's state, and no saver returns it. The next checkpoint of that state goes under it, and keeps the
// parent that its saver gave it in its header. A note's thread_ts is that of the agent's newest checkpoint with a
// number after it, so it is the latest until the agent writes again, whatever the clocks say.
type note struct {
	// State is the nearest checkpoint above it that is the agent's, or empty if there is none.
	State string `json:"state"`
	// Action is the run whose action it is the first step of, if any.
	Action         string      `json:"action,omitempty"`
	ReaderChannels format.JSON `json:"reader_channels,omitempty"`
	// Sends says that it adds a user's message, and that its record is implied.
	Sends bool `json:"sends,omitempty"`
	kept
}

type noteHeader struct {
	Note *note `json:"chatfold_turn"`
}

// agentParentField is in the header of a checkpoint that was put under a note.
const agentParentField = "chatfold_parent"

var noteName = regexp.MustCompile(`^(?s)(.*)\.(\d{9})$`)

// position is a top-level checkpoint, or with an empty ThreadTS the start of a chat.
type position struct {
	store.Header
	note *note // nil for one of the agent's
}

// state returns the agent's checkpoint whose state the position has.
func (p position) state() string {
	if p.note != nil {
		return p.note.State
	}
	return p.ThreadTS
}

func (s *Service) positionAt(ctx context.Context, workflow int64, threadTS string) (at position, err error) {
	if threadTS == "" {
		return at, nil
	}
	found, err := s.Store.Header(ctx, store.Place{Workflow: workflow, ThreadTS: threadTS})
	if err != nil {
		return at, err
	} else if len(found) == 0 || found[0].Namespace != "" {
		return at, errNotInChat
	}
	err = s.Store.WithText(ctx, workflow, found[0], func(header store.Header) error {
		var own noteHeader
		if noteName.MatchString(threadTS) && json.Unmarshal([]byte(header.Checkpoint), &own) == nil {
			at.note = own.Note
		}
		at.Header = header
		return nil
	})
	return at, err
}

// newestOfAgent returns the greatest thread_ts that is no note's, given the latest checkpoint.
func newestOfAgent(latest position) string {
	if latest.note == nil {
		return latest.ThreadTS
	} else if strings.HasPrefix(latest.ThreadTS, ".") {
		return ""
	}
	return noteName.FindStringSubmatch(latest.ThreadTS)[1]
}

// nextNoteName starts at random before the agent's first checkpoint, so that no other chat has the name.
func nextNoteName(latest position) string {
	start, number := cmp.Or(latest.ThreadTS, "."+rand.Text()[:8]), 0
	if latest.note != nil {
		parts := noteName.FindStringSubmatch(latest.ThreadTS)
		start = parts[1]
		number, _ = strconv.Atoi(parts[2])
	}
	return fmt.Sprintf("%s.%09d", start, number+1)
}

// notes writes the notes of one request.
type notes struct {
	*Service
	chat   *chats.Chat
	format format.Format
	// run, unless it is empty, must be open when they are stored.
	run    string
	latest position
}

func (s *Service) openNotes(ctx context.Context, workflow int64, format format.Format) (*notes, error) {
	n := &notes{Service: s, format: format}
	return n, n.open(ctx, workflow)
}

func (n *notes) open(ctx context.Context, workflow int64) (err error) {
	if n.chat, err = n.Chats.Open(ctx, workflow); err == nil {
		n.latest, err = n.positionAt(ctx, workflow, n.chat.Latest.Cursor.ThreadTS)
	}
	return err
}

var errOtherWriter = refusal.Conflict("other_writer", "the workflow has this thread's key, but another writer's data")

// stateOf reads the header of the agent's checkpoint at or above a position.
func (n *notes) stateOf(ctx context.Context, at position) (state format.State, err error) {
	if at.note != nil {
		at, err = n.positionAt(ctx, n.chat.ID, at.note.State)
	}
	state, ok := n.format.State(at.Checkpoint)
	if err == nil && !ok && at.ThreadTS != "" {
		err = errOtherWriter
	}
	return state, err
}

// write stores a note under a parent, which makes it the latest checkpoint.
func (n *notes) write(ctx context.Context, parent position, own note, blobs []text.NewBlob) error {
	own.State = parent.state()
	if parent.note != nil {
		own.ReaderChannels = parent.note.ReaderChannels
	} else if state, ok := n.format.State(parent.Checkpoint); ok {
		own.ReaderChannels = state.ReaderChannels
	}
	return n.put(ctx, parent, &own, parent.ChannelKeys, blobs)
}

func (n *notes) put(ctx context.Context, parent position, own *note, channels []string, blobs []text.NewBlob) error {
	header := store.Header{
		ThreadTS: nextNoteName(n.latest), ParentTS: parent.ThreadTS, Group: parent.Group,
		ChannelKeys: append([]string{}, channels...), Metadata: "{}", Checkpoint: format.Encode(noteHeader{own}),
	}
	if err := checkName("thread_ts", header.ThreadTS); err != nil {
		return err
	}
	if err := n.Writer.Put(ctx, n.chat.ID, header, blobs, store.Expected{Run: n.run, Epoch: &n.chat.Head.Epoch}); err != nil {
		return err
	}
	n.latest = position{header, own}
	return nil
}
