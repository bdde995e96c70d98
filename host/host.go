// Package host runs chatfold's WebAssembly module in wazero and feeds it inflated blobs.
package host

// This package is a front that never changes. The work is done in internal/engine.

import (
	"context"
	_ "embed"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/engine"
	"github.com/chatfold/chatfold/internal/history"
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
type Runtime engine.Runtime

// New compiles the module.
func New(ctx context.Context, options Options) (*Runtime, error) {
	runtime, err := engine.New(ctx, Module(), engine.Options{
		CacheDir: options.CacheDir, MemoryLimit: options.MemoryLimit, Instances: options.Instances,
	})
	return (*Runtime)(runtime), err
}

// Close frees the runtime. Close every session first.
func (r *Runtime) Close() error { return (*engine.Runtime)(r).Close() }

// Session folds blobs onto one history. It has one user at a time, and holds an instance from its
// first blob until Close.
type Session engine.Session

// Resume starts a session after these steps, which it does not change.
func (r *Runtime) Resume(steps []fold.Step) *Session {
	standing := make([]history.Step, 0, len(steps))
	for _, step := range steps[fold.Standing(steps):] {
		entries := make([]history.Entry, len(step.Entries))
		for i, entry := range step.Entries {
			entries[i] = history.Entry(entry)
		}
		standing = append(standing, history.Step{Entries: entries})
	}
	return (*Session)((*engine.Runtime)(r).Resume(standing))
}

// Fold inflates a chat blob, verifies its checksum, and has the module fold it. The blob must be valid
// JSON of at most its InflatedSize. Fold does not keep data.
func (s *Session) Fold(ctx context.Context, blob *fold.Blob, data []byte) (fold.Step, error) {
	folded, err := (*engine.Session)(s).Fold(ctx, &history.Blob{
		ID: blob.ID, ThreadTS: blob.ThreadTS, ParentTS: blob.ParentTS, Action: history.Action(blob.Action), InflatedSize: blob.InflatedSize,
	}, data)
	step := fold.Step{BlobID: folded.BlobID, ThreadTS: folded.ThreadTS, ParentTS: folded.ParentTS, Clears: folded.Clears}
	for _, entry := range folded.Entries {
		step.Entries = append(step.Entries, fold.Entry(entry))
	}
	return step, err
}

// Close returns the session's instance to the pool.
func (s *Session) Close() { (*engine.Session)(s).Close() }
