package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

func BenchmarkStatePages(b *testing.B) {
	wideWrites, denseWrites := input(b, "wide-state", workload.WideState(1)), input(b, "dense", workload.Dense(1))
	for _, kind := range testbed.Stores {
		heading("checkpoint pages on %s, with accept_compressed: bytes allocated per request", kind.Name)
		server := testbed.StartProcess(b, kind.New(b))
		wide, dense := server.Create().WriteAll(slices.Values(wideWrites)), server.Create().WriteAll(slices.Values(denseWrites))
		measure := func(name string, w testbed.Workflow, route string, goalMB float64) time.Duration {
			const runs = 21
			route += "&accept_compressed=true"
			timedGet(w, route)
			var took time.Duration
			megabytes := allocated(server.Client, func() {
				took = medianOf(runs, func() time.Duration { return timedGet(w, route) })
			}) / runs / 1e6
			row(name, fmt.Sprintf("%-11s %.2f MB", milliseconds(took), megabytes), megabytes, goalMB, fmt.Sprintf("%g MB", goalMB))
			return took
		}
		const page, one = "/checkpoints?per_page=20", "/checkpoints/by_thread_ts?thread_ts="
		twenty := measure("wide-state, per_page=20", wide, page, 20)
		measure("wide-state, channels=status", wide, page+"&channels=status", 0.3)
		measure("wide-state, channels=status,ui_chat_log", wide, page+"&channels=status,ui_chat_log", 10)
		single := measure("wide-state, by_thread_ts", wide, one+wideWrites[len(wideWrites)-1].ThreadTS, 10)
		row("wide-state, time of 20 states against one", fmt.Sprintf("%.1fx", float64(twenty)/float64(single)), 0, 0, "")
		measure("dense, channels=status", dense, page+"&channels=status", 0)
		measure("dense, the 5th checkpoint", dense, one+denseWrites[4].ThreadTS, 0)
		measure("dense, the last checkpoint", dense, one+denseWrites[len(denseWrites)-1].ThreadTS, 0)
		server.Stop()
	}
}

func BenchmarkEntriesWithoutIDs(b *testing.B) {
	server := testbed.Start(b, testbed.SQLite(b), testbed.Scratch, testbed.CacheOff)
	// The snapshot has fewer fields than the delta, so that no entry can be skipped by its text.
	measure := func(count int) time.Duration {
		var values [2][]string
		for i := range count {
			values[0] = append(values[0], fmt.Sprintf(`{"message_type":"agent","status":"success","content":"line %d"}`, i))
			values[1] = append(values[1], fmt.Sprintf(`{"message_type":"agent","content":"line %d"}`, i+count/2))
		}
		w := server.Create()
		w.Write("t1", "", testbed.Delta(rawjson.List(values[0])))
		w.Write("t2", "t1", testbed.Snapshot(rawjson.List(values[1])))
		return medianOf(5, func() time.Duration { return timedGet(w, "/messages?last=1") })
	}
	heading("entries without ids, with --cache=off (linear is 10x, quadratic 100x)")
	few, many := measure(1000), measure(10_000)
	row("10,000 against 1,000", fmt.Sprintf("%s against %s: %.1fx", milliseconds(many), milliseconds(few), float64(many)/float64(few)), 0, 0, "")
}
