package host

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	fastzlib "github.com/klauspost/compress/zlib"

	"github.com/chatfold/chatfold/fold/history"
)

var shared = sync.OnceValues(func() (*Runtime, error) { return New(context.Background(), Options{}) })

func sharedRuntime(t *testing.T) *Runtime {
	runtime, err := shared()
	if err != nil {
		t.Fatal(err)
	}
	return runtime
}

// packer is one way to compress. Level 0 makes stored blocks, and flushing makes small ones.
type packer struct {
	level, flushEvery int
	klauspost         bool
}

func (p packer) pack(text string) []byte {
	var data bytes.Buffer
	var writer interface {
		Write([]byte) (int, error)
		Flush() error
		Close() error
	}
	writer, _ = zlib.NewWriterLevel(&data, p.level)
	if p.klauspost {
		writer, _ = fastzlib.NewWriterLevel(&data, p.level)
	}
	for ; p.flushEvery > 0 && len(text) > p.flushEvery; text = text[p.flushEvery:] {
		_, _ = writer.Write([]byte(text[:p.flushEvery]))
		_ = writer.Flush()
	}
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return data.Bytes()
}

// agent keeps a log, and makes the blobs that a careless writer might.
type agent struct {
	*rand.Rand
	log       []string
	alwaysIDs bool
}

func (a *agent) entry() string {
	noise := make([]byte, a.IntN(1500))
	for i := range noise {
		noise[i] = byte(a.Uint32())
	}
	if !a.alwaysIDs && a.IntN(8) == 0 {
		return fmt.Sprintf(`{"content": "%d", "role": %d}`, a.IntN(5), a.IntN(2))
	}
	return fmt.Sprintf(`{"content": "%x}, {\"", "message_id": %d}`, noise, a.IntN(400))
}

func (a *agent) blob() (history.Action, string) {
	list := func(items []string) string { return "[" + strings.Join(items, ", ") + "]" }
	before := len(a.log)
	for range a.IntN(1 + 40/(1+len(a.log))*3 + 2) {
		a.log = append(a.log, a.entry())
	}
	at := a.IntN(len(a.log) + 1)
	switch kind := a.IntN(20); {
	case kind < 6:
		return history.Delta, list(a.log[before:])
	case kind == 6:
		return history.Delta, "null"
	case kind == 7:
		return history.Snapshot, `{"log": ` + list(a.log) + "}"
	case kind == 8:
		a.log = a.log[:at]
	case kind == 9:
		a.log = a.log[at:]
	case kind == 10:
		a.log = slices.Insert(a.log, at, a.entry())
	case kind <= 13 && at < len(a.log):
		a.log[at] = strings.TrimSuffix(a.log[at], "}") + "7}" // alike up to its last bytes
	}
	return history.Snapshot, list(a.log)
}

func TestSkippingChangesNoStep(t *testing.T) {
	packers := []packer{
		{0, 0, false}, {1, 0, false}, {6, 0, false}, {9, 5000, false}, {zlib.HuffmanOnly, 0, false}, {0, 3000, true}, {1, 7000, true}, {6, 0, true},
	}
	mixed, err := New(t.Context(), Options{LargestCall: 10_000}) // folds the larger blobs natively
	if err != nil {
		t.Fatal(err)
	}
	defer mixed.Close()
	for seed := range uint64(64) {
		writer, how := &agent{Rand: rand.New(rand.NewPCG(seed, 0)), alwaysIDs: seed >= 40}, packers[int(seed)%len(packers)]
		var plain history.History
		runtime := sharedRuntime(t)
		if seed%3 == 0 {
			runtime = mixed
		}
		session := runtime.Resume(nil)
		for id := range int64(40) {
			if writer.IntN(6) == 0 { // a new session, often after a rewind
				_ = plain.Cut(max(0, len(plain.Steps())-writer.IntN(4)))
				session.Close()
				session = runtime.Resume(slices.Clone(plain.Steps()))
			} else if writer.IntN(20) == 0 {
				how = packers[writer.IntN(len(packers))]
			}
			action, value := writer.blob()
			blob := &history.Blob{ID: id, ThreadTS: fmt.Sprint("t", id), Action: action, InflatedSize: len(value)}
			got, err := session.Fold(t.Context(), blob, how.pack(value))
			if want := plain.Fold(blob, value); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, blob %d: %d entries and %v, want %d", seed, id, len(got.Entries), err, len(want.Entries))
			}
		}
		session.Close()
	}
}

