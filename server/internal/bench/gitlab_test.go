package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

func BenchmarkDuoMessages(b *testing.B) {
	const goal = 1.0 / 40
	writes := longChat(b, 1)
	baseline := medianOf(3, func() time.Duration { return timed(func() { inflateAll(b, writes) }) })
	heading("long-chat through GraphQL: I, inflating all its blobs, is %s", milliseconds(baseline))
	for _, kind := range testbed.Stores {
		server := testbed.StartProcess(b, kind.New(b))
		w := server.Create().WriteAll(slices.Values(writes))
		got := w.GraphQL(testbed.PanelQuery, w.Variables()).Get("data.duoWorkflowWorkflows.nodes.0.latestCheckpoint.duoMessages.#").Int()
		if want := w.Get("/messages").Get("total").Int(); got != want {
			b.Fatalf("duoMessages has %d messages, want %d", got, want)
		}
		took := medianOf(31, func() time.Duration { return timedDuoMessages(w) })
		share := float64(took) / float64(baseline)
		row("duoMessages, cached, on "+kind.Name, fmt.Sprintf("%-11s %s", milliseconds(took), ofI(share)), share, goal, ofI(goal))
		server.Stop()
	}
}
