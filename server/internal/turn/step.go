package turn

import (
	"cmp"
	"context"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/turn/format"
	"github.com/chatfold/chatfold/server/internal/turn/transcript"
)

// step is the field "turn" of a checkpoint's write.
type step struct {
	settings
	transcript.Step
	// First says that the adapter read the parent, and did not write it.
	First bool `json:"first"`
	// Again is random, and says that a stored checkpoint's chat is made anew, after its ancestors' was.
	Again string `json:"again"`
	// Usage is that of its new messages, if no run has watched their calls.
	Usage format.JSON `json:"usage"`
}

// Written is what an adapter learns of its step.
type Written struct {
	// Held are the drafts whose entries wait. Those of the step's other messages may be dropped.
	Held     []string `json:"held,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Write stores a checkpoint of an adapter's, with what it adds to the chat.
func (s *Service) Write(ctx context.Context, workflow int64, body ingest.Fields) (header store.Header, written Written, err error) {
	err = s.Store.Batch(ctx, workflow, func(ctx context.Context) (err error) {
		header, written, err = s.writeStep(ctx, workflow, body)
		return err
	})
	return header, written, err
}

func (s *Service) writeStep(ctx context.Context, workflow int64, body ingest.Fields) (header store.Header, written Written, err error) {
	var request step
	options, err := s.read(body.Members().Get("turn"), &request, &request.settings)
	if err != nil {
		return header, written, err
	}
	header, err = s.Writer.WriteWith(ctx, workflow, body, func(header *store.Header) ([]text.NewBlob, error) {
		if header.Namespace != "" {
			return nil, nil
		}
		if request.First && !body.Has("run") {
			if err := s.endLost(ctx, workflow, request.settings, options); err != nil {
				return nil, err
			}
		}
		chat, err := s.Chats.Open(ctx, workflow)
		if err != nil {
			return nil, err
		}
		if err := s.putUnderNote(ctx, chat, header, request.Format); err != nil {
			return nil, err
		}
		parent, err := s.recordedPlaceAt(ctx, chat, header.ParentTS, options.Format)
		if err != nil {
			return nil, err
		}
		request.ID, request.Time = header.ThreadTS, cmp.Or(request.Time, now())
		page := transcript.Advance(parent.Chat, request.Step, options)
		written.Warnings = page.Warnings
		for _, held := range page.Record.Held {
			if draft := held.Entry.Get("chatfold.draft").Str; draft != "" {
				written.Held = append(written.Held, draft)
			}
		}
		return request.blobsOf(page, parent), cmp.Or(ingest.CheckName("turn.again", request.Again, ingest.MaxName/2), parent.check(page))
	})
	if err != nil {
		return header, written, err
	}
	return header, written, s.AddUsage(ctx, workflow, request.Format, string(request.Usage), timeOf(request.Time))
}

// blobsOf gives a chat that is made anew another version, since the first blob of each stays. Its first entries follow
// a delta that is no list, which clears what was there.
func (s step) blobsOf(page transcript.Page, parent *place) (blobs []text.NewBlob) {
	if s.Again != "" && len(parent.Recent) == 0 && len(page.Entries) > 0 {
		blobs = append(blobs, blob(fold.ChatChannel, s.Again+" clear", fold.Delta, rawjson.Null))
	}
	inherits := parent.sends && len(page.Entries) == 0
	if inherits && s.Again == "" && sameRecord(page.Record, parent.Record) {
		page.Record = transcript.Record{}
	} else if (inherits || s.Again != "" && parent.chat.Wrote(s.ID, recordChannel)) && page.Record.IsEmpty() {
		blobs = append(blobs, blob(recordChannel, s.Again, fold.Snapshot, "{}"))
	}
	return append(blobs, blobsOf(page, s.Again)...)
}

// putUnderNote makes the latest checkpoint a header's parent, if that is a note on the state that it goes on from. One
// that is sent again stays where it is.
func (s *Service) putUnderNote(ctx context.Context, chat *chats.Chat, header *store.Header, formatName string) error {
	parent := chat.Latest.Cursor.ThreadTS
	if chat.Has(header.ThreadTS, fold.TopLevel) {
		stored, err := s.positionAt(ctx, chat.ID, header.ThreadTS)
		if err != nil {
			return err
		}
		parent = stored.ParentTS
	}
	if parent == header.ParentTS || !noteName.MatchString(parent) || !chat.Has(parent, fold.TopLevel) {
		return nil
	}
	at, err := s.positionAt(ctx, chat.ID, parent)
	if has := at.kept().Format; has != "" {
		return otherFormat(has, formatName)
	} else if err == nil && at.note != nil && at.note.State == header.ParentTS {
		header.Checkpoint = rawjson.Members(header.Checkpoint).Without(agentParentField).With(agentParentField, rawjson.QuoteOrNull(header.ParentTS)).String()
		header.ParentTS = parent
	}
	return err
}
