package aisdk

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/drafts"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// shown is how a run's drafts stand.
type shown struct {
	// Draft is the one that has Parts parts so far.
	Draft string `json:"draft,omitempty"`
	Parts int    `json:"parts,omitempty"`
	// Growing are the parts that may take more text, and Values the keys of drafts with a value, by place in the message.
	Growing map[int]*growing `json:"growing,omitempty"`
	Values  map[int]string   `json:"values,omitempty"`
	// IsBlind says that an event was left out, so that later ones may seem malformed.
	IsBlind bool `json:"blind,omitempty"`
}

// growing is a part of the message in its draft. Its Part is 0 while it shows no text.
type growing struct {
	Draft    string `json:"draft,omitempty"`
	Part     int    `json:"part,omitempty"`
	Type     string `json:"type,omitempty"`
	IsHidden bool   `json:"hidden,omitempty"`
	HasText  bool   `json:"has_text,omitempty"`
	Half     string `json:"half,omitempty"`
}

// drafter turns patches into changes.
type drafter struct {
	*progress
	view
	changes []format.Change
	texts   []*strings.Builder // of each change
}

// Draft implements format.Stateless. A step has one draft, and so has each tool while it runs.
//
// A draft's native text is lines of JSON, which applied to the answer's entries give the whole answer so far:
//
//	{position, id}      begins a step's draft: the answer's place among the messages, and its id
//	{id, metadata}      gives it another id, or merges into its metadata
//	{at, unset, set}    takes fields out of the part at this place, or begins it, and then sets others
//	{at, part}          says that its text, or a call's arguments so far, are in this part of the draft, counted from 0
//
// A value that may be large or may be replaced has a draft of its own, which is dropped with the next such value.
func (Format) Draft(memo format.JSON, events []gjson.Result, showsReasoning bool) (drafted format.Drafted) {
	d := drafter{progress: progressIn(memo), view: view{showsReasoning}}
	if d.Shown == nil {
		d.Shown = new(shown)
		for _, c := range d.Calls {
			if c.Runs {
				d.showRunning(c, "")
			}
		}
	}
	if d.Shown.Growing == nil {
		d.Shown.Growing = map[int]*growing{}
	}
	if d.Shown.Values == nil {
		d.Shown.Values = map[int]string{}
	}
	for i, event := range events {
		d.Shown.IsBlind = d.Shown.IsBlind || event.Type == gjson.Null
		patches, outcome := d.read(event)
		for _, p := range patches {
			d.show(p)
		}
		if d.hasSettled || outcome.Verdict != format.GoesOn {
			drafted.Settled = i + 1
		}
		if outcome.Verdict != format.GoesOn && (!d.Shown.IsBlind || len(d.Calls) > maxCalls) {
			break
		}
	}
	for i, text := range d.texts {
		if text != nil {
			d.changes[i].Text = new(text.String())
		}
	}
	drafted.Changes, drafted.Memo = d.changes, d.memo()
	return drafted
}

func (d *drafter) add(change format.Change, text string) {
	if last := len(d.changes) - 1; change.Part == nil {
		d.changes, d.texts = append(d.changes, change), append(d.texts, nil)
		return
	} else if last < 0 || d.changes[last].Draft != change.Draft || d.changes[last].Part == nil || *d.changes[last].Part != *change.Part {
		d.changes, d.texts = append(d.changes, change), append(d.texts, new(strings.Builder))
	}
	d.texts[len(d.texts)-1].WriteString(text)
}

func (d *drafter) addLine(draft string, line object) {
	d.add(format.Change{Draft: draft, Part: new(0), Type: format.NativePart}, line.String()+"\n")
}

// stepDraft begins the draft for the next patches, if that is a new one.
func (d *drafter) stepDraft() string {
	if d.Shown.Draft != d.Draft {
		d.Shown.Draft, d.Shown.Parts = d.Draft, 0
		d.addLine(d.Shown.Draft, texts("id", d.ID).with("position", strconv.Itoa(d.Position)))
	}
	return d.Shown.Draft
}

func lineAt(at int) object { return object{}.with("at", strconv.Itoa(at)) }

func (d *drafter) show(p patch) {
	if p.at == wholeMessage {
		d.addLine(d.stepDraft(), p.set.with("metadata", d.metadata(p.set.get("metadata"))))
		return
	}
	if kind := p.set.text("type"); kind == "text" || kind == "reasoning" {
		d.Shown.Growing[p.at] = &growing{Type: kind, IsHidden: d.hides(p.set)}
	}
	g := d.Shown.Growing[p.at]
	if g == nil || !g.IsHidden {
		d.showFields(p)
	}
	if at, isCall := slices.BinarySearchFunc(d.Calls, p.at, func(c call, at int) int { return c.At - at }); isCall && p.more == "" {
		d.showCall(d.Calls[at], p)
	} else if g != nil && !g.IsHidden && p.more != "" {
		stream := format.Stream{Half: g.Half}
		d.grow(p.at, g, format.Change{Type: g.Type}, stream.Whole(gjson.Parse(p.more)))
		g.Half = stream.Half
	}
	if state := p.set.text("state"); state != "" && state != "streaming" && state != inputStreaming {
		delete(d.Shown.Growing, p.at)
	}
}

