package store

import (
	"context"
	"database/sql"

	"github.com/chatfold/chatfold/server/internal/shared"
)

// packSweep erases the pieces that none of a workflow's rows uses. Keep must have been told every row's text by
// the time of erase.
type packSweep struct {
	*shared.Sweep
	store    *Store
	workflow int64
	lookedAt int64   // the last pack whose index was read
	suspects []int64 // the packs that had an unused piece then
}

func (s *Store) newPackSweep(workflow int64) *packSweep {
	return &packSweep{Sweep: shared.NewSweep(workflow), store: s, workflow: workflow}
}

// look reads the indexes of the packs that are new since it last did.
func (p *packSweep) look(ctx context.Context, tx *sql.Tx) error {
	return p.store.readIn(ctx, tx, bulkTimeout, func(rows *sql.Rows) error {
		var pack shared.Pack
		if err := rows.Scan(&pack.ID, &pack.Index); err != nil {
			return unavailable(err)
		}
		if p.Touches(pack) {
			p.suspects = append(p.suspects, pack.ID)
		}
		p.lookedAt = max(p.lookedAt, pack.ID)
		return nil
	}, packIndexes+" AND id > $2", p.workflow, p.lookedAt)
}

// size is about how many bytes erase may write.
func (p *packSweep) size() int { return len(p.suspects) * (64 << 10) }

// erase reports whether there was anything to erase. The transaction must hold the workflow's lock, and look must
// have run in it. Last is the id of the workflow's last pack.
func (p *packSweep) erase(ctx context.Context, tx *sql.Tx, last int64) (erased bool, err error) {
	for _, id := range p.suspects {
		pack := shared.Pack{ID: id}
		err := p.store.query(ctx, tx, into(&pack.Index, &pack.Data), "SELECT hashes, data FROM chatfold_packs WHERE "+packByID, p.workflow, id)
		if err == nil && p.Touches(pack) {
			erased, err = true, p.eraseIn(ctx, tx, pack)
		}
		if err != nil {
			return false, err
		}
	}
	if !erased {
		return false, nil
	}
	return true, p.store.insertPack(ctx, tx, p.workflow, p.Mark(last))
}

const packByID = "workflow_id = $1 AND id = $2"

func (p *packSweep) eraseIn(ctx context.Context, tx *sql.Tx, pack shared.Pack) error {
	swept, kept, err := p.Erase(pack)
	if err != nil {
		return err
	} else if kept == 0 {
		return p.store.exec(ctx, tx, "DELETE FROM chatfold_packs WHERE "+packByID, p.workflow, pack.ID)
	}
	return p.store.exec(ctx, tx, "UPDATE chatfold_packs SET hashes = $3, data = $4 WHERE "+packByID, p.workflow, pack.ID, swept.Index, swept.Data)
}
