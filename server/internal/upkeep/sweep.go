package upkeep

import (
	"context"

	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
)

// packSweep erases the pieces that none of a workflow's rows uses. Keep must have been told every row's text by
// the time of erase.
type packSweep struct {
	*text.Sweep
	lookedAt int64   // the last pack whose index was read
	suspects []int64 // the packs that had an unused piece then
}

// look reads the indexes of the packs that are new since it last did.
func (p *packSweep) look(ctx context.Context, tx store.Tx) error {
	return tx.AllPackIndexesAfter(ctx, p.lookedAt, func(pack store.Pack) {
		if p.Touches(pack) {
			p.suspects = append(p.suspects, pack.ID)
		}
		p.lookedAt = max(p.lookedAt, pack.ID)
	})
}

// size is about how many bytes erase may write.
func (p *packSweep) size() int { return len(p.suspects) * (64 << 10) }

// erase reports whether there was anything to erase. The transaction must hold the workflow's lock, and look must
// have run in it. Last is the id of the workflow's last pack.
func (p *packSweep) erase(ctx context.Context, tx store.Tx, last int64) (erased bool, err error) {
	for _, id := range p.suspects {
		pack, err := tx.Pack(ctx, id)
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
	return true, tx.InsertPack(ctx, p.Mark(last))
}

func (p *packSweep) eraseIn(ctx context.Context, tx store.Tx, pack store.Pack) error {
	swept, kept, err := p.Erase(pack)
	if err != nil {
		return err
	} else if kept == 0 {
		return tx.DeletePack(ctx, pack.ID)
	}
	return tx.ReplacePack(ctx, swept)
}
