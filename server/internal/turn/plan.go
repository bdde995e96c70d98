package turn

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/turn/format"
	"github.com/chatfold/chatfold/server/internal/turn/transcript"
)

// Plan is what an adapter is to run.
type Plan struct {
	Do Task `json:"do"`
	// From is the checkpoint to go on from, or empty to begin afresh. Newest is the agent's greatest. If the two differ,
	// the run forks.
	From   string `json:"from"`
	Newest string `json:"newest"`
	// Messages are the user's, for Send. Saved says that they are in the chat, so that the action is accepted.
	Messages []format.JSON `json:"messages,omitempty"`
	Saved    bool          `json:"saved,omitempty"`
	// Answers are for Resume, by the ids of interrupts.
	Answers map[string]format.JSON `json:"answers,omitempty"`
	// Closes says that the turn at From may be unfinished, and must then be closed first.
	Closes bool `json:"closes,omitempty"`
	// FollowsLost says that a process died in this turn, and took with it what it had seen.
	FollowsLost bool `json:"follows_lost,omitempty"`
	// Input is a stateless agent's, for Call. Memo goes with its first events.
	Input format.JSON `json:"input,omitempty"`
	Memo  string      `json:"memo,omitempty"`
	// Header is that of From, if the adapter wants it and needs no more to check what it remembers. Epoch is the workflow's.
	Header format.JSON `json:"header,omitempty"`
	Epoch  int64       `json:"epoch,omitempty"`
}

// Task is what a plan gives the agent as input.
type Task string

// With Continue there is no input, and with Nothing the agent does not run.
const (
	Send     Task = "send"
	Resume   Task = "resume"
	Continue Task = "continue"
	Nothing  Task = "nothing"
	Call     Task = "call"
)

// course is what an action comes to. It is found before the run begins, so that a refused action changes nothing.
type course struct {
	Plan
	// fork is where the chat goes on, if that is not at the latest checkpoint.
	fork *position
	// message is the user's new one, if any.
	message string
	// regenerates says that the fork is for another answer to the same message.
	regenerates bool
	// answered are the answers as the browser gave them.
	answered []transcript.Answer
}

func (s *start) courseOf(ctx context.Context) (course, error) {
	switch a := s.action; a.kind {
	case send:
		return s.sendCourse(ctx)
	case answer:
		return s.answerCourse()
	case edit, retry:
		return s.againCourse(ctx)
	case resume:
		if !s.isReplay && (s.last.ID != a.run || s.last.State != store.Failed && s.last.State != store.Lost) {
			return course{}, errOutOfDate
		}
		return course{Plan: Plan{Do: Continue}}, nil
	}
	return course{Plan: Plan{Do: Nothing}}, nil // the application runs its agent itself
}

// stillWaits is false if the application has gone on with the thread outside any run.
func (s *start) stillWaits() bool {
	return s.last.State == store.Waiting && s.last.ThreadTS == s.latest.ThreadTS
}

func (s *start) sendCourse(ctx context.Context) (course, error) {
	a := s.action
	c := course{Plan: Plan{Do: Send, Closes: true}, message: s.format.UserMessage(a.newMessageID(), a.text, a.files)}
	if a.from == "" && s.stillWaits() {
		return c, errWaiting
	} else if a.from == "" || a.from == s.latest.ThreadTS {
		return c, nil
	}
	leaf, err := s.positionAt(ctx, s.chat.ID, a.from)
	c.fork = &leaf
	return c, err
}

func (s *start) answerCourse() (course, error) {
	c := course{Plan: Plan{Do: Resume, Answers: map[string]format.JSON{}}}
	var interrupts []format.Interrupt
	if !s.isReplay && (s.last.ID != s.action.run || !s.stillWaits()) || json.Unmarshal([]byte(s.last.Interrupts), &interrupts) != nil {
		return c, errOutOfDate
	}
	for id, given := range s.action.answers {
		at := slices.IndexFunc(interrupts, func(interrupt format.Interrupt) bool { return interrupt.ID == id })
		if at < 0 {
			return c, errOutOfDate
		}
		value, err := s.format.Resume(interrupts[at], given)
		if err != nil {
			return c, invalid("%v", err)
		}
		c.Answers[id] = format.JSON(value)
		c.answered = append(c.answered, transcript.Answer{Interrupt: gjson.Parse(string(interrupts[at].Value)), Given: given})
		if id == format.Breakpoint && given.Get("decisions.0.type").Str == "approve" {
			return course{Plan: Plan{Do: Continue}}, nil
		} else if id == format.Breakpoint {
			return course{Plan: Plan{Do: Nothing, Closes: true}}, nil
		}
	}
	return c, nil
}

