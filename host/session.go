package host

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/abi"
)

// ErrNeedsTexts means that a snapshot has an entry without an id, which may match any other by its
// fields, and that the session was resumed from entries that lack their Text.
var ErrNeedsTexts = errors.New("an entry without an id needs the text of all others")

// A call into wazero cannot be interrupted, and holds up the garbage collector of the whole process. So
// each has a bound on its work, counted in bytes of input.
const (
	callCost    = 128 << 10
	costPerItem = 128
)

// Session folds blobs onto one history. It has one user at a time, and holds an instance from its
// first call until Close.
//
// The module makes every step: it says whether a blob clears, which of its items it adds, and under
// which keys. Code runs several times slower there than natively, so the texts stay here, in standing. The
// module gets the outline of each item, and as much of the history as the items at hand can match. Small
// blobs wait in batch for one call, and a large one takes several.
type Session struct {
	runtime  *Runtime
	instance *instance
	err      error // a failed session stays failed

	standing      standing
	filter        *KeyFilter // may be nil
	matchedFields bool

	batch     []part
	batchCost int
	made      []history.Step // not yet returned
}

// Resume starts a session after these steps, which it does not change. Their entries may lack their Text.
func (r *Runtime) Resume(steps []history.Step) *Session {
	return &Session{runtime: r, standing: standing{before: steps}}
}

// Fold takes the next chat blob, whose value is valid JSON without surrounding white space. It returns
// the steps that have been made since the last call, in order: call Flush for the rest. A step that clears
// is returned at once.
//
// A snapshot may lack items that were, byte for byte, in an earlier blob since the last step that clears.
func (s *Session) Fold(ctx context.Context, blob *history.Blob, value string) ([]history.Step, error) {
	return s.stepsOf(ctx, func() error { return s.fold(ctx, blob, value) })
}

