package agui

import (
	"cmp"
	"slices"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// marksField is chatfold's own member of a stored message, for what the protocol has no place for. No agent gets it.
const marksField = "chatfold"

const (
	statusMark   = "status"
	decisionMark = "decision" // on the call that it answers
	argsMark     = "args"     // that call's, if the user edited them
	speakerMark  = "speaker"  // a subagent's name
	entryMark    = "entry"    // the entry's id, where that is not the message's
	listedMark   = "listed"   // it came in a snapshot, which may have brought it back
)

// againSuffix and a number follow the id of an entry that would otherwise have an earlier one's.
const againSuffix = " again "

func (m *message) mark(name string) string { return plain(m.inner(marksField).Get(name)) }

func (m *message) setMark(name, text string) {
	marks := m.inner(marksField)
	marks.set(name, rawjson.Quote(text))
	m.changed().set(marksField, marks.String())
}

func (m *message) withMarksOf(old *message) *message {
	if old.has(marksField) {
		m.changed().set(marksField, old.Get(marksField))
	}
	return m
}

// entryID has a result's call in it, since some agents give all the results of a step one id, or that of another message.
func (m *message) entryID() string {
	id := plain(m.Get("id"))
	if m.role == "tool" {
		id += ":" + plain(m.Get("toolCallId"))
	}
	return cmp.Or(m.mark(entryMark), id)
}

// markRenamed is for agents that stream a message under one id, and then list it in a snapshot under another. The chat
// would show it twice.
func markRenamed(gone, added []*message) {
	if len(gone) == 0 {
		return
	}
	byLikeness := map[string][]*message{}
	for _, m := range slices.Backward(gone) {
		for _, likeness := range m.likenesses() {
			byLikeness[likeness] = append(byLikeness[likeness], m)
		}
	}
	isTaken := map[*message]bool{}
	for _, m := range slices.Backward(added) {
		for _, likeness := range m.likenesses() {
			for len(byLikeness[likeness]) > 0 && !m.has(marksField) {
				old := byLikeness[likeness][0]
				if byLikeness[likeness] = byLikeness[likeness][1:]; !isTaken[old] {
					isTaken[old] = true
					m.withMarksOf(old).setMark(entryMark, old.entryID())
				}
			}
		}
	}
}

// likenesses are what two messages may share to count as one, the surest first.
func (m *message) likenesses() (all []string) {
	if m.role == "tool" {
		return []string{"result " + m.answers}
	}
	for _, one := range m.calls {
		all = append(all, "call "+one.id)
	}
	if content := objectOf(m.String()).Get("content"); content != rawjson.Null && content != `""` {
		all = append(all, m.role+" "+rawjson.Canonical(content))
	}
	return all
}
