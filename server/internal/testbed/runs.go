package testbed

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// Run is a run as its writer sees it.
type Run struct {
	Workflow
	Name    string // the run's id
	Version int
}

// StartRun starts a run that must be granted.
func (w Workflow) StartRun(id string) *Run {
	w.T.Helper()
	w.Expect(http.StatusCreated, http.MethodPost, w.Path("/runs"), fmt.Sprintf(`{"id":%q,"holder":"test"}`, id))
	return &Run{Workflow: w, Name: id}
}

// Item is one item of a request for drafts.
func (r *Run) Item(from, to int, changes ...string) string {
	return fmt.Sprintf(`{"workflow":%d,"run":%q,"from":%d,"to":%d,"changes":%s}`, r.ID, r.Name, from, to, rawjson.List(changes))
}

// Drafts sends items that must be accepted, and returns the list of their outcomes.
func (c *Client) Drafts(items ...string) gjson.Result {
	c.T.Helper()
	return c.Expect(http.StatusOK, http.MethodPost, "/drafts", `{"runs":`+rawjson.List(items)+"}").Get("runs")
}

// Send makes changes that must apply, or without any renews the lease. It returns the outcome.
func (r *Run) Send(changes ...string) gjson.Result {
	r.T.Helper()
	from := r.Version
	r.Version += min(len(changes), 1)
	outcome := r.Drafts(r.Item(from, r.Version, changes...)).Get("0")
	if int(outcome.Get("version").Int()) != r.Version && !outcome.Get("ended").Bool() {
		r.T.Fatalf("the outcome is %s, want version %d", outcome, r.Version)
	}
	return outcome
}

// End ends the run in a state, with more fields if any are given.
func (r *Run) End(state string, fields ...string) Reply {
	r.T.Helper()
	fields = append(fields, fmt.Sprintf(`"run":%q,"state":%q`, r.Name, state))
	return r.Expect(http.StatusOK, http.MethodPost, r.Path("/runs/end"), "{"+strings.Join(fields, ",")+"}")
}

// Text is a change that appends to the first part of a draft.
func Text(draft, text string) string {
	return fmt.Sprintf(`{"draft":%q,"part":0,"type":"text","text":%s}`, draft, rawjson.Quote(text))
}

// Drop is a change that drops a draft.
func Drop(draft string) string { return fmt.Sprintf(`{"draft":%q,"drop":true}`, draft) }

// Viewer is a socket that follows runs too, and what it shows of them.
type Viewer struct {
	*Socket
	Run    gjson.Result
	Drafts map[string]string // the text of each, by its key
	Last   string            // the latest message of type run
	parts  Update
}

// RunSubscription is the first message of a viewer.
func (w Workflow) RunSubscription() []byte {
	return fmt.Appendf(nil, `{"type":"subscribe","token":%q,"features":["runs"]}`, w.Token)
}

// View opens a viewer, and reads until it knows the run.
func (w Workflow) View() *Viewer {
	w.T.Helper()
	return w.Dial().View()
}

// View makes a viewer of a socket that has sent nothing yet.
func (s *Socket) View() *Viewer {
	s.workflow.T.Helper()
	v := &Viewer{Socket: s}
	v.Send(string(s.workflow.RunSubscription()))
	v.Until("the run is known", func() bool { return v.Last != "" })
	return v
}

// Read reads one message, and applies it. It sets no deadline.
func (v *Viewer) Read() error {
	_, data, err := v.ReadMessage()
	if err != nil {
		return err
	}
	switch text := string(data); gjson.Get(text, "type").Str {
	case "update":
		v.parts = append(v.parts, text)
		if !gjson.Get(text, "more").Bool() {
			err, v.parts = v.Copy.Apply(v.parts), nil
		}
	case "run":
		v.Last = text
		v.apply(gjson.Parse(text))
	}
	return err
}

func (v *Viewer) apply(message gjson.Result) {
	if run := message.Get("run"); run.Exists() {
		v.Run = run
	}
	if message.Get("whole").Bool() {
		v.Drafts = map[string]string{}
	}
	for _, change := range message.Get("changes").Array() {
		if key := change.Get("draft").Str; change.Get("drop").Bool() {
			delete(v.Drafts, key)
		} else {
			v.Drafts[key] += change.Get("text").Str
		}
	}
}

// Until reads until a condition holds.
func (v *Viewer) Until(what string, holds func() bool) {
	v.workflow.T.Helper()
	_ = v.SetReadDeadline(time.Now().Add(patience))
	for !holds() {
		if err := v.Read(); err != nil {
			v.workflow.T.Fatalf("waiting until %s, with the run %s and the drafts %.200q: %v", what, v.Run, v.Drafts, err)
		}
	}
}

// Shows reads until a draft has a text.
func (v *Viewer) Shows(draft, text string) {
	v.workflow.T.Helper()
	v.Until(fmt.Sprintf("%s reads %.50q", draft, text), func() bool { return v.Drafts[draft] == text })
}

// Sees reads until the run is in a state.
func (v *Viewer) Sees(state string) {
	v.workflow.T.Helper()
	v.Until("the run is "+state, func() bool { return v.Run.Get("state").Str == state })
}