// Flush returns the steps of all blobs that Fold has not returned yet.
func (s *Session) Flush(ctx context.Context) ([]history.Step, error) {
	return s.stepsOf(ctx, func() error { return s.flush(ctx) })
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

func (s *Session) stepsOf(ctx context.Context, work func() error) ([]history.Step, error) {
	if s.err == nil {
		s.err = ctx.Err()
	}
	if s.err == nil {
		s.err = work()
	}
	if s.err != nil {
		return nil, fmt.Errorf("fold: %w", s.err)
	}
	made := s.made
	s.made = nil
	return made, nil
}

func (s *Session) fold(ctx context.Context, blob *history.Blob, value string) error {
	if blob.Action == history.Snapshot && s.standing.texts == nil {
		if err := s.flush(ctx); err != nil {
			return err
		}
		s.standing.noteNewestTexts(2 * max(blob.InflatedSize, len(value))) // as much as such a snapshot is likely to repeat
	}
	whole := newPart(blob, value, s.standing.texts)
	byFields, cost := whole.matchesFields(), whole.cost()
	if byFields || s.batchCost+cost > callCost {
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	switch {
	case byFields:
		return s.foldByFields(ctx, whole)
	case cost > callCost && len(whole.items) > 0:
		return s.foldCut(whole, costPerItem, func(cut part) ([]history.Step, error) { return s.foldByKeys(ctx, cut) })
	}
	s.enqueue(whole)
	// A value that is no list may clear, and then what was seen before no longer counts.
	if whole.other != "" || s.batchCost > callCost {
		return s.flush(ctx)
	}
	return nil
}

func (s *Session) enqueue(whole part) {
	for _, item := range whole.items {
		s.standing.noteText(item.text)
	}
	s.batch, s.batchCost = append(s.batch, whole), s.batchCost+whole.cost()
}

func (s *Session) flush(ctx context.Context) error {
	if len(s.batch) == 0 {
		return nil
	}
	steps, err := s.foldByKeys(ctx, s.batch...)
	if err != nil {
		return err
	}
	for i, step := range steps {
		for _, item := range s.batch[i].items {
			delete(s.standing.texts, item.text) // it is part of the blob's value, which must not stay
		}
		s.add(step)
	}
	clear(s.batch)
	s.batch, s.batchCost = s.batch[:0], 0
	return nil
}

// foldCut folds a blob in as many calls as it needs. A snapshot adds what the history did not hold before it, so no
// call need know what the others added.
func (s *Session) foldCut(whole part, perItem int, call func(part) ([]history.Step, error)) error {
	step := whole.emptyStep()
	for items := range chunks(whole.items, func(i item) int { return perItem + len(i.outline) }) {
		steps, err := call(part{blob: whole.blob, items: items, isDense: whole.isDense})
		if err != nil {
			return err
		}
		step.Entries = append(step.Entries, steps[0].Entries...)
	}
	s.add(step)
	return nil
}

func (s *Session) add(step history.Step) {
	s.standing.add(step)
	s.filter.add(step.Entries)
	s.made = append(s.made, step)
}

// foldByKeys has the module fold parts onto a history that holds only those standing keys which they name.
func (s *Session) foldByKeys(ctx context.Context, parts ...part) ([]history.Step, error) {
	named := map[string]string{} // each key as the module knows it, by the whole key
	for _, p := range parts {
		for _, item := range p.items {
			if item.key != "" {
				named[item.wholeKey(item.key)] = item.key
			}
		}
	}
	var held history.Step
	if len(named) > 0 && s.filter.mayHaveAny(named, s.standing.entries()) {
		held.Entries = s.standing.keysAmong(named)
	}
	input := abi.AppendStep(nil, held)
	for _, p := range parts {
		input = abi.AppendBlob(input, p.blob.Action, p.value())
	}
	return s.call(ctx, "fold", input, parts)
}

// foldByFields is for a snapshot with an entry that has no id. The module then needs all standing entries, and
// keeps them for the next such snapshot.
func (s *Session) foldByFields(ctx context.Context, whole part) error {
	s.matchedFields = true
	if err := s.pushAll(ctx); err != nil {
		return err
	}
	// At worst, each item is compared with every entry.
	return s.foldCut(whole, costPerItem+s.standing.pushed/8, func(cut part) ([]history.Step, error) {
		return s.call(ctx, "match", []byte(cut.value()), []part{cut})
	})
}

func (s *Session) pushAll(ctx context.Context) error {
	if s.standing.pushed == 0 {
		if _, err := s.call(ctx, "forget", nil, nil); err != nil {
			return err
		}
	}
	entries := s.standing.takeUnpushed()
	if slices.ContainsFunc(entries, func(entry history.Entry) bool { return entry.Text == "" }) {
		return ErrNeedsTexts
	}
	for i, entry := range entries {
		entries[i] = history.NewEntry(outlineOfFields(entry.Text))
	}
	const slower = 4 // than keys, since every field is indexed
	for some := range chunks(entries, func(entry history.Entry) int { return slower * (costPerItem + len(entry.Text)) }) {
		if _, err := s.call(ctx, "push", abi.AppendStep(nil, history.Step{Entries: some}), nil); err != nil {
			return err
		}
	}
	return nil
}

// call returns the module's step for each part, with the items' texts in the place of their outlines.
func (s *Session) call(ctx context.Context, export string, input []byte, parts []part) (steps []history.Step, err error) {
	if err = ctx.Err(); err == nil && s.instance == nil {
		s.instance, err = s.runtime.acquire(ctx)
	}
	if err != nil {
		return nil, err
	}
	output, err := s.instance.send(export, input)
	if err != nil {
		return nil, err
	}
	steps, err = abi.ReadSteps(output)
	complete := err == nil && len(steps) == len(parts)
	for i := 0; complete && i < len(steps); i++ {
		steps[i], complete = parts[i].fill(steps[i])
	}
	if !complete {
		return nil, s.instance.trap(export, errors.New("malformed steps"))
	}
	return steps, nil
}

// chunks cuts values into runs that each fit one call, unless one value alone does not.
func chunks[T any](values []T, costOf func(T) int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		start, sum := 0, 0
		for i, value := range values {
			cost := costOf(value)
			if i > start && sum+cost > callCost {
				if !yield(values[start:i]) {
					return
				}
				start, sum = i, 0
			}
			sum += cost
		}
		if start < len(values) {
			yield(values[start:])
		}
	}
}
