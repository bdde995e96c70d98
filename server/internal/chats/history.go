package chats

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/items"
	"github.com/chatfold/chatfold/internal/rawjson"
)

// History is the fold of one chain. It never changes, and goroutines may share it. A long one holds
// only the text of its newest messages, and loads that of the others as they are read.
type History struct {
	chat  *Chat
	list  *stepList
	blobs blobList
}

// blobList is the blobs of a history's steps, in two parts so that an attempt need not copy what it shares.
type blobList struct{ first, rest []*fold.Blob }

func (b blobList) at(i int) *fold.Blob {
	if i < len(b.first) {
		return b.first[i]
	}
	return b.rest[i-len(b.first)]
}

// Total counts the messages that show.
func (h *History) Total() int { return h.list.last().Total }

// Size counts the entries of all steps, shown or not, and the bytes in which they were written.
func (h *History) Size() (entries, bytes int) { return h.list.last().entries, h.list.last().bytes }

// MayHave reports whether a message with an id may show. It looks at keys alone, and loads no text.
func (h *History) MayHave(id string) bool {
	start := rawjson.Canonical(rawjson.Quote(id))
	for i := h.list.len() - 1; i >= h.list.last().Standing; i-- {
		step, _ := h.list.at(i)
		if slices.ContainsFunc(step.Entries, func(entry history.Entry) bool { return strings.HasPrefix(entry.Key, start) }) {
			return true
		}
	}
	return false
}

// Unchanged counts the first messages that show just as they did after so many steps.
func (h *History) Unchanged(steps int) int {
	if h.list.last().Standing >= steps {
		return 0
	}
	count := h.list.sums(steps).Total
	for index := range h.editsAfter(steps-1, 0) {
		count = min(count, index)
	}
	return count
}

// Rewrites counts the steps up to the last that edits or clears. Cutting later ones off only takes their messages away.
func (h *History) Rewrites() int { return max(h.list.last().lastEdit, h.list.last().Standing+1) }

// errStopped ends a walk whose caller wants no more.
var errStopped = errors.New("stopped")

// Newest yields the last n messages that show, oldest first. An error ends it.
func (h *History) Newest(ctx context.Context, n int) iter.Seq2[history.Message, error] {
	return func(yield func(history.Message, error) bool) {
		skip := max(0, h.Total()-n)
		first := h.stepOf(skip)
		edited := h.editsAfter(first, skip)
		err := h.walk(ctx, first, func(_ int, _ *history.Step, shown *history.Shown) error {
			for i, message := range shown.Messages {
				index := shown.Total - len(shown.Messages) + i
				if edit, found := edited[index]; found {
					message = edit
				}
				if index >= skip && !yield(message, nil) {
					return errStopped
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(history.Message{}, err)
		}
	}
}

// stepOf returns the step that appended the message with an index, or the number of steps if none did.
func (h *History) stepOf(index int) int {
	standing := h.list.last().Standing
	return standing + sort.Search(h.list.len()-standing, func(i int) bool { return h.list.sums(standing+i+1).Total > index })
}

// editsAfter returns, by index, the last edit that the steps after one make of each message from an index on.
func (h *History) editsAfter(step, index int) map[int]history.Message {
	edited := map[int]history.Message{}
	for at := h.list.last().lastEdit - 1; at > step; at = h.list.sums(at).lastEdit - 1 {
		_, shown := h.list.at(at)
		for _, edit := range slices.Backward(shown.Edits) {
			if _, later := edited[edit.Index]; !later && edit.Index >= index {
				edited[edit.Index] = edit.Message
			}
		}
	}
	return edited
}

// Items calls each with the socket's item of every step from one on. An item is valid only during its call.
func (h *History) Items(ctx context.Context, from int, each func(index int, item items.Step) error) error {
	return h.walk(ctx, from, func(index int, step *history.Step, shown *history.Shown) error {
		return each(index, items.Of(step, shown))
	})
}

// walk calls visit for every step from one on, with the messages of those that lack texts put back.
func (h *History) walk(ctx context.Context, from int, visit func(int, *history.Step, *history.Shown) error) error {
	var toLoad []*fold.Blob
	for i := from; i < h.list.len(); i++ {
		if step, _ := h.list.at(i); lacksTexts(step) {
			toLoad = append(toLoad, h.blobs.at(i))
		}
	}
	next := from
	visitThoseWithTexts := func() error {
		for ; next < h.list.len(); next++ {
			step, shown := h.list.at(next)
			if lacksTexts(step) {
				break
			}
			if err := visit(next, step, &shown.Shown); err != nil {
				return err
			}
		}
		return nil
	}
	if err := visitThoseWithTexts(); err != nil || toLoad == nil {
		return err
	}

	// It keeps nothing, so its reservation only grows, and a reader that is under way is seldom cut off for lack of memory.
	ctx, scanner := h.chat.newScanner(ctx)
	defer scanner.release()
	return scanner.scan(ctx, toLoad, func(blob *fold.Blob, value string) error {
		step, shown := h.list.at(next)
		whole, err := withTexts(*step, blob.Action, value)
		if err != nil {
			return err
		}
		laidOut := shown.Shown
		laidOut.Messages = h.chat.service.options.View.Messages(whole)
		if err := visit(next, &whole, &laidOut); err != nil {
			return err
		}
		next++
		if err := visitThoseWithTexts(); err != nil {
			return err
		}
		if h.list.sums(min(next+1, h.list.len())).Standing != shown.Standing {
			scanner.forget() // a step in between clears
		}
		return nil
	})
}

// withTexts finds a step's entries again in its blob's value. A delta added all of its objects, and a
// snapshot all those with the keys that the step has.
func withTexts(step history.Step, action fold.Action, value string) (history.Step, error) {
	entries := make([]history.Entry, 0, len(step.Entries))
	for _, item := range rawjson.Items(value) {
		if len(entries) == len(step.Entries) {
			break
		}
		key := step.Entries[len(entries)].Key
		if rawjson.IsObject(item) && (action == fold.Delta || history.NewEntry(item).Key == key) {
			entries = append(entries, history.Entry{Text: item, Key: key})
		}
	}
	if len(entries) < len(step.Entries) {
		return step, fmt.Errorf("blob %d lacks entries of its step", step.BlobID)
	}
	step.Entries = entries
	return step, nil
}
