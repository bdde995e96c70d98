package demo

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/chatfold/chatfold/server/internal/refusal"
)

// action is what the panel posts.
type action struct {
	Type        string
	ID          string
	Workflow    json.Number
	Text, Title string
	Attachments []upload
	From        string
	ThreadTS    string `json:"thread_ts"`
	MessageID   string `json:"message_id"`
	Run         string
	Answers     map[string]struct {
		Decisions []struct {
			Type string
			Args struct{ Command string }
		}
	}
}

// upload is an attachment, and without its name also the value that stores it.
type upload struct {
	Name     string `json:"name,omitempty"`
	MimeType string `json:"mime_type"`
	Data     []byte `json:"data"`
}

func (u upload) id() string { return fmt.Sprintf("%x", sha256.Sum256(u.Data)) }

// plan is a turn: the checkpoint that it goes on from, and what it writes.
type plan struct {
	from  position
	steps []step
}

func (s *player) planFor(ctx context.Context, a action) (plan, error) {
	switch {
	case a.ID == "":
		return plan{}, refusal.Invalid("id is missing")
	case (a.Type == "send" || a.Type == "edit") && strings.TrimSpace(a.Text) == "" && len(a.Attachments) == 0:
		return plan{}, refusal.Invalid("text is empty")
	case a.Type == "send":
		return s.planSend(ctx, a)
	case a.Type == "retry" && a.Run != "":
		return plan{s.chat.head, reply("", s.replies)}, nil
	case a.Type == "retry" || a.Type == "edit":
		return s.planFork(ctx, a)
	case a.Type == "answer":
		return s.planDecision(a)
	}
	return plan{}, refusal.Invalid("type must be send, retry, edit, answer or stop")
}

func (s *player) planSend(ctx context.Context, a action) (p plan, err error) {
	p.from = s.chat.head
	if a.From != "" {
		p.from, err = s.chat.api.resume(ctx, s.chat.workflow, a.From)
	} else if s.waiting != nil {
		err = refusal.Conflict("run_active", "The agent is waiting for your decision.")
	}
	var parts []part
	for _, file := range a.Attachments {
		parts = append(parts, part{Type: "attachment", Attachment: file.id(), MimeType: file.MimeType, Name: file.Name, Size: len(file.Data)})
	}
	asked := visit(a.Text, parts)
	asked.uploads = a.Attachments
	p.steps = append([]step{asked}, reply(a.Text, s.replies)...)
	return p, err
}

// planFork goes back to the user's message at or before the one that the action names. Each has a
// checkpoint to itself.
func (s *player) planFork(ctx context.Context, a action) (plan, error) {
	at, err := s.chat.api.resume(ctx, s.chat.workflow, a.ThreadTS)
	for err == nil && len(at.log) > 0 && at.log[len(at.log)-1].Type != "user" {
		at, err = s.chat.api.resume(ctx, s.chat.workflow, at.parentTS)
	}
	if err != nil {
		return plan{}, err
	} else if len(at.log) == 0 {
		return plan{}, refusal.Invalid("thread_ts holds no message")
	}
	question := at.log[len(at.log)-1]
	if a.Type == "edit" {
		question.Content = a.Text
	}
	steps := append([]step{forkRemark()}, reply(question.Content, s.replies)...)
	if a.Type == "retry" && a.MessageID != question.ID {
		return plan{at, steps}, nil // only the answer is made anew
	}
	asked := visit(question.Content, question.Chatfold.Parts)
	asked.entries[0].Context = question.Context
	before, err := s.chat.api.resume(ctx, s.chat.workflow, at.parentTS)
	return plan{before, append([]step{asked}, steps...)}, err
}

func (s *player) planDecision(a action) (plan, error) {
	if s.waiting == nil || s.waiting.run != a.Run {
		return plan{}, refusal.Conflict("out_of_date", "That request has been decided already.")
	}
	if decisions := a.Answers[approvalID].Decisions; len(decisions) == 1 {
		switch decision := decisions[0]; {
		case decision.Type == "approve":
			return plan{s.chat.head, approvedReply(s.waiting.command)}, nil
		case decision.Type == "edit" && decision.Args.Command != "":
			return plan{s.chat.head, approvedReply(decision.Args.Command)}, nil
		case decision.Type == "reject":
			return plan{s.chat.head, declinedReply(s.waiting.command)}, nil
		}
	}
	return plan{}, refusal.Invalid("answers must hold one decision: approve, edit with a command, or reject")
}
