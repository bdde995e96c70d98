package live

import (
	"context"
	"encoding/json"
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/items"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/lists"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/visibility"
)

// round is one look at a workflow, and what subscribers have loaded of it so far. The budget counts all
// of that once, however many they are.
type round struct {
	loads        context.Context // for what its sockets load together
	release      func()
	err          error
	chat         *chats.Chat
	alternatives field
	frames       frames

	// Under the topic's mutex.
	began int64
	users int

	mutex    sync.Mutex
	items    map[int64]string   // by blob id; empty for a blob that must come as a step
	values   map[string]field   // channel_values, by the channels asked for
	choice   *visibility.Choice // nil until a socket asks for channels
	shared   map[auth.ShareToken]*fold.Chain
	feedback string // empty until a socket lacks it
}

// field is the value of a field that is sent only when it changes. A socket remembers just its
// fingerprint, or an idle one would hold a whole copy.
type field struct {
	pieces      []string
	fingerprint uint64
}

var fingerprintSeed = maphash.MakeSeed()

func newField(pieces ...string) field {
	var hash maphash.Hash
	hash.SetSeed(fingerprintSeed)
	for _, piece := range pieces {
		_, _ = hash.WriteString(piece)
	}
	return field{pieces, hash.Sum64()}
}

var emptyObject = newField("{}")

func newRound(loads context.Context, release func(), chat *chats.Chat, err error) *round {
	r := &round{
		loads: loads, release: release, chat: chat, err: err,
		alternatives: emptyObject, items: map[int64]string{}, values: map[string]field{}, shared: map[auth.ShareToken]*fold.Chain{},
	}
	if err == nil && len(chat.Latest.Alternatives) > 0 {
		text, _ := json.Marshal(chat.Latest.Alternatives)
		r.alternatives = newField(string(text))
	}
	return r
}

const (
	largestSnapshotItem = 64 << 10
	// A longer backlog comes as steps from the cache, which loads no blob.
	maxBacklogBlobs, maxBacklogBytes = 64, 512 << 10
)

// blobItems returns an item for each of the blobs that a client may fold itself, and "" for the others.
// For a long backlog it returns none.
func (r *round) blobItems(view *fold.View, blobs []*fold.Blob) ([]string, error) {
	if len(blobs) > maxBacklogBlobs {
		return nil, nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var wanted []*fold.Blob
	size := 0
	for _, blob := range blobs {
		if blob.Action == fold.Snapshot && blob.InflatedSize > largestSnapshotItem {
			continue
		}
		if _, loaded := r.items[blob.ID]; !loaded {
			wanted = append(wanted, blob)
		}
		size += blob.InflatedSize
	}
	if size > maxBacklogBytes {
		return nil, nil
	}
	texts, err := r.chat.Texts(r.loads, wanted)
	if err != nil {
		return nil, err
	}
	for _, blob := range wanted {
		value, item := texts[blob.ID], ""
		// The view may hide the very field that tells two entries without ids apart.
		if blob.Action == fold.Delta || !history.HasEntryWithoutID(value) {
			item = string(items.AppendBlob(nil, blob, view.Value(value)))
		}
		r.items[blob.ID] = item
	}
	sent := make([]string, len(blobs))
	for i, blob := range blobs {
		sent[i] = r.items[blob.ID]
	}
	return sent, nil
}

// feedbackList returns the feedback for a socket that is to have a stamp. It may be newer, and another round then follows.
func (r *round) feedbackList(database *store.Store, stamp int64) (string, error) {
	if stamp == 0 {
		return "[]", nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.feedback == "" {
		all, err := database.Unlocked(r.chat.ID).Feedback(r.loads)
		if err == nil {
			err = holdLoaded(r.loads, store.FeedbackSize(all))
		}
		if err != nil {
			return "", err
		}
		r.feedback = lists.FeedbackList(all)
	}
	return r.feedback, nil
}

var errUnreadableChannel = closeWith(closeBadMessage, "channels holds one that a reader token may not read (--reader-channel)")

// readable returns those of the asked channels that a viewer gets. A saver may name other ones in its next
// checkpoint, so only what the server's own list forbids is an error. Call it under the mutex.
func (r *round) readable(viewer visibility.Viewer, asked []string) (channels []string, err error) {
	if r.choice == nil {
		latest, err := r.chat.Channels(r.loads)
		if err != nil {
			return nil, err
		}
		r.choice = &latest.Readers
	}
	if slices.Contains(asked, visibility.AllShown) {
		asked = viewer.Expand(asked, *r.choice)
	}
	for _, channel := range asked {
		if viewer.Gets(channel, r.choice.Rule(channel)) {
			channels = append(channels, channel)
		} else if !r.choice.BySaver {
			return nil, errUnreadableChannel
		}
	}
	return channels, nil
}

// channelValues copies no value: its pieces are the cache's own text.
func (r *round) channelValues(viewer visibility.Viewer, asked []string) (field, error) {
	if len(asked) == 0 || r.chat.Latest.Cursor.ThreadTS == "" { // an empty workflow may yet become a saver's
		return emptyObject, nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	channels, err := r.readable(viewer, asked)
	if len(channels) == 0 {
		return emptyObject, err
	}
	key := strings.Join(channels, "\x00")
	if values, loaded := r.values[key]; loaded {
		return values, nil
	}
	object, err := r.chat.Values(r.loads, channels)
	if err != nil {
		return field{}, err
	}
	pieces, size, separator := []string{"{"}, 0, ""
	for _, channel := range object {
		pieces = append(pieces, separator+rawjson.Quote(channel.Name)+":", channel.Value)
		size, separator = size+len(channel.Value), ","
	}
	if err := holdLoaded(r.loads, size); err != nil {
		return field{}, err
	}
	r.values[key] = newField(append(pieces, "}")...)
	return r.values[key], nil
}
