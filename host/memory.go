package host

import (
	"slices"

	"github.com/tetratelabs/wazero/experimental"
)

// startingMemory is what the guest's heap grows to before its collector keeps it there.
const startingMemory = 10 << 20

// memory is an instance's linear memory. The guest grows it in small steps, and wazero's own would be copied
// for most of them, which takes longer than a long chat's fold.
type memory struct{ bytes []byte }

var allocator = experimental.MemoryAllocatorFunc(func(_, limit uint64) experimental.LinearMemory {
	return &memory{bytes: make([]byte, 0, min(startingMemory, limit))}
})

func (m *memory) Reallocate(size uint64) []byte {
	m.bytes = slices.Grow(m.bytes, int(size)-len(m.bytes))[:size]
	return m.bytes
}

func (m *memory) Free() { m.bytes = nil }
