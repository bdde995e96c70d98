package text

import (
	"context"
	"errors"
	"slices"

	"github.com/chatfold/chatfold/server/internal/store"
)

// BlobsOfMany loads a few small blobs of each of many workflows, in as many queries as Loader.Blobs takes for one.
// It leaves out a workflow that is damaged, or whose packs would pass packBytes bytes with the others'. What it
// returns counts against the context's share until that is released.
func (s *Service) BlobsOfMany(ctx context.Context, spans []store.Span, packBytes int) (map[int64][]Blob, error) {
	rows, err := readBlobs(ctx, s.store, spans)
	if err != nil {
		return nil, err
	}
	waiting, loaded := map[int64][]Blob{}, map[int64][]Blob{}
	for _, blob := range rows {
		waiting[blob.workflow] = append(waiting[blob.workflow], blob)
	}
	packs := &packSet{data: map[store.Span][]byte{}, free: packBytes, loaded: newMemory(ctx)}
	for len(waiting) > 0 && packs.free > 0 {
		for workflow, blobs := range waiting {
			texts, err := packs.read(workflow, recipesOf(blobs))
			if err == nil {
				giveTexts(blobs, texts)
				loaded[workflow] = blobs
			}
			if !errors.Is(err, errLacksPacks) {
				delete(waiting, workflow)
			}
		}
		if err := packs.fetchWanted(ctx, s.store); err != nil {
			return nil, err
		}
	}
	return loaded, nil
}

// packSet is packs of many workflows. A read that needs others notes them and fails, so that one query can
// bring them for all reads, which then start again.
type packSet struct {
	data   map[store.Span][]byte // by a span of one id; nil for a pack that was asked for and has not come
	wanted []store.Span
	free   int // bytes that it and its texts may still take
	loaded memory
}

var (
	errLacksPacks    = errors.New("lacks packs")
	errPacksTooLarge = errors.New("packs too large")
)

func packSpan(workflow, id int64) store.Span {
	return store.Span{Workflow: workflow, First: id, Last: id}
}

func (p *packSet) read(workflow int64, recipes []Recipe) ([]Text, error) {
	reader := new(Reader)
	texts, err := reader.Read(recipes, func(ids []int64, each func(int64, []byte) error) (err error) {
		for _, id := range ids {
			span := packSpan(workflow, id)
			if _, asked := p.data[span]; !asked {
				p.data[span], p.wanted, err = nil, append(p.wanted, span), errLacksPacks
			}
		}
		for i := 0; i < len(ids) && err == nil; i++ {
			if reader.Weight() > p.free {
				return errPacksTooLarge
			} else if data := p.data[packSpan(workflow, ids[i])]; data != nil {
				err = each(ids[i], data)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return texts, p.charge(reader.Weight())
}

func (p *packSet) charge(bytes int) error {
	p.free -= bytes
	return p.loaded.Take(bytes)
}

func (p *packSet) fetchWanted(ctx context.Context, database *store.Store) error {
	wanted := p.wanted
	if len(wanted) == 0 {
		return nil
	}
	p.wanted = nil
	return database.Packs(ctx, wanted, func(workflow, id int64, data []byte) error {
		if p.free <= 0 {
			return nil
		}
		p.data[packSpan(workflow, id)] = slices.Clone(data)
		return p.charge(len(data))
	})
}
