package turn

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/turn/format"
	"github.com/chatfold/chatfold/server/internal/turn/transcript"
)

// The channels of a stateless agent's conversation.
const (
	messagesChannel = "messages"
	stateChannel    = "state"
)

// kept is what a note says of a stateless agent's conversation. In such a chat every checkpoint is a note.
type kept struct {
	Format string      `json:"format,omitempty"`
	Memo   format.JSON `json:"memo,omitempty"`
	// Run wrote the note, and Saved counts its events so far.
	Run   string `json:"run,omitempty"`
	Saved int    `json:"saved,omitempty"`
	// Follows was the latest checkpoint when the run's action came.
	Follows string `json:"follows,omitempty"`
	// Asked is the run that raised the interrupts, while only some of them are answered.
	Asked string `json:"asked,omitempty"`
	// Ends says that it is the run's last, and IsRecovered that it was made of the run's drafts.
	Ends        bool `json:"ends,omitempty"`
	IsRecovered bool `json:"recovered,omitempty"`
}

func (p position) kept() kept {
	if p.note == nil {
		return kept{}
	}
	return p.note.kept
}

// conversations reads and writes a stateless agent's conversation, for one request.
type conversations struct {
	*notes
	settings
	protocol format.Stateless
}

// version is a conversation, and where it is stored.
type version struct {
	format.Conversation
	at position
}

func otherFormat(has, wanted string) error {
	return refusal.Conflict("other_format", "This chat has the format "+has+", and takes no turn of "+wanted+".")
}

// checkFormat refuses a chat that anything else has written to.
func (c conversations) checkFormat(ctx context.Context) error {
	has := c.latest.kept().Format
	if has == c.Format || c.latest.ThreadTS == "" {
		return nil
	} else if has != "" {
		return otherFormat(has, c.Format)
	}
	state, err := c.positionAt(ctx, c.chat.ID, c.latest.state())
	if err != nil {
		return err
	}
	for name, known := range c.Formats {
		if _, isIts := known.State(state.Checkpoint); isIts {
			return otherFormat(name, c.Format)
		}
	}
	if state.ThreadTS == "" { // its first message has not reached its state
		return otherFormat(strings.Join(slices.Sorted(maps.Keys(c.Formats)), " or "), c.Format)
	}
	return refusal.Conflict("other_format", "Another kind of writer keeps this chat, so it takes no turn of "+c.Format+".")
}

func (c conversations) versionAt(ctx context.Context, at position) (version, error) {
	v := version{format.Conversation{Memo: at.kept().Memo}, at}
	if len(at.ChannelKeys) == 0 {
		return v, nil
	}
	channels, err := c.chat.States(ctx, []store.Header{at.Header}, nil).Next(ctx)
	for _, channel := range channels {
		if channel.Name == messagesChannel {
			v.Messages = rawjson.ItemsOf(channel.Value.String())
		} else {
			v.State = format.JSON(channel.Value.String())
		}
	}
	return v, err
}

func (c conversations) versionOf(ctx context.Context, threadTS string) (version, error) {
	at, err := c.positionAt(ctx, c.chat.ID, threadTS)
	if err != nil {
		return version{}, err
	}
	return c.versionAt(ctx, at)
}

// change is the step from a stored conversation to the next.
type change struct {
	format.Conversation
	note note
	// isAttempt makes it one although it has no entries yet, so that the earlier one stays within reach.
	isAttempt bool
}

func (v version) differsFrom(next format.Conversation) bool {
	return v.State != next.State || v.Memo != next.Memo || !slices.Equal(v.Messages, next.Messages)
}

// store writes a note with what has changed, in the agent's form and as entries.
func (c conversations) store(ctx context.Context, before version, next change) (version, error) {
	next.note.Format = c.Format
	// A chat's first message gets a parent, under which its edits count as alternatives.
	if before.at.ThreadTS == "" {
		if err := c.put(ctx, before.at, &note{kept: kept{Format: c.Format}}, nil, nil); err != nil {
			return before, err
		}
		before.at = c.latest
	}
	same := 0
	for same < min(len(before.Messages), len(next.Messages)) && before.Messages[same] == next.Messages[same] {
		same++
	}
	from := same
	if next.note.Saved > 0 { // events may change only the memo, and with it the status of the last entry
		from = max(0, min(same, len(next.Messages)-1))
	}
	page, err := c.pageOf(ctx, before, next, from)
	if err != nil {
		return before, err
	}
	blobs := blobsOf(page, "")
	if next.isAttempt && page.Entries == nil {
		blobs = append(blobs, chatBlob(nil, ""))
	}
	channels, blobs := []string{messagesChannel}, append(blobs, messageBlobs(before.Messages, next.Messages, same)...)
	if next.State != "" {
		channels = append(channels, stateChannel)
	}
	if next.State != "" && next.State != before.State {
		blobs = append(blobs, blob(stateChannel, "", fold.Snapshot, string(next.State)))
	}
	next.note.Memo = next.Memo
	err = c.put(ctx, before.at, &next.note, channels, blobs)
	return version{next.Conversation, c.latest}, err
}

