package turn

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/turn/format"
	"github.com/chatfold/chatfold/server/internal/turn/transcript"
)

// beginning is the request that carries an action, or without one begins a run of the application's own.
type beginning struct {
	settings
	// Key names the thread. In its place, the action may name any of an Owner's whose key starts with Prefix.
	Key    string      `json:"key"`
	Owner  string      `json:"owner"`
	Prefix string      `json:"prefix"`
	Action format.JSON `json:"action"`
	// Holder is random for each call of the adapter, and the same when its request is sent again.
	Holder string `json:"holder"`
	// OwnInput says that the application makes the agent's input of a message, and so may take any file.
	OwnInput bool `json:"own_input"`
	// WantsHeader says that the adapter may remember the state that it is to go on from.
	WantsHeader bool `json:"wants_header"`
	isDirect    bool
	noSharing   bool
}

// Begun is the reply to an action.
type Begun struct {
	Workflow int64  `json:"workflow"`
	Key      string `json:"key"`
	Owner    string `json:"-"`
	Run      string `json:"run,omitempty"`
	// Share is the one that the action made.
	Share *chats.NewShare `json:"share,omitempty"`
	// Plan is there if the adapter now holds the run, and must end it.
	Plan   *Plan                       `json:"plan,omitempty"`
	Voices map[string]transcript.Voice `json:"voices,omitempty"`
}

// Begin does an action as far as the server can.
func (s *Service) Begin(ctx context.Context, body string) (Begun, error) {
	var request beginning
	if err := decode(body, &request); err != nil {
		return Begun{}, err
	}
	return s.beginIf(ctx, request, nil)
}

func (s *Service) beginIf(ctx context.Context, request beginning, accept func(Begun) error) (begun Begun, err error) {
	var options transcript.Options
	protocol := s.Stateless[request.Format]
	if protocol == nil {
		options, err = s.optionsOf(&request.settings)
	}
	if err != nil {
		return begun, err
	}
	var a action
	if request.Action != "" || protocol != nil {
		if a, err = parseAction(string(request.Action), request.OwnInput); err != nil {
			return begun, err
		}
	}
	if a.kind == share && request.noSharing {
		return begun, refuse(http.StatusForbidden, "Sharing is turned off on this server.")
	} else if a.beginsRun() {
		return s.beginRun(ctx, start{request: request, action: a, options: options, protocol: protocol, accept: accept})
	} else if begun, err = s.findThread(ctx, request, a); err != nil {
		return begun, err
	}
	switch a.kind {
	case create:
	case rename:
		err = s.Store.Describe(ctx, begun.Workflow, store.Description{Title: &a.title, TitleByUser: new(true), Action: a.digest()})
	case pin:
		err = s.Store.Describe(ctx, begun.Workflow, store.Description{Pinned: &a.isOn, Action: a.digest()})
	case archive:
		err = s.Store.Describe(ctx, begun.Workflow, store.Description{Archived: &a.isOn, Action: a.digest()})
	case rate:
		err = s.giveFeedback(ctx, begun.Workflow, a)
	case share:
		begun.Share = new(chats.NewShare)
		*begun.Share, err = s.Chats.Share(ctx, begun.Workflow, a.id)
	case unshare:
		err = s.Store.RevokeShares(ctx, begun.Workflow, a.shareID, a.digest())
	case remove:
		err = s.Store.Delete(ctx, begun.Workflow)
	case stop:
		begun.Run, err = a.run, s.Store.StopRun(ctx, begun.Workflow, a.run)
	}
	return begun, forUser(err)
}

