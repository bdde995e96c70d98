package inflate_test

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"hash/adler32"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/internal/rawjson"
)

func pack(text string) []byte {
	var data bytes.Buffer
	writer := zlib.NewWriter(&data)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return data.Bytes()
}

var readers = map[string]func([]byte, int) (string, error){
	"Text": inflate.Text,
	"Next": func(data []byte, limit int) (string, error) { return new(inflate.Snapshots).Next(data, limit) },
}

func TestTheLimitIsExact(t *testing.T) {
	for _, size := range []int{100, 4 << 20, 5 << 20} {
		text := strings.Repeat("7", size)
		for name, read := range readers {
			if got, err := read(pack(text), size); got != text || err != nil {
				t.Errorf("%s of %d bytes at the limit: %v", name, size, err)
			}
			if _, err := read(pack(text), size-1); !errors.Is(err, inflate.ErrTooLarge) {
				t.Errorf("%s of %d bytes past the limit: %v", name, size, err)
			}
		}
	}
}

func TestRefusingABombCostsLessMemoryThanTheLimit(t *testing.T) {
	const limit = 64 << 20
	bomb := pack(strings.Repeat(" ", limit+1))
	for name, read := range readers {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := read(bomb, limit)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, inflate.ErrTooLarge) || allocated > limit/3 {
			t.Errorf("%s: %v after allocating %d bytes", name, err, allocated)
		}
	}
}

func TestASnapshotThatGrewReturnsOnlyItsEnd(t *testing.T) {
	var snapshots inflate.Snapshots
	for _, step := range [][2]string{
		{` [1, {"a":2}, 3] `, `[1, {"a":2}, 3]`},
		{` [1, {"a":2}, 34, 5]`, `[34, 5]`},
		{` [1, {"a":2}, 34, 5, 6]`, `[5, 6]`},
		{` [1, {"a":2}, 34, 5, ]`, `[5, ]`},
		{` [1, {"a":7}]`, `[{"a":7}]`},
		{`{"a":1}`, `{"a":1}`},
		{`{"a":1,"b":2}`, `{"a":1,"b":2}`},
	} {
		if got, err := snapshots.Next(pack(step[0]), 100); got != step[1] || err != nil {
			t.Errorf("%s gives %s, %v; want %s", step[0], got, err, step[1])
		}
	}
}

// Damage in a part that is skipped cannot be: those bytes are compared. This damages the rest.
func TestEveryDamagedTailIsJudgedAsPlainInflatingJudgesIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var items []string
	for range 20_000 {
		items = append(items, fmt.Sprint(random.Uint32()))
	}
	first, second := pack(rawjson.List(items[:19_000])), pack(rawjson.List(items))
	for i := range 300 {
		damaged := bytes.Clone(second)
		switch at := len(second) - 1 - random.IntN(1<<random.IntN(17)); i % 3 {
		case 0:
			damaged = damaged[:at]
		case 1:
			damaged[at] ^= 1 << random.IntN(8)
		default:
			damaged[random.IntN(4)] ^= byte(random.IntN(2) << random.IntN(8))
		}
		var snapshots inflate.Snapshots
		_, _ = snapshots.Next(first, 1<<20)
		_, got := snapshots.Next(damaged, 1<<20)
		if _, want := inflate.Text(damaged, 1<<20); (got == nil) != (want == nil) {
			t.Fatalf("damage %d: skipping says %v, plain inflating says %v", i, got, want)
		}
		if whole, err := snapshots.Next(second, 1<<20); got != nil && (err != nil || whole != rawjson.List(items)) {
			t.Fatalf("damage %d: the next snapshot does not come whole: %v", i, err)
		}
	}
}

// A write is validated one way and folded the other, so a stream that only one takes would end a chat.
func FuzzBothWaysToInflateAgree(f *testing.F) {
	f.Add(pack("[1]"), pack("[1,2]"))
	f.Add([]byte{}, append([]byte{0x78, 0xbb, 0, 0, 0, 1}, pack("[1]")[2:]...)) // an empty preset dictionary
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var snapshots inflate.Snapshots
		for _, data := range [][]byte{first, second} {
			snapshots.Forget()
			got, skipping := snapshots.Next(data, 1<<20)
			want, plain := inflate.Text(data, 1<<20)
			if (skipping == nil) != (plain == nil) || plain == nil && got != rawjson.Trim(want) {
				t.Fatalf("skipping gives %q, %v; plain inflating %q, %v", got, skipping, want, plain)
			}
		}
	})
}

func TestJoinAdler(t *testing.T) {
	text := bytes.Repeat([]byte{255, 254, 1}, 50_000)
	for _, at := range []int{0, 1, 65521, 100_000, len(text)} {
		if got := inflate.JoinAdler(adler32.Checksum(text[:at]), adler32.Checksum(text[at:]), len(text)-at); got != adler32.Checksum(text) {
			t.Errorf("split at %d: %x", at, got)
		}
	}
}
