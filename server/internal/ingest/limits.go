package ingest

// Limits that the format fixes.
const (
	MaxBlobs      = 100
	MaxChannels   = 100
	MaxName       = 255 // characters
	maxNamespace  = 4096
	maxKeys       = 50_000   // of an object that a write's validation takes apart
	maxGoalLength = 64 << 10 // bytes
	// Each costs a fold memory, however short it is, and a blob that cannot be folded ends a chat.
	maxChatItems = 1_000_000
	// Of the objects that a write's blobs hold at their top level. Each costs a read of the state memory.
	maxStateKeys = 1_000_000
	// A write's blobs may inflate to so many times the limit of one.
	maxInflatedBlobs = 4
)

// Limits are those that an operator sets. Sizes are in bytes.
type Limits struct {
	Blob, Inflated, Body int
	Depth                int
	// These bound a whole workflow, so that any that is accepted can be opened.
	ChatEntries, ChatBytes, ChatRows int
}
