package demo

import (
	"regexp"
	"slices"
)

var (
	saysYes        = regexp.MustCompile(`(?i)^\W*(y|yes|ok|okay|sure|approved?|go ahead)\b`)
	saysCompaction = regexp.MustCompile(`(?i)\bcompact`)
	saysRun        = regexp.MustCompile(`(?i)\b(run|deploy)\b`)
)

// reply is the answer to a visitor, given the log before the visit and the number of earlier replies.
func reply(visited visit, log []entry, earlier int) []step {
	if len(log) > 0 && log[len(log)-1].Type == "request" {
		if !saysYes.MatchString(visited.text) {
			return []step{answer("Understood, I won't run it.")}
		}
		return []step{
			runApproved(log[len(log)-1], "done in 4.2s, exit status 0"),
			answer("That went through. The request and its result share a ´message_id´, so the panel shows them as one card."),
		}
	}
	var steps []step
	switch {
	case saysCompaction.MatchString(visited.text):
		steps = compactionReply()
	case saysRun.MatchString(visited.text):
		steps = []step{askToRun("I need your approval for this. Answer **yes** or **no**.", "make test")}
	default:
		steps = tour[earlier%len(tour)]()
	}
	if visited.fork != "" {
		steps = slices.Insert(steps, 0, think(`You just **forked** this chat. Your browser cut its copy back to the fork and received only what follows: the sync inspector counts one more rewind. The arrows under your message lead to the other attempt.`))
	}
	return steps
}

func compactionReply() []step {
	return []step{
		compact(),
		answer(`I just **compacted** my context: my state now holds only the last few messages. Scroll up, and everything is still there, because a chat's history is folded from all of its checkpoints.`),
	}
}

var tour = []func() []step{
	func() []step {
		return []step{answer(`I follow a script, so I can't really answer that. What happens around me is real, though: your message became a checkpoint, and reached you over the websocket.

Things to try:

- Press **Retry** under your message to fork the chat.
- Say **compact**, and I'll drop my context while you keep the history.
- Say **run the tests** to get an approval request.
- Reload the page, and see in the sync inspector how little is received.`)}
	},
	func() []step {
		return []step{
			grep("chatfold-panel", "index.html:1 match\ndocs/embedding.md:3 matches"),
			answer(`Still scripted, but here is something useful. This panel drops into any page:

´´´html
<script type="module" src="https://chat.example.com/assets/panel.js"></script>
<chatfold-panel url="https://chat.example.com" workflow="4" token="READER_TOKEN"></chatfold-panel>
´´´`),
		}
	},
	compactionReply,
}