// againCourse retries or edits a user's message, or regenerates the answer to one.
func (s *start) againCourse(ctx context.Context) (course, error) {
	asked, following, err := s.questionOf(ctx, s.action.threadTS, func(entry transcript.Stored) bool { return entry.ID() == s.action.messageID })
	if err != nil {
		return course{}, err
	} else if following != nil {
		if c, err := s.regenerateCourse(ctx, asked, *following); c.regenerates || err != nil {
			return c, err
		}
	}
	return s.resendCourse(ctx, asked)
}

// questionOf finds the last entry at a checkpoint that is a target, and returns the user's message that it is or that
// it answers. For an answer it also returns the entry that follows that message.
func (s *start) questionOf(ctx context.Context, threadTS string, isTarget func(transcript.Stored) bool) (asked transcript.Stored, following *transcript.Stored, err error) {
	chat, err := placeAt(ctx, s.chat, threadTS)
	if err != nil {
		return asked, nil, err
	}
	entries := chat.all()
	target := lastIndex(entries, isTarget)
	at := lastIndex(entries[:target+1], func(entry transcript.Stored) bool { return entry.Speaker() == format.User })
	switch {
	case chat.err != nil:
		return asked, nil, chat.err
	case target < 0:
		return asked, nil, errNotInChat
	case at < 0:
		return asked, nil, invalid("No message of yours comes before this one.")
	case at < target && s.action.kind == edit:
		return asked, nil, invalid("Only your own messages can be edited.")
	case at < target:
		following = &entries[at+1]
	}
	return entries[at], following, nil
}

func lastIndex(entries []transcript.Stored, is func(transcript.Stored) bool) int {
	for i, entry := range slices.Backward(entries) {
		if is(entry) {
			return i
		}
	}
	return -1
}

// regenerateCourse forks at the last checkpoint that wrote to the chat before the answer, so that a guardrail's edit of
// the question is no part of an attempt. It finds none where the two were saved together.
func (s *start) regenerateCourse(ctx context.Context, asked, following transcript.Stored) (course, error) {
	answeredAt := following.Get("thread_ts").Str
	var fork string
	for _, blob := range s.chat.Chain(answeredAt, fold.TopLevel).Blobs {
		if blob.ThreadTS != answeredAt {
			fork = blob.ThreadTS
		}
	}
	if answeredAt == asked.Get("thread_ts").Str || fork == "" {
		return course{}, nil
	}
	at, err := s.positionAt(ctx, s.chat.ID, fork)
	if err != nil {
		return course{}, err
	}
	state, err := s.stateOf(ctx, at)
	if err != nil {
		return course{}, err
	}
	there, err := s.recordedPlaceAt(ctx, s.chat, fork, s.format)
	if err != nil {
		return course{}, err
	}
	return course{Plan: Plan{Do: Continue}, fork: &at, regenerates: state.HasNextStep || there.Record.Unsent != nil}, nil
}

// resendCourse takes the message as the agent had it, with its attachments in the form in which they were sent.
func (s *start) resendCourse(ctx context.Context, asked transcript.Stored) (c course, err error) {
	at, err := s.positionAt(ctx, s.chat.ID, asked.Get("thread_ts").Str)
	if err != nil {
		return c, err
	}
	there, err := s.recordedPlaceAt(ctx, s.chat, at.ThreadTS, s.format)
	if err != nil {
		return c, err
	}
	original := string(there.Record.FindUnsent(asked.ID()))
	if original == "" {
		if original, err = s.messageInState(asked.ID(), at.state()); err != nil {
			return c, err
		}
	}
	if original == "" && asked.Get(`chatfold.parts.#(type=="attachment")`).Exists() {
		return c, refuse(http.StatusGone, "The agent no longer has this message's attachments. Send them in a new message.")
	} else if original == "" {
		original = s.format.UserMessage(asked.ID(), asked.Get("content").Str, nil)
	}
	var newText *string
	if s.action.kind == edit {
		newText = &s.action.text
	}
	before, err := s.positionAt(ctx, s.chat.ID, at.ParentTS)
	return course{Plan: Plan{Do: Send}, fork: &before, message: s.format.Resent(original, s.action.newMessageID(), newText)}, err
}

