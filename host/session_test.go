package host

import (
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

	"github.com/tetratelabs/wazero/api"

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

// agent keeps a log, and makes the blobs that a careless writer might.
type agent struct {
	*rand.Rand
	log       []string
	alwaysIDs bool
}

// entry spells few values in many ways, on both sides of every length at which an outline changes.
func (a *agent) entry() string {
	value := func() string {
		text := strings.Repeat("a", []int{1, 59, 60, 61, 62, 400, 4089, 4090, 4091, 9000}[a.IntN(10)])
		return []string{`"` + text + `"`, `"` + strings.ReplaceAll(text, "a", `\u0061`) + `"`, "[ 1.0" + strings.Repeat(" ", len(text)) + "]", "[1]", "null"}[a.IntN(5)]
	}
	switch kind := a.IntN(16); {
	case kind == 0:
		return value()
	case kind == 1:
		return fmt.Sprintf(`{"message_id": %s, "message_type": %s}`, value(), []string{"1", value()}[a.IntN(2)])
	case kind < 6 && !a.alwaysIDs:
		name := strings.Repeat([]string{"n", `\u006e`}[a.IntN(2)], 64+a.IntN(2))
		return "{" + []string{`"content": `, `"message_type": `, `"` + name + `": `}[a.IntN(3)] + value() + []string{"}", `, "role": 1}`}[a.IntN(2)]
	}
	return fmt.Sprintf(`{"content": %s, "more": "}, {\"", "message_id": %d}`, value(), a.IntN(400))
}

func (a *agent) blob() (history.Action, string) {
	list := func(items []string) string { return "[" + strings.Join(items, ", ") + "]" }
	before := len(a.log)
	for range a.IntN(1 + 40/(1+len(a.log))*3 + 2) {
		a.log = append(a.log, a.entry())
	}
	if a.IntN(40) == 0 { // more than one call takes
		for range 700 {
			a.log = append(a.log, fmt.Sprintf(`{"message_id": %d, "more": "%0100d"}`, a.IntN(900), 0))
		}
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
		a.log[at] = strings.Replace(a.log[at], ": ", ":  ", 1) // held, but not by its text
	}
	return history.Snapshot, list(a.log)
}

var delta, snapshot = &history.Blob{Action: history.Delta}, &history.Blob{Action: history.Snapshot}

func TestOutlinesBatchesAndCutsChangeNoStep(t *testing.T) {
	for seed := range uint64(30) {
		writer := &agent{Rand: rand.New(rand.NewPCG(seed, 0)), alwaysIDs: seed >= 20}
		var plain history.History
		var got []history.Step
		take := func(steps []history.Step, err error) {
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			got = append(got, steps...)
		}
		filter := new(KeyFilter)
		for range 6 {
			if rewind := writer.IntN(4); rewind > 0 {
				_ = plain.Cut(max(0, len(plain.Steps())-rewind))
				filter = new(KeyFilter)
			}
			got = slices.Clone(plain.Steps())
			session := sharedRuntime(t).Resume(slices.Clone(got))
			session.UseFilter(filter)
			for range writer.IntN(14) {
				action, value := writer.blob()
				blob := &history.Blob{ID: int64(len(plain.Steps())), ThreadTS: "t", ParentTS: "p", Action: action}
				take(session.Fold(t.Context(), blob, value))
				if plain.Fold(blob, value).Clears && len(got) != len(plain.Steps()) {
					t.Fatalf("seed %d: a step that clears was held back", seed)
				}
			}
			take(session.Flush(t.Context()))
			session.Close()
			if !slices.EqualFunc(got, plain.Steps(), func(a, b history.Step) bool { return reflect.DeepEqual(a, b) }) {
				t.Fatalf("seed %d: the session's %d steps are not the %d of the plain rules", seed, len(got), len(plain.Steps()))
			}
		}
	}
}

// foldNow returns the step of one more blob.
func foldNow(ctx context.Context, session *Session, blob *history.Blob, value string) (history.Step, error) {
	steps, err := session.Fold(ctx, blob, value)
	if err == nil && len(steps) == 0 {
		steps, err = session.Flush(ctx)
	}
	if err != nil {
		return history.Step{}, err
	}
	return steps[0], nil
}

func foldOne(ctx context.Context, runtime *Runtime, value string) (history.Step, error) {
	session := runtime.Resume(nil)
	defer session.Close()
	return foldNow(ctx, session, snapshot, value)
}

func listOf(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return "[" + strings.Join(items, ",") + "]"
}

// inputs records the size of every input that an instance is given.
type inputs struct {
	api.Function
	sizes []int
}

func (i *inputs) Call(ctx context.Context, arguments ...uint64) ([]uint64, error) {
	i.sizes = append(i.sizes, int(arguments[0]))
	return i.Function.Call(ctx, arguments...)
}

func TestSmallBlobsShareACallAndLargeOnesTakeSeveral(t *testing.T) {
	bulk := strings.Repeat("a", 4<<20)
	for name, test := range map[string]struct {
		values       []string // a delta, and then snapshots
		entries      int
		fewest, most int
	}{
		"small blobs":        {slices.Repeat([]string{`[{"message_id":1}]`}, 500), 1, 1, 2},
		"a long text":        {[]string{`[{"content":"` + bulk + `"}]`, `[{"content": "` + bulk + `"},{"` + bulk + `":1}]`}, 2, 2, 4},
		"a long id":          {[]string{`[{"message_id":"` + bulk + `"}]`, `[{"message_id": "` + bulk + `"}]`}, 1, 2, 2},
		"many entries":       {[]string{listOf(10_000, `{"message_id":%d}`), listOf(12_000, `{"message_id": %d}`)}, 12_000, 20, 40},
		"many without an id": {[]string{listOf(3000, `{"n":%d}`), listOf(4000, `{"n": %d}`)}, 4000, 20, 50},
	} {
		session := sharedRuntime(t).Resume(nil)
		var err error
		if session.instance, err = session.runtime.acquire(t.Context()); err != nil {
			t.Fatal(err)
		}
		calls := &inputs{Function: session.instance.module.ExportedFunction("input")}
		session.instance.functions["input"] = calls
		var steps []history.Step
		for i, value := range test.values {
			made, _ := session.Fold(t.Context(), []*history.Blob{delta, snapshot}[min(i, 1)], value)
			steps = append(steps, made...)
		}
		rest, err := session.Flush(t.Context()) // a failed session stays failed
		delete(session.instance.functions, "input")
		session.Close()
		entries := 0
		for _, step := range append(steps, rest...) {
			entries += len(step.Entries)
		}
		if err != nil || entries != test.entries {
			t.Errorf("%s: %d entries and %v, want %d", name, entries, err, test.entries)
		}
		if count := len(calls.sizes); count < test.fewest || count > test.most || slices.Max(calls.sizes) > callCost {
			t.Errorf("%s: calls of %v bytes", name, calls.sizes)
		}
	}
}

func TestTheMemoryLimitBoundsOnlyMatchingByFields(t *testing.T) {
	runtime, err := New(t.Context(), Options{MemoryLimit: 16 << 20, Instances: 1, CacheDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer runtime.Close()
	session := runtime.Resume(nil)
	value := listOf(100, `{"message_id":%d,"content":"`+strings.Repeat("a", 400)+`"}`)
	for i := range 1000 { // 40 MB cross, so the module must not stop collecting garbage
		if step, err := foldNow(t.Context(), session, delta, value); err != nil || len(step.Entries) != 100 {
			t.Fatalf("blob %d added %d entries: %.200v", i, len(step.Entries), err)
		}
	}
	if _, err := foldNow(t.Context(), session, snapshot, "[{}]"); err == nil || !strings.Contains(err.Error(), "trapped") {
		t.Errorf("past the memory limit, err = %.200v", err)
	}
	session.Close()
	if step, err := foldOne(t.Context(), runtime, "[{}]"); err != nil || len(step.Entries) != 1 {
		t.Errorf("the instance that trapped was not replaced: %v, %v", step, err)
	}
}

func TestACancelledContextStopsASession(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := foldOne(ctx, sharedRuntime(t), "[]"); !errors.Is(err, context.Canceled) {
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
	if step, err := foldNow(t.Context(), session, snapshot, `[{"message_id":1},{"message_id":2}]`); err != nil || len(step.Entries) != 1 {
		t.Errorf("by keys alone it added %v, %v", step.Entries, err)
	}
	if _, err := foldNow(t.Context(), session, snapshot, `[{"content":"a"}]`); !errors.Is(err, ErrNeedsTexts) {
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
