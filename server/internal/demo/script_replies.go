package demo

import (
	"fmt"
	"regexp"
)

var (
	saysCompaction = regexp.MustCompile(`(?i)\bcompact`)
	saysCount      = regexp.MustCompile(`(?i)\bcount\b`)
	saysRun        = regexp.MustCompile(`(?i)\b(run|deploy)\b`)
)

// reply is the answer to a visitor's text, given the number of earlier replies.
func reply(text string, earlier int) []step {
	switch {
	case saysCompaction.MatchString(text):
		return compactionReply()
	case saysCount.MatchString(text):
		return countingReply()
	case saysRun.MatchString(text):
		return []step{awaitApproval("I need your approval for this.", "make test")}
	default:
		return tour[earlier%len(tour)]()
	}
}

// countingReply takes minutes, which leaves time to try things in mid-answer.
func countingReply() []step {
	text := "Counting to 5,000. Meanwhile, reload the page, open a second tab, or press **Stop**.\n\n1"
	for n := 2; n <= 5000; n++ {
		text += fmt.Sprint(", ", n)
	}
	return []step{answer(text + ".")}
}

func decidedReply(call string, isApproved bool) []step {
	if !isApproved {
		return []step{{answers: call, output: "Not run"}, answer("Understood, I won't run it.")}
	}
	return []step{{answers: call, output: "done in 4.2s, exit status 0"}, answer("That went through. The request would have waited for you through any reload.")}
}

func forkRemark() step {
	return answer(`You just **forked** this chat. Your browser cut its copy back to the fork and received only what follows: the sync inspector counts one more rewind. The arrows lead to the other attempt.`)
}

func compactionReply() []step {
	return []step{
		compact(),
		answer(`I just **compacted** my context: I now get only the last few messages. Scroll up, and everything is still there, because a chat's history is folded from all of its checkpoints.`),
	}
}

var tour = []func() []step{
	func() []step {
		return []step{answer(`I follow a script, so I can't really answer that. What happens around me is real, though: your message became a checkpoint, and reached you over the websocket.

Things to try:

- Say **count**, and reload or press **Stop** while I write.
- Press **Retry** under your message to fork the chat.
- Say **compact**, and I'll drop my context while you keep the history.
- Say **run the tests** to get an approval request.
- Reload the page, and see in the sync inspector how little is received.`)}
	},
	func() []step {
		return []step{
			grep("chatfold-panel", "index.html:1 match\ndocs/browser.md:3 matches"),
			answer(`Still scripted, but here is something useful. This panel drops into any page:

´´´html
<script type="module" src="https://chat.example.com/assets/panel.js"></script>
<chatfold-panel url="https://chat.example.com" workflow="4" token="READER_TOKEN"></chatfold-panel>
´´´`),
		}
	},
	compactionReply,
}
