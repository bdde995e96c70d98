package bench

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// storageGoals are shares of I. A goal of 0 is none.
type storageGoals struct{ writing, coldRead, format1 float64 }

// BenchmarkStorage measures what holding each text once gains and costs.
func BenchmarkStorage(b *testing.B) {
	measureStorage(b, "long-chat", longChat(b, 1), storageGoals{writing: 2, coldRead: 1.0 / 20, format1: 1.0 / 5})
	measureStorage(b, "window-chat", input(b, "window-chat", workload.WindowChat(1)), storageGoals{writing: 3})
}

func measureStorage(b *testing.B, name string, writes []workload.Write, goals storageGoals) {
	baseline := medianOf(3, func() time.Duration { return timed(func() { inflateAll(b, writes) }) })
	for _, kind := range testbed.Stores {
		heading("storing %s on %s: I, inflating all its blobs, is %s", name, kind.Name, milliseconds(baseline))
		report := func(name string, took time.Duration, goal float64) {
			share := float64(took) / float64(baseline)
			row(name, fmt.Sprintf("%-11s %s", milliseconds(took), ofI(share)), share, goal, ofI(goal))
		}
		database := kind.New(b)
		server := testbed.StartProcess(b, database)
		report("writing it, in server CPU", cpuOfWriting(server.Create(), writes), goals.writing)
		chat := testbed.Workflow{Client: server.Client, ID: 1}
		timedGet(chat, "/messages")
		server.Stop()
		megabytes := float64(databaseSize(b, database)) / 1e6
		row("the whole database, with indexes", fmt.Sprintf("%.2f MB", megabytes), megabytes, 4, "4 MB")

		server.Restart()
		if goals.coldRead > 0 {
			report("first GET messages after a kill", medianOf(3, func() time.Duration {
				killed := server.Create().WriteAll(slices.Values(writes))
				server.Kill()
				server.Restart()
				return timedGet(killed, "/messages")
			}), goals.coldRead)
		}

		server.Flags = []string{"--cache=off"}
		server.Restart()
		report("GET messages with --cache=off", medianOf(11, func() time.Duration { return timedGet(chat, "/messages") }), goals.coldRead)
		if goals.format1 > 0 {
			old := server.Create().WriteAll(slices.Values(writes))
			old.Unshare(database)
			goal := goals.format1
			if store.IsPostgres(database) {
				goal = 0 // the time is that of fetching all the streams
			}
			report("the same from rows of format 1", medianOf(5, func() time.Duration { return timedGet(old, "/messages") }), goal)
		}
		report("redacting a word that most messages hold", timed(func() { chat.Redact(`"quoted"`) }), 0)
		server.Stop()
	}
}

func cpuOfWriting(w testbed.Workflow, writes []workload.Write) time.Duration {
	const cpu = "process_cpu_seconds_total"
	before := w.Metric(cpu)
	w.WriteAll(slices.Values(writes))
	time.Sleep(time.Second) // what the server does in the background belongs to the writing
	return time.Duration((w.Metric(cpu) - before) * float64(time.Second))
}

// databaseSize is the file's size, or that of all tables with their indexes and TOAST. It runs no vacuum.
func databaseSize(b *testing.B, database string) (size int64) {
	if !store.IsPostgres(database) {
		file, err := os.Stat(database)
		testbed.Must(b, err)
		return file.Size()
	}
	testbed.Must(b, testbed.SQL(b, database).QueryRow("SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables").Scan(&size))
	return size
}
