package turn

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/turn/format"
	"github.com/chatfold/chatfold/server/internal/turn/transcript"
)

// recordChannel holds a checkpoint's transcript.Record, if it has one. No checkpoint lists it, so it is in no state.
//
// Every turn would have two that say only that the user's message is not in the state yet: on the note that adds it, and
// on the agent's checkpoint with its input. Those are implied: the note says that it Sends, and a checkpoint of the
// agent's right under it has the same record, unless it writes a record or entries.
const recordChannel = "chatfold:turn"

// impliedRecord is that of a note that Sends an entry.
func impliedRecord(f format.Format, sent transcript.Stored) transcript.Record {
	return transcript.Record{Unsent: []format.JSON{format.JSON(f.UserMessage(sent.ID(), sent.Get("content").Str, nil))}}
}

func sameRecord(a, b transcript.Record) bool { return format.Encode(a) == format.Encode(b) }

// recordedPlaceAt is placeAt with the Record.
func (s *Service) recordedPlaceAt(ctx context.Context, chat *chats.Chat, threadTS string, f format.Format) (p *place, err error) {
	if p, err = placeAt(ctx, chat, threadTS); err != nil {
		return nil, err
	} else if len(p.Recent) != 1 || chat.Wrote(threadTS, recordChannel) {
		p.Record, err = storedRecord(ctx, chat, threadTS)
		return p, err
	}
	sentAt := p.Recent[0].Get("thread_ts").Str
	if !noteName.MatchString(sentAt) || sentAt != threadTS && chat.Wrote(threadTS, fold.ChatChannel) {
		return p, nil
	}
	at, err := s.positionAt(ctx, chat.ID, threadTS)
	if at.note == nil && at.ParentTS == sentAt {
		at, err = s.positionAt(ctx, chat.ID, sentAt)
	}
	if at.note != nil && at.note.Sends {
		p.Record, p.sends = impliedRecord(f, p.Recent[0]), sentAt == threadTS
	}
	return p, err
}

func storedRecord(ctx context.Context, chat *chats.Chat, threadTS string) (record transcript.Record, err error) {
	if !chat.Wrote(threadTS, recordChannel) {
		return record, nil
	}
	channels := []string{recordChannel}
	state, err := chat.States(ctx, []store.Header{{ThreadTS: threadTS, ChannelKeys: channels}}, channels).Next(ctx)
	if err != nil || len(state) == 0 {
		return record, err
	}
	var value []byte
	for piece := range state[0].Value.Pieces() {
		value = append(value, piece...)
	}
	if json.Unmarshal(value, &record) != nil {
		return record, fmt.Errorf("the value of %s is no record", recordChannel)
	}
	return record, nil
}
