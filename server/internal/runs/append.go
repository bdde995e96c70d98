package runs

import (
	"context"
	"errors"
	"time"

	"github.com/chatfold/chatfold/server/internal/store"
)

// A node commits drafts at once, but at most once in each interval, with those of all requests that have come
// meanwhile. So its transactions a second grow neither with the runs nor with the processes that write them.
const (
	commitInterval = 4 * time.Millisecond
	commitBytes    = 8 << 20 // a commit takes no further request past this
)

// Outcome is what a writer is told of one run.
type Outcome struct {
	Version     int64
	Stop, Ended bool
}

// request is changes that wait for a commit.
type request struct {
	changes  []store.DraftChanges
	done     chan struct{}
	receipts []store.Receipt
	err      error
}

// Append stores the changes of many runs and renews their leases. A lost run revives.
func (s *Service) Append(ctx context.Context, all []store.DraftChanges) ([]Outcome, error) {
	receipts, err := s.awaitCommit(ctx, all)
	if err != nil {
		return nil, err
	}
	outcomes := make([]Outcome, len(all))
	var unleased []int
	for i, receipt := range receipts {
		outcomes[i] = Outcome{Version: receipt.Version, Stop: receipt.Stopping}
		if !receipt.Leased {
			unleased = append(unleased, i)
		}
	}
	if len(unleased) > 0 {
		err = s.appendUnleased(ctx, all, unleased, outcomes)
	}
	return outcomes, err
}

// appendUnleased finds out why some of the changes met no lease, and gives those of open runs a second try.
func (s *Service) appendUnleased(ctx context.Context, all []store.DraftChanges, unleased []int, outcomes []Outcome) error {
	workflows := make([]int64, len(unleased))
	for n, i := range unleased {
		workflows[n] = all[i].Workflow
	}
	open, err := s.Store.OpenRuns(ctx, workflows)
	if err != nil {
		return err
	}
	var retried []int
	var again []store.DraftChanges
	for _, i := range unleased {
		run := open[all[i].Workflow]
		if run.ID != all[i].Run {
			outcomes[i].Ended = true
			continue
		}
		if !run.Leased {
			if err := s.Store.ReviveRun(ctx, all[i].Workflow, run.ID, s.Lease); err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
		}
		outcomes[i] = Outcome{Version: run.Version, Stop: run.Stopping}
		retried, again = append(retried, i), append(again, all[i])
	}
	receipts, err := s.awaitCommit(ctx, again)
	for n, receipt := range receipts {
		if receipt.Leased {
			outcomes[retried[n]] = Outcome{Version: receipt.Version, Stop: receipt.Stopping}
		}
	}
	return err
}

// awaitCommit commits for all that wait, or is one of them. A goroutine of its own would cost each token two wakeups.
func (s *Service) awaitCommit(ctx context.Context, changes []store.DraftChanges) ([]store.Receipt, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	r := &request{changes: changes, done: make(chan struct{})}
	select {
	case s.committing <- struct{}{}:
		defer func() { <-s.committing }()
		time.Sleep(commitInterval - time.Since(s.lastCommit))
		s.lastCommit = time.Now()
		s.commit(context.WithoutCancel(ctx), s.withWaiting(r))
	case s.requests <- r:
		<-r.done
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return r.receipts, r.err
}

// withWaiting returns a request together with those that wait behind it.
func (s *Service) withWaiting(first *request) []*request {
	batch := []*request{first}
	for size := first.size(); size < commitBytes; {
		select {
		case r := <-s.requests:
			batch, size = append(batch, r), size+r.size()
		default:
			return batch
		}
	}
	return batch
}

func (r *request) size() (bytes int) {
	const perRun = 256
	for _, changes := range r.changes {
		bytes += perRun + len(changes.Changes)
	}
	return bytes
}

func (s *Service) commit(ctx context.Context, batch []*request) {
	var all []store.DraftChanges
	for _, r := range batch {
		all = append(all, r.changes...)
	}
	receipts, err := []store.Receipt(nil), store.ErrUnavailable
	defer func() { // also after a panic, which ends only the first request
		for _, r := range batch {
			r.err = err
			if err == nil {
				r.receipts, receipts = receipts[:len(r.changes)], receipts[len(r.changes):]
			}
			close(r.done)
		}
	}()
	receipts, err = s.Store.AppendDrafts(ctx, all, s.Lease)
	s.Metrics.DraftCommits.Inc()
}
