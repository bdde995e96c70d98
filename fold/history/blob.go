// Package history is the fold of a chat's blobs into the messages that it shows. It is all that the
// WebAssembly module holds, so every import here adds to what a browser downloads.
//
// Values are valid JSON text without surrounding white space. No type here may be shared between
// goroutines unless its comment says so.
package history

// Version changes whenever the same blobs would fold into other steps. That voids every cursor.
const Version = 1

// Action says how a blob applies to its channel.
type Action string

const (
	// Delta appends to the channel.
	Delta Action = "conversation"
	// Snapshot holds the channel's whole value.
	Snapshot Action = "compaction"
)

// Blob is what is known of a blob without reading its data.
type Blob struct {
	ID           int64 // unique in its workflow, and rising in the order of writing
	ThreadTS     string
	ParentTS     string // filled in by the tree
	Channel      string
	Version      string
	Action       Action
	SHA256       [32]byte
	StoredSize   int
	InflatedSize int
}
