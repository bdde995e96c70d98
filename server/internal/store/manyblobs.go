package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/shared"
)

// BlobsOfMany loads a few small blobs of each of many workflows, in as many queries as Loader.Blobs takes for one.
// It leaves out a workflow that is damaged, or whose packs would pass packRoom bytes with the others'. What it
// returns counts against the context's share until that is released.
func (s *Store) BlobsOfMany(ctx context.Context, spans []Span, packRoom int) (map[int64][]Blob, error) {
	rows, err := s.blobRows(ctx, spans)
	if err != nil {
		return nil, err
	}
	waiting, loaded := map[int64][]Blob{}, map[int64][]Blob{}
	for _, blob := range rows {
		waiting[blob.workflow] = append(waiting[blob.workflow], blob)
	}
	packs := &packSet{data: map[Span][]byte{}, room: packRoom}
	for len(waiting) > 0 && packs.room > 0 {
		for workflow, blobs := range waiting {
			texts, err := packs.read(ctx, workflow, recipesOf(blobs))
			if err == nil {
				giveTexts(blobs, texts)
				loaded[workflow] = blobs
			}
			if !errors.Is(err, errLacksPacks) {
				delete(waiting, workflow)
			}
		}
		if err := s.fetchWanted(ctx, packs); err != nil {
			return nil, err
		}
	}
	return loaded, nil
}

// packSet is packs of many workflows. A read that needs others notes them and fails, so that one query can
// bring them for all reads, which then start again.
type packSet struct {
	data   map[Span][]byte // by a span of one id; nil for a pack that was asked for and has not come
	wanted []Span
	room   int // bytes that it and its texts may still take
}

var (
	errLacksPacks = errors.New("lacks packs")
	errNoPackRoom = errors.New("no room for packs")
)

func packSpan(workflow, id int64) Span { return Span{Workflow: workflow, First: id, Last: id} }

func (p *packSet) read(ctx context.Context, workflow int64, recipes []shared.Recipe) ([]shared.Text, error) {
	reader := new(shared.Reader)
	texts, err := reader.Read(recipes, func(ids []int64, each func(int64, []byte) error) (err error) {
		for _, id := range ids {
			span := packSpan(workflow, id)
			if _, asked := p.data[span]; !asked {
				p.data[span], p.wanted, err = nil, append(p.wanted, span), errLacksPacks
			}
		}
		for i := 0; i < len(ids) && err == nil; i++ {
			if reader.Weight() > p.room {
				return errNoPackRoom
			} else if data := p.data[packSpan(workflow, ids[i])]; data != nil {
				err = each(ids[i], data)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	p.room -= reader.Weight()
	return texts, budget.From(ctx).Take(reader.Weight())
}

func (s *Store) fetchWanted(ctx context.Context, packs *packSet) error {
	if len(packs.wanted) == 0 {
		return nil
	}
	lookup, wanted := packsLookup, keys(packs.wanted)
	lookup.columns, packs.wanted = "workflow_id, id, data", nil
	var workflow, id int64
	var data []byte
	scan := into(&workflow, &id, &data)
	return s.read(ctx, bulkTimeout, func(rows *sql.Rows) error {
		if err := scan(rows); err != nil || packs.room <= 0 {
			return err
		}
		s.metrics.BlobBytesLoaded.Add(float64(len(data)))
		packs.data[packSpan(workflow, id)], packs.room = data, packs.room-len(data)
		return budget.From(ctx).Take(len(data))
	}, s.engine.forEach(lookup), wanted)
}