// follow writes the course's first step, and completes its plan.
func (s *start) follow(ctx context.Context, c course) (*Plan, error) {
	plan := &c.Plan
	plan.Newest, plan.FollowsLost = newestOfAgent(s.latest), s.last.State == store.Lost
	from := s.latest
	isWritten := from.note != nil && from.note.Action == s.notes.run
	if c.fork != nil && !isWritten {
		from = *c.fork
	}
	plan.From = from.state()
	if s.action.kind == "" {
		return plan, nil
	}
	at, err := s.recordedPlaceAt(ctx, s.chat, from.ThreadTS, s.format)
	if err != nil {
		return nil, err
	}
	page := transcript.Page{Record: at.Record}
	if plan.Saved = c.message == "" || at.Record.FindUnsent(s.action.newMessageID()) != ""; !plan.Saved {
		if plan.Saved, err = s.maySave(ctx, from, at, plan.Closes); plan.Saved {
			page = transcript.Send(at.Chat, c.message, now(), s.options)
			err = at.check(page)
		}
	}
	if err != nil {
		return nil, err
	}
	if plan.Do == Send || plan.Do == Continue {
		// The server cannot write a state, so a message that the state lacks goes to the agent again.
		if plan.Messages = slices.Clone(page.Record.Unsent); !plan.Saved {
			plan.Messages = append(plan.Messages, format.JSON(c.message))
		}
		if plan.Messages != nil {
			plan.Do = Send
		} else if plan.From == "" {
			plan.Do = Nothing
		}
	}
	hasDecisions := false
	if c.answered != nil {
		page.Record = transcript.Decide(at.Chat, c.answered, s.options)
		hasDecisions = !sameRecord(page.Record, at.Record)
	}
	if isWritten || s.request.NoChat || c.fork == nil && page.Entries == nil && !hasDecisions {
		return plan, nil
	}
	return plan, s.writeFirstStep(ctx, from, page, c)
}

// maySave reports whether the user's message can go into the chat before the agent has it. It cannot if the
// application may change it, or if the last turn has yet to be closed, which only its adapter can do.
func (s *start) maySave(ctx context.Context, from position, at *place, closes bool) (bool, error) {
	if s.request.NoChat || s.request.Maps || s.request.OwnInput || at.Record.Held != nil {
		return false, nil
	} else if !closes {
		return true, nil
	}
	state, err := s.stateOf(ctx, from)
	return err == nil && !state.HasNextStep && !at.Record.IsAhead && len(at.OpenCalls()) == 0, err
}

// writeFirstStep gives a chat's first message a parent, under which its edits count as alternatives.
func (s *start) writeFirstStep(ctx context.Context, from position, page transcript.Page, c course) error {
	if from.ThreadTS == "" {
		if err := s.write(ctx, from, note{}, nil); err != nil {
			return err
		}
		from = s.latest
	}
	own := note{Action: s.notes.run}
	if own.Sends = len(page.Entries) == 1 && sameRecord(page.Record, impliedRecord(s.format, page.Entries[0])); own.Sends {
		page.Record = transcript.Record{}
	}
	blobs := blobsOf(page, "")
	if c.regenerates {
		blobs = append(blobs, chatBlob(nil, "")) // it is an attempt from now on, so the earlier one stays within reach
	}
	return s.write(ctx, from, own, blobs)
}

// headerOf returns a checkpoint as a read without its values would, or null for none. It gives nothing but for the
// everyday case: the checkpoint was the latest, its state is whole, and it has no pending writes.
func (s *start) headerOf(ctx context.Context, threadTS string, latest position) (format.JSON, error) {
	if threadTS == "" {
		return rawjson.Null, nil
	} else if threadTS != latest.ThreadTS || s.chat.StateIsIncomplete(latest.Header) {
		return "", nil
	}
	page, err := s.Texts.PendingPage(ctx, []store.Place{{Workflow: s.chat.ID, ThreadTS: threadTS}})
	if err != nil {
		return "", err
	}
	defer page.Close()
	hasPending := false
	if err := page.EachInPieces(ctx, threadTS, func(store.PendingWrite, text.Text) { hasPending = true }); err != nil || hasPending {
		return "", err
	}
	return format.JSON(rawjson.Object{}.With("thread_ts", rawjson.Quote(threadTS)).With("parent_ts", rawjson.QuoteOrNull(latest.ParentTS)).
		With("checkpoint_ns", rawjson.Null).With("current_thread", format.Encode(latest.Group)).With("epoch", format.Encode(min(latest.Epoch, s.chat.Head.Epoch))).
		With("metadata", latest.Metadata).With("checkpoint", latest.Checkpoint).With("checkpoint_writes", "[]").String()), nil
}
