package turn

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// actionType is what a browser asks for.
type actionType string

const (
	send   actionType = "send"
	edit   actionType = "edit"
	retry  actionType = "retry"  // of a message
	resume actionType = "resume" // a retry of a run, which goes on from where that failed
	answer actionType = "answer"
	stop   actionType = "stop"

	rate    actionType = "feedback"
	pin     actionType = "pin"
	archive actionType = "archive"
	share   actionType = "share"
	unshare actionType = "unshare"

	create actionType = "create"
	rename actionType = "rename"
	remove actionType = "delete"
)

// action is what a browser posted. Only these fields of it get any further.
type action struct {
	kind     actionType
	id       string
	workflow int64 // 0 if it names none
	text     string
	files    []format.Upload
	// from is the end of an earlier attempt to go on from.
	from string
	// threadTS is the checkpoint that added the message with messageID.
	threadTS, messageID string
	run                 string
	answers             map[string]gjson.Result
	title               string
	isOn                bool   // of pin and archive
	shareID             string // empty for all
	score               int64
	comment             string
	// body is for a stateless agent, beside its conversation.
	body format.JSON
}

// beginsRun is also true of none at all, which is the application's own run.
func (a action) beginsRun() bool {
	return slices.Contains([]actionType{"", send, edit, retry, resume, answer}, a.kind)
}

const (
	maxTextLength = 1_000_000
	maxBodySize   = 16 << 10
)

var actionID = regexp.MustCompile(`^[!-~]{1,100}$`)

// refuse is a refusal that the user may read.
func refuse(status int, sentence string, args ...any) error {
	return &refusal.Error{Status: status, Code: "action_refused", Message: fmt.Sprintf(sentence, args...)}
}

func invalid(sentence string, args ...any) error {
	return refuse(http.StatusBadRequest, sentence, args...)
}

var (
	errNoChat    = refusal.NotFound("workflow_not_found", "There is no such chat.")
	errNotInChat = refuse(http.StatusNotFound, "That message is not in this chat.")
	errWorking   = refusal.Conflict("run_active", "The agent is still working.")
	errWaiting   = refusal.Conflict("run_waiting", "The agent is waiting for your answer. Decide on that first.")
	errOutOfDate = refusal.Conflict("out_of_date", "This is out of date: the chat has moved on since it was shown.")
)

// actionFields reads the object of an action, and keeps the first fault.
type actionFields struct {
	fields map[string]gjson.Result
	err    error
}

func (f *actionFields) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *actionFields) has(field string) bool { return f.fields[field].Type != gjson.Null }

func (f *actionFields) name(field string) string {
	name := f.fields[field].Str
	if checkName(field, name) != nil {
		f.fail(invalid("The %s must be text of 1 to %d characters.", field, ingest.MaxName))
	}
	return name
}

func (f *actionFields) optionalName(field string) string {
	if !f.has(field) {
		return ""
	}
	return f.name(field)
}

func (f *actionFields) id() string {
	if !actionID.MatchString(f.fields["id"].Str) {
		f.fail(invalid("An action needs an id of 1 to 100 printable ASCII characters."))
	}
	return f.fields["id"].Str
}

// text has no half characters, which no model's client could send: the decoder has replaced them.
func (f *actionFields) text(mayBeBlank bool) string {
	text := f.fields["text"].Str
	if f.has("text") && f.fields["text"].Type != gjson.String || !mayBeBlank && strings.TrimSpace(text) == "" {
		f.fail(invalid("A message needs text."))
	} else if utf8.RuneCountInString(text) > maxTextLength {
		f.fail(refuse(http.StatusRequestEntityTooLarge, "A message may have at most a million characters."))
	}
	return text
}

// flag is true if it is left out.
func (f *actionFields) flag(field string) bool {
	if f.has(field) && !f.fields[field].IsBool() {
		f.fail(invalid("The field %s must be true or false.", field))
	}
	return f.fields[field].Type != gjson.False
}

// parseAction takes valid JSON. Unless anyFile, it refuses attachments that models cannot read.
func parseAction(body string, anyFile bool) (a action, err error) {
	parsed := gjson.Parse(body)
	if !parsed.IsObject() {
		return a, invalid("An action must be a JSON object.")
	}
	f := &actionFields{fields: parsed.Map()}
	if f.has("workflow") {
		if a.workflow, err = strconv.ParseInt(f.fields["workflow"].String(), 10, 64); err != nil || a.workflow < 1 {
			return a, invalid("An action's workflow must be a whole number above 0.")
		}
	}
	if body := f.fields["body"]; f.has("body") && !body.IsObject() {
		return a, invalid("An action's body must be a JSON object.")
	} else if len(body.Raw) > maxBodySize {
		return a, refuse(http.StatusRequestEntityTooLarge, "An action's body may have at most 16 KiB.")
	} else if body.IsObject() {
		a.body = format.JSON(body.Raw)
	}
	a.id = f.fields["id"].Str // those that must have one check it
	switch a.kind = actionType(f.fields["type"].Str); a.kind {
	case send:
		a.files, f.err = parseUploads(f.fields["attachments"], anyFile)
		a.text, a.id, a.from = f.text(len(a.files) > 0), f.id(), f.optionalName("from")
	case edit:
		a.id, a.text, a.threadTS, a.messageID = f.id(), f.text(false), f.name("thread_ts"), f.name("message_id")
	case retry:
		if a.id, a.run = f.id(), f.optionalName("run"); a.run != "" {
			a.kind = resume
		} else {
			a.threadTS, a.messageID = f.name("thread_ts"), f.name("message_id")
		}
	case answer:
		if f.fields["answers"].IsObject() {
			a.answers = f.fields["answers"].Map()
		}
		if len(a.answers) == 0 {
			return a, invalid("An answer needs answers, by the ids of interrupts.")
		}
		a.id, a.run = f.id(), f.name("run")
	case stop:
		a.run = f.optionalName("run")
	case rate:
		a.threadTS, a.messageID, a.score, a.comment = f.name("thread_ts"), f.name("message_id"), f.score(), f.comment()
	case pin:
		a.isOn = f.flag("pinned")
	case archive:
		a.isOn = f.flag("archived")
	case unshare:
		a.shareID = f.optionalName("share")
	case create, share:
		a.id = f.id()
	case rename:
		// Without a title, a chat is named after its first message again.
		a.title = strings.TrimSpace(f.fields["title"].Str)
		if f.fields["title"].Type != gjson.String || ingest.CheckName("title", a.title, ingest.MaxTitle) != nil {
			return a, invalid("A title must be text of at most %d characters.", ingest.MaxTitle)
		}
	case remove:
	default:
		return a, invalid("An action's type must be send, retry, edit, answer, stop, feedback, pin, archive, share or unshare.")
	}
	return a, f.err
}

// newMessageID comes from the action's id, which is the browser's choice, so it must not be able to name another message.
func (a action) newMessageID() string { return digestOf("chatfold message " + a.id) }

// digest tells an action without a run from all others but its resends. One without an id has none.
func (a action) digest() store.Action {
	if a.id == "" {
		return ""
	}
	return store.Action(digestOf(format.Encode([]any{a.kind, a.id, a.threadTS, a.messageID, a.score, a.comment, a.isOn, a.title, a.shareID})))
}

func digestOf(text string) string {
	digest := sha256.Sum256([]byte(text))
	return hex.EncodeToString(digest[:16])
}
