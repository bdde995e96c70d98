//go:build linux

package cluster

import (
	"bufio"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// compaction returns a fault: chatfold compact runs beside the traffic, is killed at a seeded moment, and
// runs again to its end. A chat in the old format must read the same throughout, and keep its cursors.
func (r *traffic) compaction(seed uint64) func() {
	random, database := rand.New(rand.NewPCG(seed, 1<<32)), r.nodes.database
	return func() {
		r.t.Helper()
		const steps = 20
		helper := start(r.t, database, "--cache=off")
		defer helper.kill()
		old := helper.Create().WriteAll(workload.OneGroup(steps, 40_000, 2000))
		old.Unshare(database)
		want, socket := old.Messages(), watch(old, helper)
		_ = socket.Close()
		check := func(when string) {
			for _, n := range []*node{helper, r.nodes.get(0)} {
				if insist(old.Via(n.Client), http.StatusOK, http.MethodGet, "/messages", "").Get("messages").Raw != want {
					r.t.Errorf("%s, an old chat reads differently", when)
				}
			}
			if keep := old.Subscribe(socket.Copy, "client").Next().Keep(); keep != steps {
				r.t.Errorf("%s, a cursor keeps %d of %d steps", when, keep, steps)
			}
		}

		command := testbed.Child(binary, "compact", "--database", database)
		progress, err := command.StderrPipe()
		testbed.Must(r.t, err)
		testbed.Must(r.t, command.Start())
		_, _ = bufio.NewReader(progress).ReadString('\n')
		time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
		_ = command.Process.Kill()
		_ = command.Wait()
		check("after a killed compaction")
		run(r.t, binary, "compact", "--database", database)
		check("after a whole compaction")
	}
}
