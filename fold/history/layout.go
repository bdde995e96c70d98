package history

import "slices"

// Shown is what one step does to the list of messages that the chat shows. It never changes once made.
type Shown struct {
	Messages []Message // appended
	Edits    []Edit    // to the messages of earlier steps
	Standing int       // the index of the last step so far that clears, or 0
	Total    int       // the messages that show after this step

	edited []bool // which of the step's entries took the place of another; nil if none did
}

// Edit puts a message in the place of another.
type Edit struct {
	Index   int // among the messages that show before the step
	Message Message
}

// HasEdits reports whether any of the step's entries took the place of another, even within the step.
func (s *Shown) HasEdits() bool { return s.edited != nil || s.Edits != nil }

// Layout turns steps into messages, one step after another. An entry is appended, unless it is an
// edit and a message with its key shows: then it takes the place and the stamp of the newest such message.
//
// Most chats have no edit, and most edits are of the newest message. So a Layout looks at earlier
// steps only when an edit asks, newest first, and only as far back as it has to.
type Layout struct {
	view    *View
	earlier func(index int) (*Step, *Shown)
	steps   int
	last    Shown

	// places has the newest message of each key in the steps from indexed on. It is nil until an edit asks.
	places  map[string]place
	indexed int
}

type place struct {
	index int
	stamp *Stamp
}

// NewLayout goes on after so many steps. The function earlier must return those, and each one that is
// laid out later. They may lack their entries' Text and their Messages, unless they have edits.
func NewLayout(view *View, steps int, earlier func(index int) (*Step, *Shown)) *Layout {
	l := &Layout{view: view, earlier: earlier, steps: steps}
	if steps > 0 {
		_, last := earlier(steps - 1)
		l.last = *last
	}
	return l
}

// Next lays out the following step.
func (l *Layout) Next(step Step) Shown {
	shown := l.begin(step)
	shown.Messages = make([]Message, 0, len(step.Entries))
	first, stamp := shown.Total, &Stamp{step.ThreadTS, step.ParentTS}
	for i, entry := range step.Entries {
		members := l.view.filter(entry.Text)
		if entry.Key != "" && isEdit(members) {
			if target, found := l.find(entry.Key, step.Entries[:i], first, stamp); found {
				shown.edit(target.index, first, newMessage(members, target.stamp))
				if shown.edited == nil {
					shown.edited = make([]bool, len(step.Entries))
				}
				shown.edited[i] = true
				continue
			}
		}
		l.note(entry.Key, place{shown.Total, stamp})
		shown.Messages, shown.Total = append(shown.Messages, newMessage(members, stamp)), shown.Total+1
	}
	l.steps, l.last = l.steps+1, shown
	return shown
}

// skip passes over a step whose entries are known to be appended, all of them.
func (l *Layout) skip(step Step, messages []Message) Shown {
	shown := l.begin(step)
	shown.Messages, shown.Total = messages, shown.Total+len(step.Entries)
	if l.places != nil {
		for key, place := range placesOf(&step, &shown) {
			l.places[key] = place
		}
	}
	l.steps, l.last = l.steps+1, shown
	return shown
}

func (l *Layout) begin(step Step) Shown {
	if step.Clears {
		l.places, l.last = nil, Shown{Standing: l.steps}
	}
	return Shown{Standing: l.last.Standing, Total: l.last.Total}
}

// edit replaces a message, given the index of the step's first own one.
func (s *Shown) edit(index, first int, message Message) {
	if index >= first {
		s.Messages[index-first] = message
	} else {
		s.Edits = append(s.Edits, Edit{index, message})
	}
}

func (l *Layout) note(key string, at place) {
	if l.places != nil {
		l.places[key] = at
	}
}

// find returns the newest message with a key, given the entries of the step at hand that came before.
func (l *Layout) find(key string, before []Entry, first int, stamp *Stamp) (place, bool) {
	if l.places == nil { // so this is the step's first edit, and all those entries were appended
		l.places, l.indexed = map[string]place{}, l.steps
		for i, entry := range before {
			l.places[entry.Key] = place{first + i, stamp}
		}
	}
	for {
		found, ok := l.places[key]
		if ok || l.indexed <= l.last.Standing {
			return found, ok
		}
		l.indexed--
		for key, place := range placesOf(l.earlier(l.indexed)) {
			if _, newer := l.places[key]; !newer {
				l.places[key] = place
			}
		}
	}
}

// placesOf returns the newest message of each key among those that a step appended.
func placesOf(step *Step, shown *Shown) map[string]place {
	places := map[string]place{}
	index, left, stamp := shown.Total, len(shown.Messages), &Stamp{step.ThreadTS, step.ParentTS}
	for i, entry := range slices.Backward(step.Entries) {
		if shown.edited != nil && shown.edited[i] {
			continue
		}
		index, left = index-1, left-1
		if left >= 0 {
			stamp = shown.Messages[left].Stamp
		}
		if _, newer := places[entry.Key]; !newer {
			places[entry.Key] = place{index, stamp}
		}
	}
	return places
}
