package summary

import (
	"cmp"
	"slices"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/visibility"
)

// Write is a new checkpoint, with its blobs of the chat and the status.
type Write struct {
	ThreadTS, ParentTS string
	ChannelKeys        []string // nil if every channel is live
	Chat, Status       []Blob
}

// Blob is a blob's value.
type Blob struct {
	Action  fold.Action
	Version string
	Text    string
}

// Advance is what a child of the latest checkpoint does to a summary. It follows the rules of package fold for
// the few kinds of write that need no history, and a property test holds the two together.
type Advance struct {
	LastMessage, Preview string // both stay as they are if LastMessage is empty
	FirstWords           string // counts if the summary has none yet
	Status               string
	WritesChat           bool
	// HidesLast says that a snapshot may have added messages. The rest of the summary stays right, so the next
	// delta makes it whole again.
	HidesLast bool

	// What the advance takes for granted, and its caller must check against the summary.
	KeepsStatus     bool // the status stays, so it must not be empty, and the parent must have the same current_thread
	NeedsNoChat     bool // a snapshot adds all of its entries only to a chat that has none
	NeedsFirstWords bool // a snapshot that was not read may have brought them, unless the summary has them
	NeedsUnforked   bool // LastMessage is a user's, and says that it has no alternatives
}

// Advances returns the ways to follow a write, of which the first counts whose needs the summary meets. There is
// none for a write whose effect cannot be told without the chat's history.
func Advances(w Write, view *fold.View) (ways []Advance) {
	var whole Advance
	if !whole.readStatus(w) {
		return nil
	}
	blobs := historyBlobs(w.Chat)
	afterSnapshots := 0
	for i, blob := range blobs {
		if isSnapshot(blob) {
			afterSnapshots = i + 1
		}
	}
	if afterSnapshots > 0 {
		past := whole
		past.WritesChat, past.NeedsFirstWords = true, true
		editsOrClears := !new(Advance).readChat(w, slices.DeleteFunc(slices.Clone(blobs[:afterSnapshots]), isSnapshot), view)
		if !editsOrClears && past.readChat(w, blobs[afterSnapshots:], view) {
			past.HidesLast = past.LastMessage == ""
			ways = append(ways, past)
		}
		// A snapshot seldom meets an empty chat, so a long one is not worth reading unless it has no parent.
		if afterSnapshots > 1 || w.ParentTS != "" && len(blobs[0].Text) > maxValueBytes {
			return ways
		}
		whole.NeedsNoChat = true
	}
	if whole.readChat(w, blobs, view) {
		ways = append(ways, whole)
	}
	return ways
}

func isSnapshot(blob Blob) bool { return blob.Action == fold.Snapshot }

func (a *Advance) readStatus(w Write) (known bool) {
	switch {
	case w.ChannelKeys != nil && !slices.Contains(w.ChannelKeys, fold.StatusChannel):
		return true
	case len(w.Status) == 0:
		a.KeepsStatus = true
		return true
	}
	blob := w.Status[0]
	a.Status = Kept(blob.Text)
	merges := blob.Action == fold.Delta && (rawjson.IsList(blob.Text) || rawjson.IsObject(blob.Text))
	return len(w.Status) == 1 && blob.Text != "" && !merges
}

// readChat takes blobs that add all of their entries.
func (a *Advance) readChat(w Write, blobs []Blob, view *fold.View) (known bool) {
	var last string
	for _, blob := range blobs {
		if !rawjson.IsList(blob.Text) {
			return false
		}
		a.WritesChat = true
		for _, item := range rawjson.Items(blob.Text) {
			if !rawjson.IsObject(item) {
				continue
			}
			entry := rawjson.Members(item)
			if rawjson.Members(entry.Get("chatfold")).Has("edit") {
				return false
			}
			if a.FirstWords == "" && rawjson.Unquote(entry.Get("message_type")) == "user" {
				a.FirstWords = Words(item)
			}
			last = item
		}
	}
	if last != "" {
		message := view.Message(last, &history.Stamp{ThreadTS: w.ThreadTS, ParentTS: w.ParentTS})
		a.LastMessage, a.Preview = Kept(string(message.Append(nil, 0))), Words(message.Text)
		a.NeedsUnforked = message.IsUser
	}
	return true
}

// historyBlobs returns one blob for each version: its first delta, or else its first snapshot.
func historyBlobs(blobs []Blob) (kept []Blob) {
	for _, blob := range blobs {
		at := slices.IndexFunc(kept, func(other Blob) bool { return other.Version == blob.Version })
		if at < 0 {
			kept = append(kept, blob)
		} else if kept[at].Action == fold.Snapshot && blob.Action == fold.Delta {
			kept = append(slices.Delete(kept, at, at+1), blob)
		}
	}
	return kept
}

// StatusFor returns the status as JSON, or NotKept. It is null for a viewer who may not see it.
func (s Summary) StatusFor(viewer visibility.Viewer) string {
	if !viewer.Gets(fold.StatusChannel, s.StatusRule) {
		return rawjson.Null
	}
	return cmp.Or(s.Status, rawjson.Null)
}
