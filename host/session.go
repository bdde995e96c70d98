package host

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/abi"
	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/internal/rawjson"
)

// Session folds blobs onto one history. It has one user at a time, and holds an instance from its
// first blob until Close.
type Session struct {
	runtime  *Runtime
	instance *instance
	err      error // a failed session stays failed

	before []fold.Step // the steps that the session started from, until one clears; never written to
	folded []fold.Step // the standing steps that it added
	told   knowledge
	fed    int                 // bytes of blobs that the module took since it was last emptied
	pushed int                 // bytes that it was last told
	picks  int                 // how often it was told some keys
	seen   map[string]struct{} // texts of standing entries; nil until a snapshot comes
}

// knowledge is how much the module was told of the standing steps. Code runs several times slower in
// wazero than natively, so it gets no more than the blob at hand needs.
type knowledge int

const (
	nothing  knowledge = iota // enough for a delta
	someKeys                  // those that one snapshot named, since most sessions have only a few
	keys                      // enough for every snapshot whose entries all have ids
	entries
)

// Resume starts a session after these steps, which it does not change.
func (r *Runtime) Resume(steps []fold.Step) *Session {
	return &Session{runtime: r, before: steps}
}

// Fold inflates a chat blob, verifies its checksum, and has the module fold it. The blob must be valid
// JSON of at most its InflatedSize. Fold does not keep data.
func (s *Session) Fold(ctx context.Context, blob *fold.Blob, data []byte) (fold.Step, error) {
	var step fold.Step
	if s.err == nil {
		if step, s.err = s.fold(ctx, blob, data); s.err != nil {
			s.err = fmt.Errorf("fold blob %d: %w", blob.ID, s.err)
		}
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

func (s *Session) fold(ctx context.Context, blob *fold.Blob, data []byte) (fold.Step, error) {
	if err := s.start(ctx); err != nil {
		return fold.Step{}, err
	}
	value, err := s.value(blob, data)
	if err != nil {
		return fold.Step{}, err
	}
	s.instance.input = append(abi.AppendBlob(s.instance.input[:0], blob), value...)
	output, err := s.instance.send("fold", s.instance.input)
	if err != nil {
		return fold.Step{}, err
	}
	steps, err := abi.ReadSteps(output)
	if err != nil || len(steps) != 1 {
		return fold.Step{}, s.instance.trap("fold", errors.New("malformed step"))
	}
	s.record(steps[0])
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
	if err = s.empty(); len(s.before) == 0 {
		s.told = entries
	}
	return err
}

func (s *Session) empty() error {
	s.told, s.fed = nothing, 0
	_, err := s.instance.call("cut", 0)
	return err
}

// value returns the text for the module. From a snapshot it leaves out items that are, byte for byte,
// in a standing step or in the snapshot of one: whatever the rule for matching, those match themselves.
func (s *Session) value(blob *fold.Blob, data []byte) (string, error) {
	if blob.Action != fold.Snapshot {
		text, err := inflate.Exact(data, blob.InflatedSize)
		return rawjson.Trim(text), err
	}
	text, err := s.instance.snapshots.Next(data, blob.InflatedSize)
	if err != nil {
		return "", err
	}
	s.recall(blob.InflatedSize)
	unseen := slices.DeleteFunc(rawjson.ItemsOf(text), func(item string) bool {
		_, seen := s.seen[item]
		return seen
	})
	return rawjson.List(unseen), s.prepareFor(unseen)
}

// prepareFor tells the module what it needs to match a snapshot's items.
func (s *Session) prepareFor(items []string) error {
	if s.told == entries || len(items) == 0 {
		return nil
	}
	named := map[string]bool{}
	for _, item := range items {
		if rawjson.IsObject(item) {
			named[fold.NewEntry(item).Key] = true
		}
	}
	const picksPerPush = 32 // picking keys out natively is about so much cheaper than pushing them all
	switch {
	case named[""]:
		return s.tell(entries, nil)
	case s.told == keys:
		return nil
	case s.picks < picksPerPush:
		s.picks++
		return s.tell(someKeys, named)
	default:
		return s.tell(keys, nil)
	}
}

// recall notes the newest entries, as many as a snapshot of this size is likely to repeat.
func (s *Session) recall(size int) {
	if s.seen != nil {
		return
	}
	s.seen = map[string]struct{}{}
	budget := 2 * size
	for _, steps := range [...][]fold.Step{s.folded, s.before} {
		for _, step := range slices.Backward(steps) {
			for _, entry := range step.Entries {
				s.seen[entry.Text] = struct{}{}
				budget -= len(entry.Text)
			}
			if step.Clears || budget < 0 {
				return
			}
		}
	}
}

// tell replaces the module's history by one step that holds the standing entries, or the named ones.
func (s *Session) tell(level knowledge, named map[string]bool) error {
	var all fold.Step
	for _, steps := range [...][]fold.Step{s.before[fold.Standing(s.before):], s.folded} {
		for i := range steps {
			for _, entry := range steps[i].Entries {
				if level < entries {
					entry.Text = ""
				}
				if level > someKeys || named[entry.Key] {
					all.Entries = append(all.Entries, entry)
				}
			}
		}
	}
	if err := s.empty(); err != nil {
		return err
	}
	s.instance.input = abi.AppendStep(s.instance.input[:0], all)
	s.told, s.pushed = level, len(s.instance.input)
	_, err := s.instance.send("push", s.instance.input)
	return err
}

func (s *Session) record(step fold.Step) {
	if step.Clears {
		s.before, s.folded, s.seen, s.told = nil, nil, nil, entries
		s.instance.snapshots.Forget()
	}
	s.folded = append(s.folded, step)
	for i := 0; s.seen != nil && i < len(step.Entries); i++ {
		s.seen[step.Entries[i].Text] = struct{}{}
	}
}
