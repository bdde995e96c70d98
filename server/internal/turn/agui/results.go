package agui

import "slices"

// slot is one call's place for a result.
type slot struct {
	caller   int
	isFilled bool
}

// withResultsAfterCalls moves each result that has strayed from its call back to it, since providers refuse any other
// order. Calls may share an id.
func withResultsAfterCalls(messages []*message) []*message {
	callerOf := strayResults(messages)
	if len(callerOf) == 0 {
		return messages
	}
	owedTo := map[int][]*message{}
	for i, m := range messages {
		if caller, isStray := callerOf[i]; isStray {
			owedTo[caller] = append(owedTo[caller], m)
		}
	}
	var ordered, owed []*message
	// They go after the results that were in place, and before the reasoning that belongs to the next message.
	pay := func() {
		at := len(ordered)
		for i := at - 1; owed != nil && i >= 0 && ordered[i].isAside(); i-- {
			if ordered[i].role == "reasoning" {
				at = i
			}
		}
		ordered, owed = slices.Insert(ordered, at, owed...), nil
	}
	for i, m := range messages {
		if _, isStray := callerOf[i]; isStray {
			continue
		} else if m.role != "tool" && !m.isAside() {
			pay()
			owed = owedTo[i]
		}
		ordered = append(ordered, m)
	}
	pay()
	return ordered
}

// isAside reports whether a message may stand between a call and its result.
func (m *message) isAside() bool { return m.role == "activity" || m.role == "reasoning" }

// strayResults returns the positions of the results that are out of place, each with that of its call's message.
func strayResults(messages []*message) (callerOf map[int]int) {
	slots, late, early := map[string][]*slot{}, map[string][]int{}, map[string]int{}
	inPlace := map[string][]*slot{} // the empty slots of the last message that is no result
	for i, m := range messages {
		switch id := m.answers; {
		case m.isAside():
		case m.role != "tool":
			inPlace = map[string][]*slot{}
			for _, one := range m.calls {
				empty := &slot{caller: i}
				slots[one.id], inPlace[one.id] = append(slots[one.id], empty), append(inPlace[one.id], empty)
			}
		case len(inPlace[id]) > 0:
			inPlace[id][0].isFilled, inPlace[id] = true, inPlace[id][1:]
		case slots[id] != nil:
			late[id] = append(late[id], i)
		default:
			if _, isKnown := early[id]; !isKnown {
				early[id] = i
			}
		}
	}
	callerOf = map[int]int{}
	for id, results := range late {
		open := slots[id]
		for _, result := range slices.Backward(results) {
			for len(open) > 0 && (open[len(open)-1].isFilled || open[len(open)-1].caller > result) {
				open = open[:len(open)-1]
			}
			if len(open) > 0 {
				callerOf[result], open[len(open)-1].isFilled = open[len(open)-1].caller, true
			}
		}
	}
	for id, result := range early {
		if len(slots[id]) == 1 && !slots[id][0].isFilled {
			callerOf[result] = slots[id][0].caller
		}
	}
	return callerOf
}
