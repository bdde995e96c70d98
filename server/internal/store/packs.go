package store

import (
	"context"
	"database/sql"
	"slices"
)

// Pack is some pieces of one workflow's text. Writers read its Index, and readers its Data. Package text has their formats.
type Pack struct {
	ID          int64
	Index, Data []byte
}

var packsLookup = lookup{
	keys: []string{"w bigint", "low bigint", "high bigint"}, columns: "workflow_id, id, data",
	table: "chatfold_packs", where: "workflow_id = r.w AND id BETWEEN r.low AND r.high",
}

// EachPack is given a pack's data, which is valid only during the call. It must not use the store.
type EachPack func(workflow, id int64, data []byte) error

// Packs reads the data of the packs in some spans, of any workflows.
func (s *Store) Packs(ctx context.Context, spans []Span, each EachPack) error {
	return Tx{store: s}.Packs(ctx, spans, each)
}

// Packs reads the data of the packs in some spans.
func (t Tx) Packs(ctx context.Context, spans []Span, each EachPack) error {
	if len(spans) == 0 {
		return nil
	}
	if known := t.recent(ctx, spans[0].Workflow); known != nil {
		packs := known.wholePacks()
		for _, pack := range packs {
			if slices.ContainsFunc(spans, func(s Span) bool { return s.Workflow == known.ID && s.First <= pack.ID && pack.ID <= s.Last }) {
				if err := each(known.ID, pack.ID, pack.Data); err != nil {
					return err
				}
			}
		}
		if ctx = outsideBatch(ctx); len(packs) > 0 {
			spans = spansOutside(spans, Span{Workflow: known.ID, First: packs[0].ID, Last: packs[len(packs)-1].ID})
		}
		if len(spans) == 0 {
			return nil
		}
	}
	var workflow, id int64
	var data sql.RawBytes
	scan := into(&workflow, &id, &data)
	return t.lookUp(ctx, bulkTimeout, func(rows scanner) error {
		if err := scan(rows); err != nil {
			return err
		}
		t.store.metrics.BlobBytesLoaded.Add(float64(len(data)))
		return each(workflow, id, data)
	}, keys(spans), packsLookup)
}

// The limits are out of the planner's sight, or it would sort a chat that it takes for short.
const (
	packIndexes = "SELECT id, hashes FROM chatfold_packs WHERE workflow_id = $1"
	packsFrom   = packIndexes + " AND id >= $2 ORDER BY id LIMIT (SELECT CAST($3 AS bigint))"
	newestPacks = packIndexes + " ORDER BY id DESC LIMIT (SELECT CAST($2 AS bigint))"
	packByID    = "workflow_id = $1 AND id = $2"
)

// PackIndexesFrom reads up to so many packs without their data, by rising id.
func (t Tx) PackIndexesFrom(ctx context.Context, first int64, limit int, each func(Pack)) error {
	if known, all := t.recentPacks(ctx); all || len(known) > 0 && known[0].ID <= first {
		for _, pack := range known {
			if pack.ID >= first && limit > 0 {
				each(Pack{ID: pack.ID, Index: pack.Index})
				limit--
			}
		}
		return nil
	}
	return t.read(t.besidePacks(ctx), quickTimeout, scanIndexes(each), packsFrom, t.workflow, first, limit)
}

// NewestPackIndexes reads up to so many packs without their data, by falling id.
func (t Tx) NewestPackIndexes(ctx context.Context, limit int, each func(Pack)) error {
	if known, all := t.recentPacks(ctx); all {
		for _, pack := range slices.Backward(known[max(0, len(known)-limit):]) {
			each(Pack{ID: pack.ID, Index: pack.Index})
		}
		return nil
	}
	return t.read(t.besidePacks(ctx), quickTimeout, scanIndexes(each), newestPacks, t.workflow, limit)
}

// besidePacks spares a read of packs the commit of a batch that has staged none.
func (t Tx) besidePacks(ctx context.Context) context.Context {
	if b := batchIn(ctx); b != nil && len(b.packs) == 0 {
		return outsideBatch(ctx)
	}
	return ctx
}

// recentPacks returns the newest packs as far as they are remembered, and whether the workflow has no others.
func (t Tx) recentPacks(ctx context.Context) (newest []Pack, all bool) {
	known := t.recent(ctx, t.workflow)
	if known == nil {
		return nil, false
	}
	return known.packs, len(known.packs) == 0 || known.packs[0].ID == 1
}

// AllPackIndexesAfter reads the packs above an id without their data, in any order.
func (t Tx) AllPackIndexesAfter(ctx context.Context, id int64, each func(Pack)) error {
	return t.read(ctx, bulkTimeout, scanIndexes(each), packIndexes+" AND id > $2", t.workflow, id)
}

func scanIndexes(each func(Pack)) func(scanner) error {
	return func(rows scanner) error {
		var pack Pack
		if err := rows.Scan(&pack.ID, &pack.Index); err != nil {
			return unavailable(err)
		}
		each(pack)
		return nil
	}
}

// Pack reads one whole pack. It is empty if there is none.
func (t Tx) Pack(ctx context.Context, id int64) (Pack, error) {
	pack := Pack{ID: id}
	err := t.read(ctx, quickTimeout, into(&pack.Index, &pack.Data), "SELECT hashes, data FROM chatfold_packs WHERE "+packByID, t.workflow, id)
	return pack, err
}

const (
	insertPacks = "INSERT INTO chatfold_packs (workflow_id, id, hashes, data)"
	packColumns = 4
)

// InsertPack adds a pack after the last.
func (t Tx) InsertPack(ctx context.Context, pack Pack) error {
	if b := t.batch; b != nil {
		b.packs, b.now.packs = append(b.packs, t.workflow, pack.ID, pack.Index, pack.Data), append(b.now.packs, pack)
		b.size += len(pack.Data)
		return nil
	}
	return t.exec(ctx, insertPacks+" VALUES ($1, $2, $3, $4)", pack.ID, pack.Index, pack.Data)
}

// ReplacePack replaces the pack with the same id.
func (t Tx) ReplacePack(ctx context.Context, pack Pack) error {
	return t.exec(ctx, "UPDATE chatfold_packs SET hashes = $3, data = $4 WHERE "+packByID, pack.ID, pack.Index, pack.Data)
}

// DeletePack removes a pack.
func (t Tx) DeletePack(ctx context.Context, id int64) error {
	return t.exec(ctx, "DELETE FROM chatfold_packs WHERE "+packByID, id)
}
