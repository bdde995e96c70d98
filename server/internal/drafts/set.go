package drafts

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// Limits on the drafts that a run has at one time. What passes them is left out, and the run goes on.
const (
	// MaxText is for the text of all parts, in bytes of UTF-8.
	MaxText = 1 << 20
	// maxLabels is for keys, names and ids. Each draft and each part also counts as overhead bytes.
	maxLabels, overhead = 256 << 10, 128
)

// Set is the drafts of one run, in the order of their first changes. The zero Set is empty.
//
// A draft only grows until it is dropped, and its serial is never used again. So a Position, which is
// serials and lengths, is enough to tell what a subscriber lacks. Serials rise along drafts.
type Set struct {
	drafts       []*draft
	byKey        map[string]*draft
	lastSerial   int
	text, labels int // bytes that count against each limit
}

type draft struct {
	key     string
	serial  int
	running string
	parts   []*part
	cut     bool // it takes no more text, which would leave a hole where some was left out

	relabelled   int // how often running, or the label of a part that had begun, has changed
	text, labels int // its share of the set's
}

type part struct {
	index int
	label
	text strings.Builder
}

// Size is about how many bytes the set holds.
func (s *Set) Size() int { return s.text + s.text/4 + s.labels }

// Apply makes the changes of a list that has passed Check.
func (s *Set) Apply(list string) {
	for _, item := range rawjson.Items(list) {
		if c, err := parseChange(item); err == nil {
			s.apply(c)
		}
	}
}

func (s *Set) apply(c change) {
	d := s.byKey[c.draft]
	if c.drop {
		s.drop(d)
		return
	}
	if d == nil {
		d = s.add(c.draft)
	}
	switch {
	case d == nil:
	case c.cut:
		d.cut = true
	case c.running != "":
		if c.running != d.running && s.countLabels(d, len(c.running)-len(d.running)) {
			d.running = c.running
			d.relabelled++
		}
	case !d.cut:
		d.cut = !s.append(d, c)
	}
}

// add returns nil if there is no room for another draft.
func (s *Set) add(key string) *draft {
	d := &draft{key: strings.Clone(key), serial: s.lastSerial + 1}
	if !s.countLabels(d, overhead+len(key)) {
		return nil
	}
	if s.byKey == nil {
		s.byKey = map[string]*draft{}
	}
	s.lastSerial, s.drafts, s.byKey[d.key] = d.serial, append(s.drafts, d), d
	return d
}

func (s *Set) drop(d *draft) {
	if d == nil {
		return
	}
	at := slices.Index(s.drafts, d)
	s.drafts = slices.Delete(s.drafts, at, at+1)
	delete(s.byKey, d.key)
	s.text, s.labels = s.text-d.text, s.labels-d.labels
}

// countLabels counts so many more bytes of labels for a draft, or reports that they do not fit.
func (s *Set) countLabels(d *draft, bytes int) bool {
	if s.labels+bytes > maxLabels {
		return false
	}
	s.labels, d.labels = s.labels+bytes, d.labels+bytes
	return true
}

// append reports whether all of the change fitted.
func (s *Set) append(d *draft, c change) bool {
	p := s.labelledPart(d, c)
	if p == nil {
		return false
	}
	fitting := min(len(c.text), MaxText-s.text)
	for fitting < len(c.text) && !utf8.RuneStart(c.text[fitting]) {
		fitting--
	}
	p.text.WriteString(c.text[:fitting])
	s.text, d.text = s.text+fitting, d.text+fitting
	return fitting == len(c.text)
}

// labelledPart returns the part that a change names, with what the change says of it, or nil if there
// is no room for that. Labels are cloned, or each would keep the whole list that it came in.
func (s *Set) labelledPart(d *draft, c change) *part {
	at := slices.IndexFunc(d.parts, func(p *part) bool { return p.index == c.part })
	var old label
	cost := overhead
	if at >= 0 {
		old, cost = d.parts[at].label, 0
	}
	merged := label{cmp.Or(c.kind, old.kind, "text"), cmp.Or(c.name, old.name), cmp.Or(c.id, old.id)}
	if merged == old {
		return d.parts[at]
	}
	if !s.countLabels(d, cost+merged.size()-old.size()) {
		return nil
	}
	if at < 0 {
		at, d.parts = len(d.parts), append(d.parts, &part{index: c.part})
	} else {
		d.relabelled++
	}
	d.parts[at].label = label{strings.Clone(merged.kind), strings.Clone(merged.name), strings.Clone(merged.id)}
	return d.parts[at]
}

// Replace makes a list of changes the whole set. Drafts that the list only continues keep their serials,
// so a subscriber gets what is new in them, and does not see them go and come back.
func (s *Set) Replace(list string) {
	next := Set{lastSerial: s.lastSerial}
	next.Apply(list)
	lastKept := 0
	for _, d := range next.drafts {
		old := s.byKey[d.key]
		if old == nil || old.serial < lastKept || !d.continues(old) {
			break // this one and all after it keep their new serials, which go on rising
		}
		d.serial, d.relabelled, lastKept = old.serial, old.relabelled, old.serial
		if !d.isLabelledAs(old) {
			d.relabelled++
		}
	}
	*s = next
}

func (d *draft) continues(old *draft) bool {
	if len(d.parts) < len(old.parts) || d.running == "" && old.running != "" {
		return false
	}
	return slices.EqualFunc(d.parts[:len(old.parts)], old.parts, func(p, before *part) bool {
		losesLabel := p.name == "" && before.name != "" || p.id == "" && before.id != ""
		return p.index == before.index && !losesLabel && strings.HasPrefix(p.text.String(), before.text.String())
	})
}

// isLabelledAs compares a draft with one that it continues.
func (d *draft) isLabelledAs(old *draft) bool {
	return d.running == old.running &&
		slices.EqualFunc(d.parts[:len(old.parts)], old.parts, func(p, before *part) bool { return p.label == before.label })
}

// Contains reports whether some part's text, or any label, holds a text.
func (s *Set) Contains(text string) bool {
	quoted := rawjson.Quote(text)
	quoted = quoted[1 : len(quoted)-1]
	return slices.ContainsFunc(s.drafts, func(d *draft) bool {
		return strings.Contains(d.running, quoted) || slices.ContainsFunc(d.parts, func(p *part) bool {
			// A tool call's arguments are JSON, which spells the text with escapes.
			return strings.Contains(p.text.String(), text) || strings.Contains(p.text.String(), quoted) || strings.Contains(p.name, text)
		})
	})
}
