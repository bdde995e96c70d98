package chats

import (
	"context"
	"slices"
	"sort"
	"time"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/host"
	"github.com/chatfold/chatfold/server/internal/budget"
)

// progress is how far a fold has come.
type progress struct {
	list       *stepList
	added      int // the weight that it does not share with the list that the fold began with
	keepsTexts bool
	keys       *host.KeyFilter // may be nil
}

// listBuilder is one fold under way. Nobody else can see its list yet.
type listBuilder struct {
	progress
	chat    *Chat
	scanner *scanner
	blobs   blobList
	fixed   int // reserved throughout, for the instance and the blobs that wait for it

	layout  *history.Layout
	session *host.Session
}

const (
	// A fold is long if its blobs inflate to more than this, counting a little for each.
	longFold, costPerBlob = 2 << 20, 1 << 10
	// instanceMemory is what a session takes in a long fold.
	instanceMemory = 16 << 20
)

func (c *Chat) foldOnto(ctx context.Context, begin progress, blobs blobList) (progress, error) {
	done := min(begin.list.len(), len(blobs.first))
	lacking := slices.Concat(blobs.first[done:], blobs.rest[begin.list.len()-done:])
	ctx, scanner := c.newScanner(ctx)
	defer scanner.release()
	b := &listBuilder{progress: begin, chat: c, scanner: scanner, blobs: blobs}
	if len(lacking) == 0 {
		return b.progress, nil
	}
	size := inflatedSizeOf(lacking) + costPerBlob*len(lacking)
	b.fixed = min(size, instanceMemory, scanner.limit/8)
	scanner.extra = b.fixed
	if size > longFold {
		if err := c.service.longFolds.acquire(ctx); err != nil {
			return progress{}, err
		}
		defer c.service.longFolds.release()
	}
	started := time.Now()
	b.resume()
	defer func() { b.session.Close() }()
	err := scanner.scan(ctx, lacking, func(blob *fold.Blob, value string) error { return b.add(ctx, blob, value) })
	if err == nil {
		err = b.flush(ctx)
	}
	if err == nil {
		c.service.options.Metrics.FoldSeconds.Observe(time.Since(started).Seconds())
	}
	return b.progress, err
}

// resume starts a session at the end of the list, which either has no base or no steps of its own.
func (b *listBuilder) resume() {
	steps := b.list.steps
	if b.list.base != nil {
		steps = b.list.base.steps[:b.list.from]
	}
	options := b.chat.service.options
	b.session, b.layout = options.Runtime.Resume(steps), b.list.layout(options.View)
	b.session.UseFilter(b.keys)
}

func (b *listBuilder) add(ctx context.Context, blob *fold.Blob, value string) error {
	steps, err := b.session.Fold(ctx, blob, value)
	if err != nil {
		return err
	}
	b.push(steps)
	if len(steps) > 0 && b.stepsToTrim() > 0 {
		return b.flush(ctx)
	}
	return b.account(ctx)
}

// flush takes the steps of all blobs so far, and trims the list if that is due.
func (b *listBuilder) flush(ctx context.Context) error {
	steps, err := b.session.Flush(ctx)
	if err != nil {
		return err
	}
	b.push(steps)
	if count := b.stepsToTrim(); count > 0 {
		b.session.Close()
		b.list = b.list.trimmed(count)
		b.added = b.list.last().weight
		b.resume()
	}
	return b.account(ctx)
}

// push lays out steps that the module has made.
func (b *listBuilder) push(steps []history.Step) {
	before := b.list.last().weight
	for _, step := range steps {
		if step.Clears {
			b.scanner.forget()
		}
		b.list.push(step, b.blobs.at(b.list.len()).Action, b.layout.Next(step), bytesOf(step))
	}
	b.added += b.list.last().weight - before
	b.keepsTexts = b.keepsTexts || b.session.MatchedFields()
	b.chat.service.options.Metrics.ModuleBlobs.Add(float64(len(steps)))
}

func (b *listBuilder) account(ctx context.Context) error {
	if b.list.last().weight > b.scanner.limit/4*3 {
		return budget.ErrNeverFits
	}
	b.scanner.extra = b.fixed
	if b.keepsTexts {
		b.scanner.extra += b.list.last().bytes // the index of all fields
	}
	return b.scanner.keep(ctx, b.added)
}

// stepsToTrim returns how many steps should drop their texts, or 0 if the list may stay as it is. A history keeps
// its texts until it would take most of the cache. Past that it keeps those of its newest steps alone.
func (b *listBuilder) stepsToTrim() int {
	options, sums := b.chat.service.options, b.list.last()
	size := min(options.CacheBytes, b.scanner.limit/2)
	allowed, tail := size/4*3-b.chat.indexWeight, size/32
	// Trimming copies the list, so it must win about as much as it leaves.
	worthIt := func(dropped int) bool { return dropped > max(tail, (sums.weight-sums.droppable)/2) }
	if b.keepsTexts || sums.weight <= allowed || !worthIt(sums.droppable) {
		return 0
	}
	count := sort.Search(b.list.len(), func(i int) bool { return sums.droppable-b.list.sums(i).droppable <= tail })
	tailHasNoMessage := count > 0 && sums.droppable == b.list.sums(count).droppable
	if tailHasNoMessage && sums.droppable-b.list.sums(count-1).droppable <= max(size/2, 1<<20) {
		count-- // the newest message is the one most asked for
	}
	if !worthIt(b.list.sums(count).droppable) {
		return 0
	}
	return count
}
