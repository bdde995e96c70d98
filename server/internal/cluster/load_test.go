//go:build linux

package cluster

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

var (
	loadWorkflows   = flag.Int("workflows", 1000, "workflows of BenchmarkSubscribers")
	loadSubscribers = flag.Int("subscribers", 10, "subscribers of each")
	loadRate        = flag.Int("rate", 200, "writes a second, over all of them")
)

const quiet = "--log-level=warn"

func openChats(b *testing.B, via *node, chats, steps int) (opened []*busyChat) {
	b.Helper()
	for range chats {
		r := &busyChat{id: via.Create().ID}
		for range steps {
			testbed.Must(b, r.write(via))
		}
		opened = append(opened, r)
	}
	return opened
}

// writeSteadily keeps to the rate however slow the replies are, so that a stall cannot hide itself.
func writeSteadily(b *testing.B, via *node, period time.Duration, choose func(i int) *busyChat) {
	var writes sync.WaitGroup
	interval, began := time.Second/time.Duration(*loadRate), time.Now()
	for i := range int(period / interval) {
		if b.Failed() {
			break
		}
		time.Sleep(time.Until(began.Add(time.Duration(i) * interval)))
		writes.Go(func() {
			if err := choose(i).write(via); err != nil {
				b.Error(err)
			}
		})
	}
	writes.Wait()
	if b.Failed() {
		b.FailNow()
	}
}

func reportLatencies(what string, latencies []time.Duration) {
	slices.Sort(latencies)
	at := func(percent int) float64 { return latencies[(len(latencies)-1)*percent/100].Seconds() * 1000 }
	fmt.Printf("write to delivery, %s: p50 %.1f ms, p99 %.1f ms, longest %.0f ms (%d deliveries, none missed)\n",
		what, at(50), at(99), at(100), len(latencies))
}

func BenchmarkSubscribers(b *testing.B) {
	const resident, cpu, period = "process_resident_memory_bytes", "process_cpu_seconds_total", 30 * time.Second
	nodes := startFleet(b, 1, testbed.Postgres(b), quiet)
	chats := openChats(b, nodes.get(0), *loadWorkflows, 3)
	sockets := len(chats) * *loadSubscribers
	alone := func(when string) {
		one := gather(b, nodes, chats[:1], 1)
		defer one.disperse()
		// The same rate, with every tenth write going to the one watched workflow.
		writeSteadily(b, nodes.get(0), period/2, func(i int) *busyChat {
			if i%10 == 0 {
				return chats[0]
			}
			return chats[1+i%(len(chats)-1)]
		})
		reportLatencies("1 subscriber, "+when, one.settle())
	}
	alone("before")

	n := nodes.get(0)
	before := n.Metric(resident)
	all := gather(b, nodes, chats, *loadSubscribers)
	reportMemory := func(when string) {
		now := n.Metric(resident)
		fmt.Printf("resident memory, %s: %.0f MB, from %.0f MB without sockets: %.1f KB a socket\n",
			when, now/1e6, before/1e6, (now-before)/1e3/float64(sockets))
	}
	time.Sleep(period) // every socket has been pinged by then
	reportMemory("idle")
	spent := n.Metric(cpu)
	writeSteadily(b, n, period, func(i int) *busyChat { return chats[i%len(chats)] })
	reportLatencies(fmt.Sprint(sockets, " subscribers"), all.settle())
	fmt.Printf("the node used %.2f cores for %d writes a second\n", (n.Metric(cpu)-spent)/period.Seconds(), *loadRate)
	reportMemory("after the writes")
	if joins := all.joins.Load(); joins != int64(sockets) {
		b.Errorf("%d sockets were opened for %d subscribers", joins, sockets)
	}

	began := time.Now()
	var down time.Duration
	nodes.replace(0, func(n *node) {
		n.stop()
		down = time.Since(began)
	})
	up := time.Since(began)
	all.awaitJoins(2)
	fmt.Printf("restart: %.1f s after SIGTERM the node was gone, at %.1f s the next served, at %.1f s all had resumed (%.0f chat and status blobs loaded)\n",
		down.Seconds(), up.Seconds(), time.Since(began).Seconds(), nodes.get(0).Metric("chatfold_blobs_loaded_total"))
	writeSteadily(b, nodes.get(0), period/6, func(i int) *busyChat { return chats[i%len(chats)] })
	all.settle()
	all.disperse()
	alone("after")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkWriters takes turns between two nodes of one database, so that both meet the same tables and
// the same machine. A third node listens, as do they.
func BenchmarkWriters(b *testing.B) {
	const writers, turns, period = 64, 12, 2 * time.Second
	database := testbed.Postgres(b)
	on, off := start(b, database, quiet), start(b, database, quiet, "--notify=off")
	start(b, database, quiet)
	awaitListeners(b, database, 3)
	turn := func(via *node) float64 {
		chats := openChats(b, via, writers, 0)
		var running sync.WaitGroup
		var stored atomic.Int64
		began := time.Now()
		for _, r := range chats {
			running.Go(func() {
				for ; time.Since(began) < period && !b.Failed(); stored.Add(1) {
					if err := r.write(via); err != nil {
						b.Error(err)
					}
				}
			})
		}
		running.Wait()
		return float64(stored.Load()) / time.Since(began).Seconds()
	}
	turn(on) // to warm up
	turn(off)
	rates := map[*node][]float64{}
	var ratios []float64
	for i := range turns {
		for _, via := range [][]*node{{on, off}, {off, on}}[i%2] {
			rates[via] = append(rates[via], turn(via))
		}
		ratios = append(ratios, 100*rates[on][i]/rates[off][i])
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	fmt.Printf("%d writers: %.0f writes a second with notifications, %.0f without; kept %.0f%% (median of %d pairs, %.0f%% to %.0f%%)\n",
		writers, median(rates[on]), median(rates[off]), median(ratios), turns, slices.Min(ratios), slices.Max(ratios))
	b.ReportMetric(0, "ns/op")
}