func (d *drafter) grow(at int, g *growing, head format.Change, text string) {
	if g.Part == 0 && text == "" && head.Type != format.CallPart {
		return
	} else if g.Part != 0 {
		head = format.Change{}
	} else {
		g.Draft = d.stepDraft()
		d.addLine(g.Draft, lineAt(at).with("part", strconv.Itoa(d.Shown.Parts)))
		d.Shown.Parts++
		g.Part = d.Shown.Parts
	}
	head.Draft, head.Part, g.HasText = g.Draft, new(g.Part), g.HasText || text != ""
	d.add(head, text)
}

func (d *drafter) showFields(p patch) {
	set := d.part(p.set)
	if len(set) == 0 && p.unset == nil {
		return
	}
	value := object{}.with("output", set.get("output")).with("data", set.get("data"))
	if set.text("type") == "file" {
		value = value.withFrom(set, "url")
	}
	for _, member := range value {
		set = set.without(member.Name)
	}
	if earlier := d.Shown.Values[p.at]; earlier != "" && p.unset != nil {
		d.add(format.Change{Draft: earlier, Drop: true}, "")
		delete(d.Shown.Values, p.at)
	}
	// A value that only replaces another adds nothing to the step's draft, which must not grow with each.
	if replaces := len(set) == 0 && len(value) > 0 || set.isTrue("preliminary"); !replaces {
		d.addLine(d.stepDraft(), patchLine(p.at, set, p.unset))
		set, p.unset = nil, nil
	}
	if len(value) > 0 {
		d.stepDraft()
		d.Shown.Values[p.at] = "value-" + strconv.Itoa(d.Events)
		d.addLine(d.Shown.Values[p.at], patchLine(p.at, append(set, value...), p.unset))
	}
}

func patchLine(at int, set object, unset []string) object {
	line := lineAt(at).with("set", set.String())
	if unset != nil {
		line = line.with("unset", format.Encode(unset))
	}
	return line
}

func (d *drafter) showCall(c call, p patch) {
	if p.set.get("toolCallId") != "" { // an event of its input
		g := d.Shown.Growing[c.At]
		if g == nil {
			g = &growing{Type: format.CallPart}
			d.Shown.Growing[c.At] = g
		}
		whole := ""
		if !g.HasText {
			whole = p.set.get("input")
		}
		d.grow(c.At, g, format.Change{Type: format.CallPart, Name: c.Name, ID: c.ID}, whole)
	}
	if c.Runs {
		d.showRunning(c, d.value(p.set.get("output")))
	} else if !c.Streams {
		d.add(format.Change{Draft: runningKey(c), Drop: true}, "")
	}
}

func runningKey(c call) string { return "call-" + strconv.Itoa(c.At) }

// showRunning takes a preliminary output, if any, for the call's progress.
func (d *drafter) showRunning(c call, output string) {
	if len(output) > drafts.MaxProgress {
		output = ""
	}
	d.add(format.Change{Draft: runningKey(c), Running: &format.Running{Type: "tool", Name: c.Name, ID: c.ID, Progress: format.JSON(output)}}, "")
}

// Recover implements format.Stateless. It has only what readers had, so no provider's metadata.
func (Format) Recover(c format.Conversation, left []format.Draft) format.Conversation {
	a := openAnswer(c)
	for _, draft := range left {
		for text := range strings.Lines(draft.Native) {
			if !gjson.Valid(text) { // a draft may have been cut
				continue
			}
			line := parseObject(rawjson.Trim(text))
			p := patch{at: wholeMessage, set: line}
			if at, err := strconv.Atoi(line.get("at")); err == nil && at >= 0 && at < maxParts {
				p = patch{at: at, set: parseObject(line.get("set"))}
				for _, name := range gjson.Parse(line.get("unset")).Array() {
					p.unset = append(p.unset, name.Str)
				}
				if part, err := strconv.Atoi(line.get("part")); err == nil {
					p.more = rawjson.Quote(draft.Parts[part+1])
				}
				a.IsWritten, a.IsInStep = true, true
			}
			a.apply([]patch{p})
		}
	}
	// A file whose bytes did not fit is of no use to a model.
	for at, part := range a.parts {
		if part.text("type") == "file" && part.get("url") == "" {
			a.parts[at] = nil
		}
	}
	return a.conversation()
}
