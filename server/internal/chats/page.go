package chats

import (
	"context"

	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/store"
)

// A page reads its short chats together, as each query would cost one of them more than its fold does. A chat is
// short if it has had no more writes, its cached history lacks no more bytes, and the page is within its limit.
const (
	shortChatWrites = 2000
	shortChatBytes  = 2 << 20
)

// pageLimit bounds each of a page's metadata, blobs and packs, so that it leaves room for the folds.
func (s *Service) pageLimit() int { return s.options.Budget.Limit() / 16 }

// Page is the chats of a page of workflows, for a caller that will fold each. The short ones take a fixed number
// of queries together, and draw on the share of the context that made the page. It has one user at a time.
type Page struct {
	service *Service
	short   map[int64]*Chat
}

// Page opens the short ones among some workflows whose rows have just been read.
func (s *Service) Page(ctx context.Context, workflows []store.Workflow) (*Page, error) {
	page, err := s.PageWithoutBlobs(ctx, workflows)
	if err != nil {
		return nil, err
	}
	return page, page.preload(ctx)
}

// PageWithoutBlobs is Page for a caller that needs only metadata.
func (s *Service) PageWithoutBlobs(ctx context.Context, workflows []store.Workflow) (*Page, error) {
	ahead, err := s.readChangesAhead(ctx, workflows)
	if err != nil {
		return nil, err
	}
	page := &Page{service: s, short: map[int64]*Chat{}}
	for _, workflow := range workflows {
		if changes, isShort := ahead[workflow.ID]; isShort {
			// One that fails here fails again in Open, where that concerns it alone.
			if chat, err := s.openAt(ctx, workflow, changes); err == nil {
				page.short[workflow.ID] = chat
			}
		}
	}
	return page, nil
}

// Open returns one of the page's chats.
func (p *Page) Open(ctx context.Context, workflow store.Workflow) (*Chat, error) {
	if chat := p.short[workflow.ID]; chat != nil {
		return chat, nil
	}
	return p.service.openAt(ctx, workflow, nil)
}

// changesAhead is the metadata that a workflow gained since a write, read without its entry's lock.
type changesAhead struct {
	since   store.LastWrite
	changes store.Changes
}

// take returns the changes once, unless the index has moved on meanwhile.
func (a *changesAhead) take(x *index) (changes store.Changes, found bool) {
	if a == nil || !a.changes.Exists || a.since != x.lastWrite || a.changes.Head.Revision < x.workflow.Head.Revision {
		return changes, false
	}
	changes, a.changes = a.changes, store.Changes{}
	return changes, true
}

// readChangesAhead has a value for each workflow with few writes. It reads those whose index is behind.
func (s *Service) readChangesAhead(ctx context.Context, workflows []store.Workflow) (map[int64]*changesAhead, error) {
	ahead, since, writes := map[int64]*changesAhead{}, map[int64]store.Since{}, int64(0)
	for _, workflow := range workflows {
		if workflow.Head.Revision > min(shortChatWrites, int64(s.pageLimit()/costPerWrite)-writes) {
			continue
		}
		head, lastWrite, err := s.cache.entry(workflow.ID).indexPosition(ctx)
		if err != nil {
			return nil, err
		}
		ahead[workflow.ID], writes = &changesAhead{since: lastWrite}, writes+workflow.Head.Revision
		if head == nil || *head != workflow.Head {
			since[workflow.ID] = store.Since{LastWrite: lastWrite, Revision: workflow.Head.Revision}
		}
	}
	if len(since) == 0 {
		return ahead, nil
	}
	all, err := s.readChanges(ctx, since, costPerWrite*int(writes))
	for id, changes := range all {
		ahead[id].changes = changes
	}
	return ahead, err
}

// indexPosition returns how far an entry's index goes. The head is nil if it has none.
func (e *cacheEntry) indexPosition(ctx context.Context) (head *store.Head, lastWrite store.LastWrite, err error) {
	if err := e.syncing.acquire(ctx); err != nil {
		return nil, lastWrite, err
	}
	defer e.syncing.release()
	if x := e.read().index; x != nil {
		return new(x.workflow.Head), x.lastWrite, nil
	}
	return nil, lastWrite, nil
}

// preload gives each short chat the blobs that its cached history lacks.
func (p *Page) preload(ctx context.Context) error {
	var spans []store.Span
	bytes := 0
	for _, chat := range p.short {
		lacking := chat.Latest.Blobs[chat.fromCache(chat.entry(), chat.Latest).keep:]
		size := inflatedSizeOf(lacking) + costPerBlob*len(lacking)
		if size <= min(shortChatBytes, p.service.pageLimit()-bytes) {
			spans, bytes = append(spans, chat.spansOf(lacking)...), bytes+size
		}
	}
	if len(spans) == 0 {
		return nil
	} else if err := budget.From(ctx).Wait(ctx, bytes); err != nil {
		return err
	}
	loaded, err := p.service.options.Texts.BlobsOfMany(ctx, spans, p.service.pageLimit())
	for id, blobs := range loaded {
		p.short[id].preloaded = blobsByID(blobs)
	}
	return err
}