func TestANativeSessionMakesTheModulesSteps(t *testing.T) {
	runtime := sharedRuntime(t)
	for seed := range uint64(8) {
		writer := &agent{Rand: rand.New(rand.NewPCG(seed, 1)), alwaysIDs: seed%2 == 0}
		inModule, native := runtime.Resume(nil), runtime.ResumeNatively(nil)
		var steps []history.Step
		for id := range int64(30) {
			if writer.IntN(8) == 0 {
				native = runtime.ResumeNatively(slices.Clone(steps))
			}
			action, value := writer.blob()
			blob := &history.Blob{ID: id, ThreadTS: fmt.Sprint("t", id), Action: action, InflatedSize: len(value)}
			want, wantErr := inModule.FoldText(t.Context(), blob, strings.TrimSpace(value))
			got, err := native.FoldText(t.Context(), blob, strings.TrimSpace(value))
			if err != nil || wantErr != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, blob %d: %d entries and %v, want %d and %v", seed, id, len(got.Entries), err, len(want.Entries), wantErr)
			}
			steps = append(steps, want)
		}
		inModule.Close()
	}
}

func TestALongResumedSessionStillKnowsItsFirstKeys(t *testing.T) {
	session := sharedRuntime(t).Resume([]history.Step{{Entries: []history.Entry{history.NewEntry(`{"message_id":0}`)}}})
	defer session.Close()
	for i := range 80 {
		value := fmt.Sprintf(`[{"edit":%d,"message_id":0},{"edit":%[1]d,"message_id":%[1]d},{"message_id":%d}]`, i, i+1)
		step, err := session.Fold(t.Context(), &history.Blob{Action: history.Snapshot, InflatedSize: len(value)}, packer{}.pack(value))
		if err != nil || len(step.Entries) != 1 {
			t.Fatalf("snapshot %d added %v, %v; want its last entry alone", i, step.Entries, err)
		}
	}
}

func foldOne(ctx context.Context, runtime *Runtime, value string, damage func([]byte)) (history.Step, error) {
	session := runtime.Resume(nil)
	defer session.Close()
	data := packer{level: 1}.pack(value)
	damage(data)
	return session.Fold(ctx, &history.Blob{Action: history.Snapshot, InflatedSize: len(value)}, data)
}

func unharmed([]byte) {}

func TestAWrongChecksumFailsTheFold(t *testing.T) {
	if _, err := foldOne(t.Context(), sharedRuntime(t), "[{}]", func(data []byte) { data[len(data)-1]++ }); !errors.Is(err, fastzlib.ErrChecksum) {
		t.Errorf("err = %v", err)
	}
}