func messageBlobs(before, after []string, same int) []text.NewBlob {
	switch {
	case same < len(before) || len(before) == 0:
		return []text.NewBlob{blob(messagesChannel, "", fold.Snapshot, rawjson.List(after))}
	case same < len(after):
		return []text.NewBlob{blob(messagesChannel, "", fold.Delta, rawjson.List(after[same:]))}
	}
	return nil
}

// pageOf gives the entries that the messages from a position on have gained, and edits of those that have changed.
func (c conversations) pageOf(ctx context.Context, before version, next change, from int) (transcript.Page, error) {
	page, time := transcript.Page{Files: map[string]format.File{}}, now()
	had := map[string]string{}
	for _, message := range c.protocol.Entries(before.Conversation, min(from, len(before.Messages)), c.Reasoning) {
		had[message.Entry.ID] = looksOf(*message.Entry)
	}
	var chat *place
	for _, message := range c.protocol.Entries(next.Conversation, from, c.Reasoning) {
		entry := *message.Entry
		looked, isOld := had[entry.ID]
		if isOld && looked == looksOf(entry) {
			continue
		}
		entry.Timestamp, entry.Own.Edit, entry.Own.Draft = time, isOld || entry.Own.Edit, ""
		if key := message.Entry.Own.Draft; key != "" && next.note.Run != "" {
			entry.Own.Draft = draftPrefix(next.note.Run) + key
		}
		if isOld && chat == nil {
			var err error
			if chat, err = c.placeOf(ctx, before.at); err != nil {
				return page, err
			}
		}
		if isOld {
			old := chat.newest(entry.ID)
			entry.Timestamp, entry.Own.Draft = cmp.Or(old.Get("timestamp").Str, time), old.Get("chatfold.draft").Str
		}
		maps.Copy(page.Files, message.Files)
		page.Entries = append(page.Entries, transcript.Stored{JSON: format.JSON(format.Encode(entry))})
	}
	if chat != nil {
		return page, chat.err
	}
	return page, nil
}

func looksOf(entry format.Entry) string {
	entry.Own.Draft, entry.Own.Edit = "", false
	return format.Encode(entry)
}

// placeOf also takes a note that this request has written.
func (c conversations) placeOf(ctx context.Context, at position) (_ *place, err error) {
	if !c.chat.Has(at.ThreadTS, fold.TopLevel) {
		if c.chat, err = c.Chats.Open(ctx, c.chat.ID); err != nil {
			return nil, err
		}
	}
	return placeAt(ctx, c.chat, at.ThreadTS)
}

// newest reads the whole chat only for an entry from before the last turn.
func (p *place) newest(id string) transcript.Stored {
	if at := lastIndex(p.Recent, func(entry transcript.Stored) bool { return entry.ID() == id }); at >= 0 {
		return p.Recent[at]
	}
	entry, _ := p.Find(id)
	return entry
}

// draftPrefix goes before a format's keys, since browsers take a key that has become an entry to be used up.
func draftPrefix(run string) string { return digestOf(run)[:8] + ":" }

// recovered adds to a conversation what a run's drafts show, less those that have become entries.
func (c conversations) recovered(ctx context.Context, v version, run string) (format.Conversation, error) {
	drafts, err := c.draftsOf(ctx, c.chat.ID, run)
	if err != nil {
		return v.Conversation, err
	}
	chat, err := c.placeOf(ctx, v.at)
	if err != nil {
		return v.Conversation, err
	}
	drafts = slices.DeleteFunc(drafts, func(draft format.Draft) bool {
		return slices.ContainsFunc(chat.Recent, func(entry transcript.Stored) bool { return entry.Get("chatfold.draft").Str == draft.Key })
	})
	for i := range drafts {
		drafts[i].Key = strings.TrimPrefix(drafts[i].Key, draftPrefix(run))
	}
	return c.protocol.Recover(v.Conversation, drafts), nil
}
