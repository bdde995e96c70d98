package host

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/abi"
	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/internal/packed"
	"github.com/chatfold/chatfold/internal/rawjson"
)

// ErrNeedsTexts means that a snapshot has an entry without an id, which may match any other by its
// fields, and that the session was resumed from entries that lack their Text.
var ErrNeedsTexts = errors.New("an entry without an id needs the text of all others")

// Session folds blobs onto one history. It has one user at a time, and holds an instance from its
// first blob until Close.
//
// The history lives here, in standing, and the module's copy of it is only scratch. Code runs several
// times slower in wazero than natively, and an instance's memory never shrinks. So the module is told no
// more than the blob at hand needs: nothing for a delta, the keys that a snapshot names, and all entries
// only for a snapshot that has one without an id. While knowsAll is true the module holds every standing
// entry, and need not be told anything.
type Session struct {
	runtime  *Runtime
	instance *instance
	err      error // a failed session stays failed

	standing      standing
	filter        *KeyFilter // may be nil
	matchedFields bool
	native        bool // it runs the module's source outside of wazero, and takes no instance

	knowsAll bool
	fed      int // bytes that blobs have added to the module since it was last emptied
	told     int // bytes of standing entries that it was last told
}

// Resume starts a session after these steps, which it does not change. Their entries may lack their Text.
func (r *Runtime) Resume(steps []history.Step) *Session {
	return &Session{runtime: r, standing: standing{before: steps}}
}

// ResumeNatively is Resume for a fold of many blobs through FoldText, which takes half of its time in wazero. It
// runs the same source natively, at the price of indexing the steps once a snapshot comes.
func (r *Runtime) ResumeNatively(steps []history.Step) *Session {
	session := r.Resume(steps)
	session.native = true
	return session
}

// Fold inflates a chat blob, verifies its checksum, and has the module fold it. The blob must be valid
// JSON of at most its InflatedSize. Fold does not keep data.
func (s *Session) Fold(ctx context.Context, blob *history.Blob, data []byte) (history.Step, error) {
	return s.foldUnlessFailed(ctx, blob, func() (string, error) {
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
	return s.foldUnlessFailed(ctx, blob, func() (string, error) { return text, nil })
}

// MatchedFields reports whether a snapshot has needed the text of all standing entries.
func (s *Session) MatchedFields() bool { return s.matchedFields }

// Close returns the session's instance to the pool.
func (s *Session) Close() {
	if s.instance != nil {
		s.runtime.release(s.instance)
	}
	s.instance, s.err = nil, errors.New("session is closed")
}

func (s *Session) foldUnlessFailed(ctx context.Context, blob *history.Blob, read func() (string, error)) (history.Step, error) {
	if s.err != nil {
		return history.Step{}, s.err
	}
	step, err := s.fold(ctx, blob, read)
	if err != nil {
		s.err = fmt.Errorf("fold blob %d: %w", blob.ID, err)
	}
	return step, s.err
}

func (s *Session) fold(ctx context.Context, blob *history.Blob, read func() (string, error)) (step history.Step, err error) {
	if err := s.start(ctx); err != nil {
		return step, err
	}
	value, err := read()
	if err != nil {
		return step, err
	}
	var keys map[string]bool // of a snapshot's entries
	if blob.Action == history.Snapshot {
		// Whatever the rule for matching, an item matches the entry whose very text it is.
		unseen := s.standing.without(value, blob.InflatedSize)
		value, keys = rawjson.List(unseen), keysOf(unseen)
	}
	needsTexts := keys[""]
	if needsTexts && !s.standing.hasAllTexts() {
		return step, ErrNeedsTexts
	}
	s.matchedFields = s.matchedFields || needsTexts
	if limit := s.runtime.largestCall; s.native || len(value) > limit || needsTexts && s.standing.size()/4 > limit {
		step, s.knowsAll = s.standing.foldNatively(blob, value), false
	} else {
		step, err = s.foldInModule(blob, value, keys)
	}
	if err != nil {
		return step, err
	}
	s.standing.add(step)
	s.filter.add(step.Entries)
	if step.Clears && !s.native {
		s.instance.snapshots.Forget()
	}
	return step, nil
}

func keysOf(items []string) map[string]bool {
	keys := make(map[string]bool, len(items))
	for _, item := range items {
		keys[history.NewEntry(item).Key] = true
	}
	return keys
}

func (s *Session) foldInModule(blob *history.Blob, value string, keys map[string]bool) (history.Step, error) {
	if err := s.tell(keys); err != nil {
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
	step := steps[0]
	s.knowsAll = s.knowsAll || step.Clears

	// The module keeps every entry that it adds. Emptied now and then, it stays small enough to be used
	// again, and can fold a history that is larger than its memory. Telling it anew must not cost more
	// than the blobs in between did.
	const little, perStep, perEntry = 1 << 20, 256, 64
	s.fed += len(value) + perStep + perEntry*len(step.Entries)
	if s.fed > min(max(little, s.told), s.runtime.mayHold) {
		err = s.empty()
	}
	return step, err
}

func (s *Session) start(ctx context.Context) (err error) {
	if err := ctx.Err(); err != nil || s.instance != nil || s.native {
		return err
	}
	s.instance, err = s.runtime.acquire(ctx)
	if err != nil {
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

// tell gives the module what it needs to match a snapshot's entries, which have these keys.
func (s *Session) tell(keys map[string]bool) error {
	if s.knowsAll || len(keys) == 0 {
		return nil
	}
	if err := s.empty(); err != nil {
		return err
	}
	var told history.Step
	if keys[""] {
		told.Entries, s.knowsAll = slices.Collect(s.standing.entries()), true
	} else if s.filter.mayHaveAny(keys, s.standing.entries()) {
		told.Entries = s.standing.keysAmong(keys)
	}
	s.instance.input = packed.AppendStep(s.instance.input[:0], told)
	s.told = len(s.instance.input)
	_, err := s.instance.send("push", s.instance.input)
	return err
}
