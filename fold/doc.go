// Package fold holds chatfold's rules: how checkpoints chain, in which order their blobs fold, and
// what a chat history, a channel's state and its trace are. It does no I/O, reads no clock and knows no
// compression, so it gives the same bytes natively, in wazero and in a browser.
//
// Values are valid JSON text without surrounding white space. No type here may be shared between
// goroutines unless its comment says so.
package fold

// This package is a front that never changes: the rules are in internal/fold and internal/history. Its
// types are its own and not aliases, so that those packages can change theirs.

import (
	rules "github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/history"
)

// Version changes whenever the same blobs would fold into other steps. That voids every cursor.
const Version = history.Version

// ChatChannel is the channel that holds the chat.
const ChatChannel = rules.ChatChannel

// StatusChannel is the channel that holds what the agent is doing.
const StatusChannel = rules.StatusChannel

// Action says how a blob applies to its channel.
type Action string

const (
	// Delta appends to the channel.
	Delta = Action(history.Delta)
	// Snapshot holds the channel's whole value.
	Snapshot = Action(history.Snapshot)
)

// Checkpoint is a checkpoint's place in the tree.
type Checkpoint struct {
	ThreadTS string
	ParentTS string // empty for a root
	Nested   bool   // it has a checkpoint_ns, and so is never the latest
	Group    int64  // current_thread
}

// Blob is what is known of a blob without reading its data.
type Blob struct {
	ID           int64 // unique in its workflow, and rising in the order of writing
	ThreadTS     string
	ParentTS     string // filled in by Tree.Add
	Channel      string
	Version      string
	Action       Action
	SHA256       [32]byte
	StoredSize   int
	InflatedSize int
}

func (b *Blob) internal() *history.Blob {
	return &history.Blob{
		ID: b.ID, ThreadTS: b.ThreadTS, ParentTS: b.ParentTS, Channel: b.Channel, Version: b.Version,
		Action: history.Action(b.Action), SHA256: b.SHA256, StoredSize: b.StoredSize, InflatedSize: b.InflatedSize,
	}
}

// convert keeps a nil slice nil.
func convert[From, To any](from []From, each func(From) To) []To {
	if from == nil {
		return nil
	}
	to := make([]To, len(from))
	for i := range from {
		to[i] = each(from[i])
	}
	return to
}