// beginRun finds the thread in the batch that begins its run. A guess that is right then costs no query.
func (s *Service) beginRun(ctx context.Context, wanted start) (begun Begun, err error) {
	likely := cmp.Or(wanted.action.workflow, s.Store.LikelyID(wanted.request.Key))
	run := func(ctx context.Context) (err error) {
		if begun, err = s.findThread(ctx, wanted.request, wanted.action); err != nil || begun.Workflow != likely {
			return err
		}
		try := wanted
		try.key, try.owner = begun.Key, begun.Owner
		begun.Run, begun.Plan, err = try.run(ctx, s, begun.Workflow)
		return err
	}
	for ; ; likely = begun.Workflow {
		if likely == 0 || wanted.accept != nil { // the run must be stored before that calls the agent, which must not happen twice
			err = run(ctx)
		} else {
			err = s.Store.Batch(ctx, likely, run)
		}
		if err != nil || begun.Workflow == likely {
			break
		}
	}
	if begun.Plan != nil && wanted.protocol == nil {
		begun.Voices = transcript.Voices(wanted.options.Graph)
	}
	if ask := (*Ask)(nil); errors.As(err, &ask) {
		ask.Workflow = begun.Workflow
	}
	return begun, forUser(err)
}

// forUser words the store's refusals as the panel shows them.
func forUser(err error) error {
	switch {
	case errors.Is(err, store.ErrNotFound):
		return errNoChat
	case refusal.Code(err) == "run_active":
		return errWorking
	case refusal.Code(err) == "out_of_date":
		return errOutOfDate
	}
	return err
}

func (s *Service) findThread(ctx context.Context, request beginning, a action) (begun Begun, err error) {
	if request.isDirect {
		return s.findDirect(ctx, request.Owner, a)
	} else if request.Owner != "" {
		return s.findOwned(ctx, request, a)
	} else if a.kind == create || a.kind == rename || a.kind == remove {
		return begun, invalid("This route takes no actions of the list.")
	} else if err := checkName("key", request.Key); err != nil {
		return begun, err
	}
	begun.Key = request.Key
	// An action that names its chat comes from a page that has shown it. If that is gone, it stays gone.
	if a.kind == "" || a.kind == send && a.workflow == 0 {
		begun.Workflow, _, err = s.Store.Create(ctx, store.NewWorkflow{Description: store.Description{Key: &request.Key}})
		return begun, err
	}
	begun.Workflow, err = s.Store.IDByKey(ctx, request.Key)
	if err == nil && (begun.Workflow == 0 || a.workflow != 0 && a.workflow != begun.Workflow) {
		err = errNoChat
	}
	return begun, err
}

func (s *Service) findOwned(ctx context.Context, request beginning, a action) (begun Begun, err error) {
	if err := checkName("owner", request.Owner); err != nil {
		return begun, err
	}
	if a.kind == create {
		begun.Key = request.Prefix + digestOf(format.Encode([]string{request.Owner, a.id}))
		if err = checkName("key", begun.Key); err == nil {
			begun.Workflow, _, err = s.Store.Create(ctx, store.NewWorkflow{Description: store.Description{Key: &begun.Key, Owner: &request.Owner}})
		}
		return begun, err
	}
	key, owner, err := s.Store.KeyAndOwner(ctx, a.workflow)
	if err == nil && (owner != request.Owner || !strings.HasPrefix(key, request.Prefix) || key == request.Prefix) {
		err = store.ErrNotFound
	}
	return Begun{Workflow: a.workflow, Key: key}, forUser(err)
}

// start is one try at beginning a run.
type start struct {
	*notes
	request    beginning
	key, owner string
	action     action
	// An agent that keeps a state has options, and a stateless one a protocol.
	options  transcript.Options
	protocol format.Stateless
	accept   func(Begun) error
	// last is the workflow's latest run. If isReplay, that is the one that an earlier try of this request began.
	last     store.Run
	isReplay bool
}

// A run has its action's id, with a suffix if an earlier run of that action lost the message.
var repeatSuffix = regexp.MustCompile(`~[0-9a-f]{8}$`)

