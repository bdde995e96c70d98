package turn

import (
	"context"
	"maps"
	"slices"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/turn/format"
	"github.com/chatfold/chatfold/server/internal/turn/transcript"
)

var emptyChat = transcript.Chat{Find: func(string) (transcript.Stored, bool) { return transcript.Stored{}, false }}

// place is the chat as it stands at a top-level checkpoint.
type place struct {
	transcript.Chat
	chat *chats.Chat
	// all returns the chat's entries, which are read only if they are needed. A failure to read them is kept in err.
	all func() []transcript.Stored
	err error
	// sends says that it is a note whose record is implied.
	sends bool
}

// placeAt takes a checkpoint that has not arrived for one with an empty chat. It leaves the Record out.
func placeAt(ctx context.Context, chat *chats.Chat, threadTS string) (*place, error) {
	p := &place{Chat: emptyChat, chat: chat, all: func() []transcript.Stored { return nil }}
	chain := chat.Chain(threadTS, fold.TopLevel)
	if chain == nil {
		return p, nil
	}
	history, err := chat.History(ctx, chain)
	if err != nil {
		return nil, err
	}
	newest := func(count int) (entries []transcript.Stored) {
		for message, err := range history.Newest(ctx, count) {
			if p.err = err; err == nil {
				entries = append(entries, transcript.Stored{JSON: format.JSON(message.Text)})
			}
		}
		return entries
	}
	p.Recent = recent(newest, history.Total())
	byID, indexed, scans := map[string]transcript.Stored{}, 0, 0
	p.all = func() []transcript.Stored { return newest(history.Total()) }
	p.Find = func(id string) (transcript.Stored, bool) {
		// Most ids are new, and most others are recent. But one step may also ask for as many as the chat has.
		const mostScans = 16
		if scans++; scans <= mostScans && !history.MayHave(id) {
			return transcript.Stored{}, false
		}
		for {
			if entry, found := byID[id]; found || indexed >= history.Total() {
				return entry, found
			}
			indexed = max(8, 8*indexed)
			for _, entry := range newest(indexed) {
				byID[entry.ID()] = entry
			}
		}
	}
	return p, p.err
}

// recent returns the entries from the user's last message on.
func recent(newest func(count int) []transcript.Stored, total int) []transcript.Stored {
	const enough = 4096
	for count := 8; ; count *= 8 {
		entries := newest(count)
		for i, entry := range slices.Backward(entries) {
			if entry.Speaker() == format.User {
				return entries[i:]
			}
		}
		if count >= min(total, enough) {
			return entries
		}
	}
}

// check returns why a page that was made from the place cannot be stored yet.
func (p *place) check(page transcript.Page) error {
	if p.err == nil && page.Unmapped != nil {
		return &Ask{Entries: page.Unmapped}
	}
	return p.err
}

// blobsOf puts the attachments first, so that no reader sees an entry before what it names. There is no chat blob
// without entries: every checkpoint that has one counts as an attempt.
func blobsOf(page transcript.Page, version string) (blobs []text.NewBlob) {
	const mostFiles = 2000 // a statement takes no more parameters
	ids := slices.Sorted(maps.Keys(page.Files))
	for _, id := range ids[:min(len(ids), mostFiles)] {
		blobs = append(blobs, blob(fold.AttachmentChannel, id, fold.Snapshot, format.Encode(page.Files[id])))
	}
	if !page.Record.IsEmpty() {
		blobs = append(blobs, blob(recordChannel, version, fold.Snapshot, format.Encode(page.Record)))
	}
	if len(page.Entries) > 0 {
		blobs = append(blobs, chatBlob(page.Entries, version))
	}
	return blobs
}

func chatBlob(entries []transcript.Stored, version string) text.NewBlob {
	texts := make([]string, len(entries))
	for i, entry := range entries {
		texts[i] = string(entry.JSON)
	}
	made := blob(fold.ChatChannel, version, fold.Delta, rawjson.List(texts))
	made.Items = len(entries)
	return made
}

func blob(channel, version string, action fold.Action, value string) text.NewBlob {
	return text.NewBlob{Channel: channel, Version: version, Action: action}.WithText(value)
}
