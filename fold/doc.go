// Package fold holds chatfold's rules: how checkpoints chain, in which order their blobs fold, and
// what a channel's state and its trace are. The chat's history is folded by the package history. Neither
// does I/O, reads a clock or knows compression.
//
// docs/folding.md tells the rules by example. These are the finer ones:
//
//   - Keys and ids compare by value, however they are escaped, and of a repeated key the last counts.
//   - A message_id of null or false is none. An entry without one is matched by its fields, where absent counts as
//     null, 1 equals 1.0, and thread_ts, parent_ts and alternative_count are left out.
//   - A delta and a snapshot that share a checkpoint and a version fold at the place of the delta in a history, and of
//     the first of the two in a state or a trace. A parent that arrives late folds after its child.
//   - Where no ancestor wrote to the chat, the chat parent is the topmost parent_ts. A root has none.
//   - A state whose chain stops at a missing parent is incomplete, unless it has a checkpoint with the WholeVersion or a
//     snapshot of every live channel. A trace takes no notice of which channels are live.
//
// Values are valid JSON text without surrounding white space. No type here may be shared between
// goroutines unless its comment says so.
package fold

import "github.com/chatfold/chatfold/fold/history"

// The channels that have a meaning here.
const (
	// ChatChannel holds the chat.
	ChatChannel = "ui_chat_log"
	// StatusChannel holds what the agent is doing.
	StatusChannel = "status"
	// AttachmentChannel holds the files that entries name, one to a version. It is no part of a state.
	AttachmentChannel = "chatfold:attachment"
)

// WholeVersion starts the version of a snapshot whose checkpoint holds its entire state. That state, and
// those of its descendants, take nothing from its ancestors, even if they arrive later.
const WholeVersion = "whole:"

// Checkpoint is a checkpoint's place in the tree.
type Checkpoint struct {
	ThreadTS string
	ParentTS string // empty for a root
	Nested   bool   // it has a checkpoint_ns, and so is never the latest
	Group    int64  // current_thread
}

// The nouns that all rules share are defined in the package history, since the module needs them.
type (
	// Blob is what is known of a blob without reading its data.
	Blob = history.Blob
	// Action says how a blob applies to its channel.
	Action = history.Action
	// View is what a reader may see of an entry.
	View = history.View
)

// Their constants.
const (
	Version  = history.Version
	Delta    = history.Delta
	Snapshot = history.Snapshot
)

// NewView returns the standard view, showing these fields too and hiding these categories too.
func NewView(fields, hiddenCategories []string) *View {
	return history.NewView(fields, hiddenCategories)
}