// run returns no plan for an action that has been done before.
func (s *start) run(ctx context.Context, service *Service, workflow int64) (id string, plan *Plan, err error) {
	if err := checkName("holder", s.request.Holder); err != nil {
		return "", nil, err
	}
	// The run is read first, so that whatever happens to the chat after that makes it out of date.
	if s.last, err = service.Store.LatestRun(ctx, workflow); err != nil {
		return "", nil, err
	}
	if s.notes, err = service.openNotes(ctx, workflow, s.options.Format); err != nil {
		return "", nil, err
	}
	s.isReplay = s.last.HeldBy(s.request.Holder) && s.last.State.Open()
	switch id = s.action.id; {
	case s.isReplay:
		id = s.last.ID
	case s.action.kind == "":
		id = s.request.Holder
	case repeatSuffix.ReplaceAllString(s.last.ID, "") == id:
		if s.request.isDirect && s.last.State == store.Running && s.latest.kept().Run != s.last.ID {
			return "", nil, errWorking // on another node, where the agent may yet refuse it
		}
		if isLost, err := s.lostItsMessage(ctx); err != nil || !isLost {
			return id, nil, err
		}
		id += "~" + digestOf(s.request.Holder)[:8]
	}
	if s.protocol != nil {
		plan, err = s.beginCall(ctx, id)
	} else {
		plan, err = s.begin(ctx, id)
	}
	if refused := new(refusal.Error); errors.As(err, &refused) && refused.Status == http.StatusConflict && !s.isReplay {
		if wasDone, _ := s.Store.HadRun(ctx, workflow, id); wasDone && s.notes.run == "" {
			return id, nil, nil
		}
	}
	return id, plan, err
}

// lostItsMessage reports whether the last run ended before its message was saved. That has not been sent, so posting
// it again must send it.
func (s *start) lostItsMessage(ctx context.Context) (bool, error) {
	if s.protocol != nil {
		return s.last.State != store.Running && s.latest.kept().Run != s.last.ID, nil
	}
	if s.action.kind != send && s.action.kind != edit || s.last.State != store.Failed && s.last.State != store.Lost && s.last.State != store.Stopped {
		return false, nil
	}
	at, err := placeAt(ctx, s.chat, s.latest.ThreadTS)
	if err != nil {
		return false, err
	}
	if _, inChat := at.Find(s.action.newMessageID()); inChat || at.err != nil {
		return false, at.err
	}
	message, err := s.messageInState(s.action.newMessageID(), s.latest.state())
	return message == "", err
}

// messageInState returns the empty text if the state lacks it.
func (s *start) messageInState(id, state string) (string, error) {
	message, isGiven := s.request.Given.Messages[id]
	if !isGiven && state != "" {
		return "", &Ask{Message: id, State: state}
	}
	return strings.TrimPrefix(string(message), "null"), nil
}

// begin checks the action before it changes anything, and writes its first step under the lease.
func (s *start) begin(ctx context.Context, id string) (*Plan, error) {
	if has := s.latest.kept().Format; has != "" {
		return nil, otherFormat(has, s.request.Format)
	} else if !s.isReplay && s.last.State == store.Running {
		return nil, errWorking
	} else if _, err := s.stateOf(ctx, s.latest); err != nil {
		return nil, err
	}
	newest := s.latest
	course, err := s.courseOf(ctx)
	if err != nil {
		return nil, err
	}
	wanted := store.NewRun{ID: id, Holder: s.request.Holder, After: &s.last.ID}
	if s.action.kind == answer {
		wanted.Answers = s.last.Interrupts
	}
	if !s.isReplay {
		if err := s.keepLost(ctx, s.last, s.request.settings, s.options, true); err != nil {
			return nil, err
		}
	}
	if _, held, err := s.Runs.Start(ctx, s.chat.ID, wanted); err != nil || !held {
		return nil, err
	}
	s.notes.run = id
	plan, err := s.follow(ctx, course)
	if err == nil && s.request.WantsHeader {
		plan.Epoch = s.chat.Head.Epoch
		plan.Header, err = s.headerOf(ctx, plan.From, newest)
	}
	s.endOnFailure(ctx, err)
	return plan, err
}

// endOnFailure ends the run if its first step could not be written.
func (s *start) endOnFailure(ctx context.Context, err error) {
	if err != nil && !errors.Is(err, store.ErrUnavailable) && ctx.Err() == nil { // in those cases the request comes again
		_, _ = s.Store.EndRun(ctx, s.chat.ID, store.NewEnding(s.notes.run, store.Failed)) // or else its lease runs out
	}
}
