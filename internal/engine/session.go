package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chatfold/chatfold/internal/abi"
	"github.com/chatfold/chatfold/internal/history"
	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/internal/packed"
	"github.com/chatfold/chatfold/internal/rawjson"
)

// Session folds blobs onto one history. It has one user at a time, and holds an instance from its
// first blob until Close.
type Session struct {
	runtime  *Runtime
	instance *instance
	err      error // a failed session stays failed

	standing standing
	// Code runs several times slower in wazero than natively, so the module is told no more of the standing
	// entries than the blob at hand needs: nothing for a delta, and mostly a few keys for a snapshot.
	knowsAll bool
	fed      int // bytes of blobs that the module took since it was last emptied
	pushed   int // bytes that it was last told
}

// Resume starts a session after these steps, which it does not change.
func (r *Runtime) Resume(steps []history.Step) *Session {
	return &Session{runtime: r, standing: standing{before: steps}}
}

// Fold inflates a chat blob, verifies its checksum, and has the module fold it. The blob must be valid
// JSON of at most its InflatedSize. Fold does not keep data.
func (s *Session) Fold(ctx context.Context, blob *history.Blob, data []byte) (history.Step, error) {
	return s.foldOnce(ctx, blob, func() (string, error) {
		if blob.Action == history.Snapshot {
			return s.instance.snapshots.Next(data, blob.InflatedSize)
		}
		text, err := inflate.Exact(data, blob.InflatedSize)
		return rawjson.Trim(text), err
	})
}

// FoldText is Fold for a blob's trimmed text. A snapshot may lack items that were, byte for byte, in an
// earlier snapshot of the history since the last step that clears.
func (s *Session) FoldText(ctx context.Context, blob *history.Blob, text string) (history.Step, error) {
	return s.foldOnce(ctx, blob, func() (string, error) { return text, nil })
}

func (s *Session) foldOnce(ctx context.Context, blob *history.Blob, text func() (string, error)) (history.Step, error) {
	if s.err != nil {
		return history.Step{}, s.err
	}
	step, err := s.fold(ctx, blob, text)
	if err != nil {
		s.err = fmt.Errorf("fold blob %d: %w", blob.ID, err)
	}
	return step, s.err
}

// Close returns the session's instance to the pool.
func (s *Session) Close() {
	if s.instance != nil {
		s.runtime.release(s.instance)
	}
	s.instance, s.err = nil, errors.New("session is closed")
}

func (s *Session) fold(ctx context.Context, blob *history.Blob, text func() (string, error)) (history.Step, error) {
	if err := s.start(ctx); err != nil {
		return history.Step{}, err
	}
	value, err := s.value(blob, text)
	if err != nil {
		return history.Step{}, err
	}
	s.instance.input = append(abi.AppendBlob(s.instance.input[:0], blob), value...)
	output, err := s.instance.send("fold", s.instance.input)
	if err != nil {
		return history.Step{}, err
	}
	steps, err := packed.ReadSteps(output)
	if err != nil || len(steps) != 1 {
		return history.Step{}, s.instance.trap("fold", errors.New("malformed step"))
	}
	if s.standing.add(steps[0]); steps[0].Clears {
		s.knowsAll = true
		s.instance.snapshots.Forget()
	}
	// The module keeps every entry that it adds. Emptied now and then, it stays small enough to be used
	// again, and can fold a history that is larger than its memory. Telling it anew must not cost more
	// than the blobs in between did.
	const little = 4 << 20
	if s.fed += len(value); s.fed > min(max(little, s.pushed), s.runtime.mayHold) {
		err = s.empty()
	}
	return steps[0], err
}

func (s *Session) start(ctx context.Context) (err error) {
	if err := ctx.Err(); err != nil || s.instance != nil {
		return err
	}
	if s.instance, err = s.runtime.acquire(ctx); err != nil {
		return err
	}
	s.instance.snapshots.Forget()
	err = s.empty()
	s.knowsAll = len(s.standing.before) == 0
	return err
}

func (s *Session) empty() error {
	s.knowsAll, s.fed = false, 0
	_, err := s.instance.call("cut", 0)
	return err
}

// value returns the text for the module. From a snapshot it leaves out items that are, byte for byte,
// in a standing step or in the snapshot of one: whatever the rule for matching, those match themselves.
func (s *Session) value(blob *history.Blob, read func() (string, error)) (string, error) {
	text, err := read()
	if err != nil || blob.Action != history.Snapshot {
		return text, err
	}
	unseen := s.standing.without(rawjson.ItemsOf(text), blob.InflatedSize)
	return rawjson.List(unseen), s.prepareFor(unseen)
}

// prepareFor tells the module what it needs to match a snapshot's items.
func (s *Session) prepareFor(items []string) error {
	if s.knowsAll || len(items) == 0 {
		return nil
	}
	named := map[string]bool{}
	for _, item := range items {
		if rawjson.IsObject(item) {
			named[history.NewEntry(item).Key] = true
		}
	}
	if err := s.empty(); err != nil {
		return err
	}
	var told history.Step
	if s.knowsAll = named[""]; s.knowsAll { // an entry without an id may match any other
		told.Entries = slices.Collect(s.standing.entries())
	} else {
		told.Entries = s.standing.keysAmong(named)
	}
	s.instance.input = packed.AppendStep(s.instance.input[:0], told)
	s.pushed = len(s.instance.input)
	_, err := s.instance.send("push", s.instance.input)
	return err
}
