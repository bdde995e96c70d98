//go:build linux

package cluster

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"

	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// story is what the writers of one workflow have sent, and so what the server must hold. Checkpoints
// are numbered from 1. Each adds one message, and sets the status to that message's id.
type story struct {
	id int64

	mutex   sync.Mutex
	parents []int // by checkpoint; the first is unused
	stored  []int // the checkpoints that got 201
}

const blobsPerCheckpoint = 2

func messageID(checkpoint int) string {
	return []string{"a", "u"}[checkpoint%2] + strconv.Itoa(checkpoint)
}

// propose makes the next checkpoint: mostly a delta on the newest one, at times a fork or a snapshot.
func (s *story) propose(random *rand.Rand) (checkpoint int, body string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	parent := 0
	if back := random.IntN(30); len(s.stored) > 0 {
		if back > 4 {
			back = 0
		}
		parent = s.stored[max(0, len(s.stored)-1-back)]
	}
	checkpoint, s.parents = len(s.parents), append(s.parents, parent)
	chat := testbed.Delta(testbed.Entries(messageID(checkpoint)))
	if random.IntN(5) == 0 {
		shown := s.chain(checkpoint)
		chat = testbed.Snapshot(testbed.Entries(shown[max(0, len(shown)-20):]...))
	}
	write := workload.NewWrite(workload.ThreadTS(checkpoint), workload.ThreadTS(parent), chat, testbed.Status(messageID(checkpoint)))
	return checkpoint, write.String()
}

func (s *story) acknowledge(checkpoint int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.stored = append(s.stored, checkpoint)
}

// newest returns the greatest checkpoint that got 201.
func (s *story) newest() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Max(s.stored)
}

// shows reports whether messages are the whole chat as of some checkpoint, and returns that.
func (s *story) shows(messages string) (checkpoint int, whole bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	ids := idsOf(messages)
	if len(ids) == 0 {
		return 0, false
	}
	checkpoint, _ = strconv.Atoi(ids[len(ids)-1][1:])
	return checkpoint, slices.Equal(ids, s.chain(checkpoint))
}

func (s *story) chain(checkpoint int) (ids []string) {
	for ; checkpoint > 0; checkpoint = s.parents[checkpoint] {
		ids = append(ids, messageID(checkpoint))
	}
	slices.Reverse(ids)
	return ids
}
