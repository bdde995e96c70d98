// Package fold holds chatfold's rules: how checkpoints chain, in which order their blobs fold, and
// what a chat history, a channel's state and its trace are. It does no I/O, reads no clock and knows no
// compression, so it gives the same bytes natively, in wazero and in a browser.
//
// Values are valid JSON text without surrounding white space. No type here may be shared between
// goroutines unless its comment says so.
package fold

// Version changes whenever the same blobs would fold into another history. That voids every cursor.
const Version = 1

// ChatChannel is the channel that holds the chat.
const ChatChannel = "ui_chat_log"

// Action says how a blob applies to its channel.
type Action string

const (
	// Delta appends to the channel.
	Delta Action = "conversation"
	// Snapshot holds the channel's whole value.
	Snapshot Action = "compaction"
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
