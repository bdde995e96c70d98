//go:build linux

package cluster

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

// smallDisk mounts a file system that a test can fill.
func smallDisk(t *testing.T, size string) (folder string) {
	t.Helper()
	folder, err := os.MkdirTemp("/tmp", "chatfold-disk")
	testbed.Must(t, err)
	t.Cleanup(func() { _ = os.Remove(folder) })
	if err := syscall.Mount("tmpfs", folder, "tmpfs", 0, "size="+size); errors.Is(err, os.ErrPermission) {
		t.Skip("SKIPPED: mounting a small disk takes root")
	} else {
		testbed.Must(t, err)
	}
	t.Cleanup(func() { testbed.Must(t, syscall.Unmount(folder, syscall.MNT_DETACH)) })
	return folder
}

// fill takes all the room on a disk, and returns the function that gives it back.
func fill(t *testing.T, disk string) (free func()) {
	t.Helper()
	ballast, err := os.CreateTemp(disk, "ballast")
	testbed.Must(t, err)
	defer ballast.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = ballast.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	return func() { testbed.Must(t, os.Remove(ballast.Name())) }
}

func (r *traffic) expectReadable() {
	r.t.Helper()
	for _, s := range r.stories {
		if _, whole := s.shows(testbed.Workflow{Client: r.nodes.get(0).Client, ID: s.id}.Messages()); !whole {
			r.t.Errorf("workflow %d is not whole", s.id)
		}
	}
	if reply := r.nodes.get(0).Page("/readyz"); reply.Status != http.StatusOK {
		r.t.Errorf("/readyz: %d, but the node can still serve reads", reply.Status)
	}
}

func TestFaultsOfAFullDiskUnderSQLiteLoseNothing(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64, rounds int) {
		disk := smallDisk(t, "32m")
		database := filepath.Join(disk, "chatfold.db")
		nodes := startFleet(t, 1, database)
		traffic := startTraffic(t, nodes, seed)
		whileFull := func(action func()) func() {
			return func() {
				defer fill(t, disk)()
				traffic.awaitRefusals()
				action()
				traffic.expectReadable()
			}
		}
		traffic.endure(seed, rounds, whileFull(func() {}), whileFull(func() { nodes.replace(0, (*node).kill) }))
		expectIntact(t, database)
	})
}

// A limit on the size of files is the nearest to a full disk that any user can have.
func TestFaultsOfAFileSizeLimitUnderSQLiteLoseNothing(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64, rounds int) {
		database := testbed.SQLite(t)
		nodes := startFleet(t, 1, database)
		traffic := startTraffic(t, nodes, seed)
		var usual unix.Rlimit
		testbed.Must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &usual))
		pid := nodes.get(0).command.Process.Pid
		traffic.endure(seed, rounds, func() {
			testbed.Must(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 100_000, Max: usual.Max}, nil))
			traffic.awaitRefusals()
			traffic.expectReadable()
			testbed.Must(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &usual, nil))
		})
		expectIntact(t, database)
	})
}

func TestFaultsOfAFullDiskUnderPostgresLoseNothing(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64, rounds int) {
		disk := smallDisk(t, "128m")
		cluster := startPostgres(t, disk)
		traffic := startTraffic(t, startFleet(t, 2, cluster.url), seed)
		traffic.endure(seed, rounds, func() {
			free := fill(t, disk)
			traffic.awaitRefusals()
			free()
			// PostgreSQL gives up if it is its log that cannot grow. This fails if it is still running.
			_ = exec.Command(cluster.control, "start").Run()
		})
	})
}
