package aisdk

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// progress is the memo: all that the next event needs to know of a run's answer, and none of its text. With it an event
// becomes patches, which go into the message or into drafts.
type progress struct {
	// ID and Position are the answer's. IsWritten says that the conversation holds it.
	ID        string `json:"id"`
	Position  int    `json:"position"`
	IsWritten bool   `json:"written,omitempty"`
	Parts     int    `json:"parts,omitempty"`
	// Step is the place of the last step-start. The last EmptySteps of those show only with the next change.
	Step       int `json:"step,omitempty"`
	EmptySteps int `json:"empty_steps,omitempty"`
	// IsShared says that the answer has changed just once. Until the next change useChat holds no copy but the message
	// itself, which shows each step at once.
	IsShared bool `json:"shared,omitempty"`
	// Words are the places of the parts that have not ended, and Data those of data parts, each by type and id.
	Words map[string]int `json:"words,omitempty"`
	Data  map[string]int `json:"data,omitempty"`
	Calls []call         `json:"calls,omitempty"`

	HasSpoken   bool `json:"spoken,omitempty"`
	HasStarted  bool `json:"started,omitempty"`
	IsInStep    bool `json:"in_step,omitempty"`
	HasFinished bool `json:"finished,omitempty"`
	IsDone      bool `json:"done,omitempty"`
	// Status is that of the answer's last entry, unless it is a success.
	Status format.Status `json:"status,omitempty"`

	// Events counts those so far, and IsUnsaved says that some have changed the answer since it last settled.
	Events    int  `json:"events,omitempty"`
	IsUnsaved bool `json:"unsaved,omitempty"`
	// Draft is the key under which the next patches show.
	Draft string `json:"draft"`
	// Shown is nil where drafts begin anew.
	Shown *shown `json:"shown,omitempty"`

	hasSettled bool // with the last event
}

// call is a tool's part.
type call struct {
	ID        string `json:"id"`
	At        int    `json:"at"`
	Name      string `json:"name"`
	IsDynamic bool   `json:"dynamic,omitempty"`
	Streams   bool   `json:"streams,omitempty"`
	Runs      bool   `json:"runs,omitempty"`
}

func newProgress(run string, position int) *progress {
	digest := sha256.Sum256([]byte("chatfold answer " + run))
	return &progress{ID: hex.EncodeToString(digest[:8]), Position: position, Draft: entryID(position, 0)}
}

// continueWith is for the run after a decision or a client's result, which goes on with the same message.
func (p *progress) continueWith(m message, position int) {
	p.ID, p.Position, p.IsWritten, p.Parts, p.Data = m.text("id"), position, true, len(m.parts), map[string]int{}
	for at, part := range slices.Backward(m.parts) {
		switch kind := part.text("type"); {
		case kind == stepStart:
			p.Step = max(p.Step, at)
		case isTool(part):
			isApproved := part.text("state") == approvalResponded && parseObject(part.get("approval")).isTrue("approved")
			p.Calls = append(p.Calls, call{ID: part.text("toolCallId"), At: at, Name: toolName(part), IsDynamic: kind == dynamicTool, Runs: isApproved})
		case strings.HasPrefix(kind, dataPrefix) && part.given("id") != "":
			p.Data[keyOf(kind, part)] = at
		}
	}
	slices.Reverse(p.Calls)
	p.Draft = p.lateDraft()
}

func progressIn(memo format.JSON) *progress {
	p := new(progress)
	if json.Unmarshal([]byte(memo), p) != nil || min(p.Position, p.Parts, p.EmptySteps) < 0 || p.EmptySteps > min(p.Parts, 2*maxParts) {
		p = new(progress)
	}
	if p.Words == nil {
		p.Words = map[string]int{}
	}
	if p.Data == nil {
		p.Data = map[string]int{}
	}
	return p
}

func (p *progress) memo() format.JSON { return format.JSON(format.Encode(p)) }

// entryID names a part by its place, since a message's own id may change or repeat.
func entryID(position, at int) string { return strconv.Itoa(position) + "-" + strconv.Itoa(at) }

// lateDraft is for what comes after a step's entry was saved. That entry then hides its own draft.
func (p *progress) lateDraft() string { return "after-" + strconv.Itoa(p.Events) }

func keyOf(kind string, event object) string { return kind + " " + event.text("id") }

func (p *progress) isWriting() bool {
	return len(p.Words) > 0 || slices.ContainsFunc(p.Calls, func(c call) bool { return c.Streams })
}

// settle says that what has come so far should be saved.
func (p *progress) settle() {
	if p.IsUnsaved && len(p.Words) == 0 {
		p.IsUnsaved, p.hasSettled, p.Draft = false, true, p.lateDraft()
	}
}

func (p *progress) newPart() int {
	p.Parts++
	return p.Parts - 1
}
