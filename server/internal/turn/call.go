package turn

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/turn/format"
	"github.com/chatfold/chatfold/server/internal/turn/transcript"
)

// call is the course of an action for a stateless agent. It is found before the run begins, so that a refused action
// changes nothing.
type call struct {
	// from is where the chat goes on, and closed its conversation once the last turn's calls have results.
	from   version
	closed format.Conversation
	next   change
	turn   format.Turn
	// waiting are the interrupts that are still unanswered. While there are any, the agent is not called.
	waiting []format.Interrupt
}

// caller begins a stateless agent's run.
type caller struct {
	*start
	conversations conversations
	// base is the latest checkpoint, less what earlier tries of this request wrote.
	base position
}

func (s *start) beginCall(ctx context.Context, id string) (plan *Plan, err error) {
	c := caller{s, conversations{s.notes, s.request.settings, s.protocol}, s.latest}
	if err := c.conversations.checkFormat(ctx); err != nil {
		return nil, err
	} else if !s.isReplay && s.last.State == store.Running {
		return nil, errWorking
	}
	if own := s.latest.kept(); s.isReplay && own.Run == id {
		if c.base, err = s.positionAt(ctx, s.chat.ID, own.Follows); err != nil {
			return nil, err
		}
	}
	course, err := c.courseOf(ctx)
	if err == nil && !s.isReplay && diedUnheard(s.last) && !s.latest.kept().Ends && s.latest.kept().Run == s.last.ID {
		if err = c.keepLost(ctx); err == nil {
			c.base = s.latest
			course, err = c.courseOf(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	wanted := store.NewRun{ID: id, Holder: s.request.Holder, After: &s.last.ID}
	if s.action.kind == answer {
		wanted.Answers = s.last.Interrupts
	}
	if _, held, err := s.Runs.Start(ctx, s.chat.ID, wanted); err != nil || !held {
		return nil, err
	}
	s.notes.run = id
	return c.follow(ctx, course)
}

// keepLost puts what a lost run's drafts show into the conversation, before they are dropped.
func (c caller) keepLost(ctx context.Context) error {
	v, err := c.conversations.versionAt(ctx, c.latest)
	if err != nil {
		return err
	}
	said, err := c.conversations.recovered(ctx, v, c.last.ID)
	if err != nil {
		return err
	}
	own := note{kept: kept{Run: c.last.ID, Ends: true, IsRecovered: true}}
	if _, err = c.conversations.store(ctx, v, change{Conversation: c.protocol.Close(said, format.Unknown), note: own}); err != nil {
		return err
	}
	return c.open(ctx, c.chat.ID)
}

func (c caller) courseOf(ctx context.Context) (call, error) {
	switch a := c.action; a.kind {
	case send:
		if a.from == "" && c.stillWaits() {
			return call{}, errWaiting
		}
		from, err := c.versionOf(ctx, cmp.Or(a.from, c.base.ThreadTS))
		return c.sending(from, c.protocol.UserMessage(a.newMessageID(), a.text, a.files), format.Turn{Reason: format.Sent}), err
	case answer:
		return c.answerCourse(ctx)
	case edit, retry:
		return c.againCourse(ctx, a.threadTS, func(entry transcript.Stored) bool { return entry.ID() == a.messageID })
	case resume:
		if !c.isReplay && (c.last.ID != a.run || c.last.State != store.Failed && c.last.State != store.Lost) {
			return call{}, errOutOfDate
		}
		return c.againCourse(ctx, c.base.ThreadTS, func(transcript.Stored) bool { return true })
	}
	return call{}, invalid("An action must be a JSON object.")
}

func (c caller) versionOf(ctx context.Context, threadTS string) (version, error) {
	if threadTS == c.base.ThreadTS {
		return c.conversations.versionAt(ctx, c.base)
	}
	return c.conversations.versionOf(ctx, threadTS)
}

func (c caller) sending(from version, message string, turn format.Turn) call {
	course := call{from: from, closed: c.protocol.Close(from.Conversation, format.Cancelled), turn: turn}
	course.next.Conversation = course.closed
	course.next.Messages = append(slices.Clip(course.closed.Messages), message)
	return course
}

func (c caller) answerCourse(ctx context.Context) (course call, err error) {
	own := c.base.kept()
	isCurrent := c.stillWaits() && slices.Contains([]string{c.last.ID, own.Run, own.Asked}, c.action.run)
	var interrupts []format.Interrupt
	if !c.isReplay && !isCurrent || json.Unmarshal([]byte(c.last.Interrupts), &interrupts) != nil {
		return course, errOutOfDate
	}
	if course.from, err = c.versionOf(ctx, c.base.ThreadTS); err != nil {
		return course, err
	}
	course.closed, course.next.Conversation, course.turn.Reason = course.from.Conversation, course.from.Conversation, format.Answered
	for _, interrupt := range interrupts {
		given, isAnswered := c.action.answers[interrupt.ID]
		if !isAnswered {
			course.waiting, course.next.note.Asked = append(course.waiting, interrupt), cmp.Or(own.Asked, own.Run)
		} else if course.next.Conversation, err = c.protocol.Answer(course.next.Conversation, interrupt, given); err != nil {
			return course, invalid("%v", err)
		}
	}
	if len(interrupts)-len(course.waiting) < len(c.action.answers) {
		return course, errOutOfDate
	}
	return course, nil
}

// againCourse retries or edits a user's message, or regenerates the answer to one.
func (c caller) againCourse(ctx context.Context, threadTS string, isTarget func(transcript.Stored) bool) (call, error) {
	asked, following, err := c.questionOf(ctx, threadTS, isTarget)
	if err != nil {
		return call{}, err
	}
	sent, err := c.versionOf(ctx, asked.Get("thread_ts").Str)
	if err != nil {
		return call{}, err
	}
	at := c.positionOf(sent.Conversation, asked.ID())
	if at < 0 {
		return call{}, errNotInChat
	}
	turn := format.Turn{Reason: format.Regenerated}
	if (following != nil || c.action.kind == resume) && at == len(sent.Messages)-1 {
		if c.action.kind == retry {
			var later version
			if later, err = c.versionOf(ctx, threadTS); len(later.Messages) > at+1 {
				turn.Target = later.Messages[at+1]
			}
		}
		return call{from: sent, closed: sent.Conversation, next: change{Conversation: sent.Conversation, isAttempt: following != nil}, turn: turn}, err
	}
	var newText *string
	if c.action.kind == edit {
		newText, turn.Reason = &c.action.text, format.Edited
	}
	turn.Target = sent.Messages[at]
	before, err := c.versionOf(ctx, sent.at.ParentTS)
	return c.sending(before, c.protocol.Resent(turn.Target, c.action.newMessageID(), newText), turn), err
}

// positionOf finds the message of a user's entry, which is nearly always the last.
func (c caller) positionOf(conversation format.Conversation, id string) int {
	for at := range slices.Backward(conversation.Messages) {
		conversation.Messages = conversation.Messages[:at+1]
		if slices.ContainsFunc(c.protocol.Entries(conversation, at, false), func(message format.Message) bool { return message.Entry.ID == id }) {
			return at
		}
	}
	return -1
}

// follow writes the course's first step, once its plan is accepted.
func (c caller) follow(ctx context.Context, course call) (plan *Plan, err error) {
	id := c.notes.run
	if course.waiting == nil {
		course.turn.Thread, course.turn.Run, course.turn.Body = strings.TrimPrefix(c.key, c.request.Prefix), id, c.action.body
		plan = &Plan{Do: Call, Saved: true}
		plan.Input, course.next.Conversation = c.protocol.Begin(course.next.Conversation, course.turn)
		plan.Memo = string(course.next.Memo)
		if c.accept != nil {
			err = c.accept(Begun{Workflow: c.chat.ID, Key: c.key, Owner: c.owner, Run: id, Plan: plan})
		}
		if err != nil {
			return nil, errors.Join(err, c.withdraw(context.WithoutCancel(ctx)))
		}
	}
	if c.latest.note == nil || c.latest.note.Action != id {
		err = c.writeFirstStep(ctx, course)
	}
	if err == nil && plan == nil {
		ending := store.NewEnding(id, store.Waiting)
		ending.ThreadTS, ending.Interrupts = c.latest.ThreadTS, format.Encode(course.waiting)
		_, err = c.Store.EndRun(ctx, c.chat.ID, ending)
	}
	c.endOnFailure(ctx, err)
	return plan, err
}

func (c caller) writeFirstStep(ctx context.Context, course call) (err error) {
	own := &course.next.note
	own.Run, own.Follows = c.notes.run, c.base.ThreadTS
	if !slices.Equal(course.from.Messages, course.closed.Messages) {
		if course.from, err = c.conversations.store(ctx, course.from, change{Conversation: course.closed, note: *own}); err != nil {
			return err
		}
	}
	own.Action = c.notes.run
	_, err = c.conversations.store(ctx, course.from, course.next)
	return err
}

// withdraw ends a run that has written nothing, and leaves readers with the outcome of the run before it.
func (c caller) withdraw(ctx context.Context) error {
	ending := store.NewEnding(c.notes.run, store.Finished)
	if c.last.ID != "" && !c.isReplay {
		ending.State, ending.Error = c.last.State, c.last.Error
	}
	if ending.ThreadTS = c.latest.ThreadTS; c.stillWaits() {
		ending.Interrupts = c.last.Interrupts
	}
	_, err := c.Store.EndRun(ctx, c.chat.ID, ending)
	return err
}
