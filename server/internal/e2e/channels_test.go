package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

func TestChannelsFilterReadsNoOtherChannel(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database, testbed.Scratch).Create().WriteAll(workload.OneGroup(30, 3000, 1500))
		w.Get("/checkpoints?per_page=1") // brings the metadata into memory
		cost := func(route string) testbed.Cost { return w.Cost(func() { w.Get(route) }) }

		status := cost("/checkpoints?channels=status")
		stored := queryNumber(t, database, `SELECT sum(stored_size) FROM chatfold_blobs WHERE channel = 'status' AND checkpoint_id > 10`)
		if status.Blobs != 20 || status.BlobBytes != stored {
			t.Errorf("a page of status cost %+v, want its 20 blobs of %d bytes", status, stored)
		}
		for route, blobs := range map[string]int{
			"/checkpoints":                                 20 + 30 + 30, // each once, however many states need it
			"/checkpoints?accept_compressed=true":          20 + 30 + 30,
			"/checkpoints?channels=status,ui_chat_log":     20 + 30,
			"/checkpoints?channels[]=status&per_page=1":    1,
			"/checkpoints?channels=ui_chat_log&page=2":     10,
			"/checkpoints?channels=status,unknown&page=2":  10,
			"/checkpoints?channels=status&per_page=100000": 30,
		} {
			const forPacks = 2 // a status is all in its row, and a message may share a piece with an earlier one
			if got := cost(route); got.Blobs != blobs || got.Queries < status.Queries || got.Queries > status.Queries+forPacks {
				t.Errorf("%s cost %+v, want %d blobs in %d queries and those for packs", route, got, blobs, status.Queries)
			}
		}
		for route, blobs := range map[string]int{
			"/checkpoints?channels=unknown": 0,
			"/trace?channels=status":        30,
			"/checkpoints/by_thread_ts?channels=status&thread_ts=" + workload.ThreadTS(7): 1,
		} {
			if got := cost(route); got.Blobs != blobs {
				t.Errorf("%s loaded %d blobs, want %d", route, got.Blobs, blobs)
			}
		}
	})
}

func TestOnlyAskedChannelsNeedASnapshotInTheirGroup(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database, testbed.Scratch).Create()
		// Ten groups of two. Each starts "anchored" anew, while "loose" has only the first snapshot.
		for step := 1; step <= 20; step++ {
			blob := func(channel string, isSnapshot bool) workload.Blob {
				action := map[bool]fold.Action{true: fold.Snapshot, false: fold.Delta}[isSnapshot]
				return workload.NewBlob(channel, strconv.Itoa(step), action, fmt.Sprintf("[%d]", step))
			}
			write := workload.NewWrite(workload.ThreadTS(step), workload.ThreadTS(step-1),
				blob("anchored", step%2 == 1), blob("loose", step == 1), blob("other", step == 1))
			write.Group = (step - 1) / 2
			w.Post(http.StatusCreated, write.String())
		}
		w.Get("/checkpoints?per_page=1")

		var reply testbed.Reply
		inGroup := w.Cost(func() { reply = w.Get("/checkpoints?per_page=4&channels=anchored") })
		wantJSON(t, "anchored", reply.Get("#.checkpoint.channel_values.anchored").Raw, `[[19,20],[19],[17,18],[17]]`)
		onChain := w.Cost(func() { reply = w.Get("/checkpoints?per_page=4&channels=loose") })
		wantJSON(t, "lengths of loose", reply.Get("#.checkpoint.channel_values.loose.#").Raw, `[20,19,18,17]`)
		if inGroup.Blobs != 4 || onChain.Blobs != 20 || onChain.Queries != inGroup.Queries {
			t.Errorf("in the group %+v, on the chain %+v; want 4 and 20 blobs in as many queries", inGroup, onChain)
		}
	})
}

func TestFifthOf1100CheckpointsReadsOnlyItsOwnChain(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		writer := testbed.Start(t, database, testbed.Scratch)
		w := writer.Create().WriteAll(workload.OneGroup(1100, 40, 20))
		writer.Stop()
		w = w.Via(testbed.Start(t, database).Client)
		all := w.Get("/checkpoints/by_thread_ts?thread_ts=" + workload.ThreadTS(1100)).Get("checkpoint.channel_values")
		if count := all.Get("ui_chat_log.#").Int(); count != 1100 {
			t.Fatalf("the last state has %d messages", count)
		}

		var fifth string
		cost := w.Cost(func() { fifth = stateAt(w, workload.ThreadTS(5)) })
		const firstFive = "|[0,1,2,3,4]"
		wantJSON(t, "the fifth state", fifth, fmt.Sprintf(`{"status":"input_required","ui_chat_log":%s,"conversation_history":{"agent":%s}}`,
			all.Get("ui_chat_log"+firstFive).Raw, all.Get("conversation_history.agent"+firstFive).Raw))
		if cost.Blobs != 1+5+5 {
			t.Errorf("the fifth state loaded %d blobs, want 11", cost.Blobs)
		}
		wantJSON(t, "its row of the list", w.Get("/checkpoints?per_page=1&page=1096").Get("0.checkpoint.channel_values").Raw, fifth)
		wantMessageIDs(w, "?thread_ts="+workload.ThreadTS(5), all.Get("ui_chat_log.#.message_id"+firstFive).Raw)
	})
}
