// Package host runs chatfold's WebAssembly module in wazero, and has it fold chat blobs into steps.
//
// The module says whether a blob clears, which items it adds, and under which keys. The host keeps the texts, and bounds each
// call. It cannot cut one entry, so matching one with 100,000 fields and no id holds up the collector for a quarter of a second.
package host

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

//go:embed fold.wasm
var module string

// Module returns a copy of the module that a Runtime runs, which is also the one for browsers.
func Module() []byte { return []byte(module) }

// Options tune a Runtime. The zero value works.
type Options struct {
	// CacheDir keeps compiled code between runs, and must be as trusted as the program itself. Without
	// it every start compiles.
	CacheDir string
	// MemoryLimit bounds each instance, in bytes: 2 GiB by default, and at most 4.
	MemoryLimit int64
	// Instances is how many folds run at once: by default, twice the number of processors.
	Instances int
}

// Runtime is the compiled module and a pool of its instances. Goroutines may share it.
type Runtime struct {
	engine   wazero.Runtime
	compiled wazero.CompiledModule
	permits  chan struct{}

	mutex sync.Mutex
	idle  []*instance
}

// New compiles the module.
func New(ctx context.Context, options Options) (*Runtime, error) {
	r, err := start(ctx, options)
	if err == nil || options.CacheDir == "" || ctx.Err() != nil {
		return r, err
	}
	// wazero fails on a damaged file in its cache, and never replaces it.
	entries, _ := os.ReadDir(options.CacheDir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "wazero-") {
			_ = os.RemoveAll(filepath.Join(options.CacheDir, entry.Name()))
		}
	}
	return start(ctx, options)
}

func start(ctx context.Context, options Options) (*Runtime, error) {
	const pageSize, maxPages = 64 << 10, 1 << 16
	pages := min(max(cmp.Or(options.MemoryLimit, 2<<30)/pageSize, 1), maxPages)
	// WithCloseOnContextDone would slow every loop several times over. A call is bounded by its input
	// and by the memory limit instead.
	config := wazero.NewRuntimeConfig().WithMemoryLimitPages(uint32(pages))
	if options.CacheDir != "" {
		cache, err := wazero.NewCompilationCacheWithDir(options.CacheDir)
		if err != nil {
			return nil, fmt.Errorf("open the compilation cache: %w", err)
		}
		config = config.WithCompilationCache(cache)
	}
	count := cmp.Or(max(options.Instances, 0), 2*runtime.GOMAXPROCS(0))
	r := &Runtime{
		engine:  wazero.NewRuntimeWithConfig(ctx, config),
		permits: make(chan struct{}, count),
	}
	if err := r.compile(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("compile the module: %w", err), r.Close())
	}
	return r, nil
}

// compile also starts one instance, so that the first reader does not wait for it.
func (r *Runtime) compile(ctx context.Context) (err error) {
	if _, err := wasi_snapshot_preview1.Instantiate(ctx, r.engine); err != nil {
		return err
	}
	r.compiled, err = r.engine.CompileModule(ctx, Module())
	if err != nil {
		return err
	}
	first, err := r.acquire(ctx)
	if err == nil {
		r.release(first)
	}
	return err
}

// Close frees the runtime. Close every session first.
func (r *Runtime) Close() error { return r.engine.Close(context.Background()) }

func (r *Runtime) acquire(ctx context.Context) (*instance, error) {
	select {
	case r.permits <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if idle := r.takeIdle(); idle != nil {
		return idle, nil
	}
	fresh, err := instantiate(r.engine, r.compiled)
	if err != nil {
		<-r.permits
	}
	return fresh, err
}

func (r *Runtime) takeIdle() (idle *instance) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if last := len(r.idle) - 1; last >= 0 {
		idle = r.idle[last]
		r.idle = slices.Delete(r.idle, last, last+1)
	}
	return idle
}

// release keeps an instance for the next session, unless it has trapped or the idle ones would weigh
// too much. An instance's memory never shrinks.
func (r *Runtime) release(used *instance) {
	const mostIdleBytes = 96 << 20
	defer func() { <-r.permits }()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if used.trapped || used.weight() > mostIdleBytes {
		used.close()
		return
	}
	r.idle = append(r.idle, used)
	weight := 0
	for _, idle := range r.idle {
		weight += idle.weight()
	}
	for weight > mostIdleBytes {
		weight -= r.idle[0].weight()
		r.idle[0].close()
		r.idle = slices.Delete(r.idle, 0, 1)
	}
}