func TestTheMemoryLimitBoundsABlobAndNotAHistory(t *testing.T) {
	runtime, err := New(t.Context(), Options{MemoryLimit: 16 << 20, Instances: 1, CacheDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer runtime.Close()
	if _, err := foldOne(t.Context(), runtime, `[{"content":"`+strings.Repeat("a", 20<<20)+`"}]`, unharmed); err == nil || !strings.Contains(err.Error(), "trapped") {
		t.Fatalf("past the memory limit, err = %v", err)
	}
	if step, err := foldOne(t.Context(), runtime, "[{}]", unharmed); err != nil || len(step.Entries) != 1 {
		t.Errorf("the instance that trapped was not replaced: %v, %v", step, err)
	}

	session := runtime.Resume(nil)
	defer session.Close()
	for i := range 100 { // 30 MB, in snapshots that each repeat the first entry's id
		value := fmt.Sprintf(`[{"message_id":0},{"message_id":%d,"content":"%s"}]`, i+1, strings.Repeat("a", 300_000))
		step, err := session.Fold(t.Context(), &history.Blob{Action: history.Snapshot, InflatedSize: len(value) + i}, packer{level: 1}.pack(
			strings.Replace(value, ":", ":"+strings.Repeat(" ", i), 1)))
		if want := 2 - min(i, 1); err != nil || len(step.Entries) != want {
			t.Fatalf("blob %d added %d entries, want %d: %v", i, len(step.Entries), want, err)
		}
	}
}

func TestTheModuleNeverStopsCollectingGarbage(t *testing.T) {
	runtime, err := New(t.Context(), Options{MemoryLimit: 32 << 20})
	if err != nil {
		t.Fatal(err)
	}
	defer runtime.Close()
	session := runtime.Resume(nil)
	defer session.Close()
	value := `[{"content":"` + strings.Repeat("a", 20_000) + `"}]`
	data := packer{level: 1}.pack(value)
	for i := range 10_000 {
		if _, err := session.Fold(t.Context(), &history.Blob{Action: history.Delta, InflatedSize: len(value)}, data); err != nil {
			t.Fatalf("after %d blobs: %.200v", i, err)
		}
	}
}

func TestACancelledContextStopsASession(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := foldOne(ctx, sharedRuntime(t), "[]", unharmed); !errors.Is(err, context.Canceled) {
		t.Errorf("err = %v", err)
	}
}

// The browser has to provide each of these.
func TestTheModuleImportsNothingNew(t *testing.T) {
	var got []string
	for _, function := range sharedRuntime(t).compiled.ImportedFunctions() {
		_, name, _ := function.Import()
		got = append(got, name)
	}
	slices.Sort(got)
	want := strings.Fields(`args_get args_sizes_get clock_time_get environ_get environ_sizes_get 
		fd_write poll_oneoff proc_exit random_get sched_yield`)
	got = slices.Compact(got)
	if !slices.Equal(got, want) {
		t.Errorf("imports = %v, want %v", got, want)
	}
}

func TestAnEntryWithoutAnIDIsNotMatchedAgainstMissingTexts(t *testing.T) {
	session := sharedRuntime(t).Resume([]history.Step{{Entries: []history.Entry{{Key: history.NewEntry(`{"message_id":1}`).Key}}}})
	defer session.Close()
	snapshot := &history.Blob{Action: history.Snapshot}
	if step, err := session.FoldText(t.Context(), snapshot, `[{"message_id":1},{"message_id":2}]`); err != nil || len(step.Entries) != 1 {
		t.Errorf("by keys alone it added %v, %v", step.Entries, err)
	}
	if _, err := session.FoldText(t.Context(), snapshot, `[{"content":"a"}]`); !errors.Is(err, ErrNeedsTexts) {
		t.Errorf("err = %v", err)
	}
}

func TestATruncatedCompilationCacheIsRepaired(t *testing.T) {
	dir := t.TempDir()
	compile := func() (file string, size int64) {
		runtime, err := New(t.Context(), Options{CacheDir: dir})
		if err != nil {
			t.Fatal(err)
		}
		defer runtime.Close()
		files, _ := filepath.Glob(filepath.Join(dir, "*", "*"))
		for _, name := range files {
			if info, err := os.Stat(name); err == nil && info.Size() > size {
				file, size = name, info.Size()
			}
		}
		return file, size
	}
	file, size := compile()
	if file == "" {
		t.Skip("wazero has no compiler for this processor")
	}
	if err := os.Truncate(file, size/2); err != nil {
		t.Fatal(err)
	}
	if _, repaired := compile(); repaired != size {
		t.Errorf("the cache has %d bytes, want %d", repaired, size)
	}
}
