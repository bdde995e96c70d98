package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"strings"
)

// ErrKeyTaken means that another workflow has the key.
var ErrKeyTaken = errors.New("key is taken")

// ErrKeyDeleted means that a workflow with the key was deleted, and that none has it now.
var ErrKeyDeleted = errors.New("key was deleted")

// keyHash is all that stays of a deleted workflow's key, which may name a person.
func keyHash(key string) []byte {
	sum := sha256.Sum256([]byte(key))
	return sum[:]
}

// IDByKey returns 0 if no workflow has the key.
func (s *Store) IDByKey(ctx context.Context, key string) (id int64, err error) {
	if b := batchIn(ctx); b != nil {
		if known, err := s.recentFor(ctx, b.workflow); err != nil && !errors.Is(err, ErrNotFound) {
			return 0, err
		} else if known != nil && known.key == key && key != "" {
			return known.ID, nil
		}
	}
	err = s.read(ctx, quickTimeout, into(&id), "SELECT workflow_id FROM chatfold_keys WHERE key = $1", key)
	s.noteKey(key, id)
	return id, err
}

// LikelyID returns the workflow that had a key when this node last looked, or 0. In a batch of that workflow, IDByKey
// needs no query to confirm it.
func (s *Store) LikelyID(key string) int64 {
	id, _ := s.likelyIDs.Peek(key)
	return id
}

func (s *Store) noteKey(key string, id int64) {
	const weight = 128
	s.likelyIDs.Put(strings.Clone(key), id, weight+len(key))
}

// KeyAndOwner returns the empty text for either that a workflow lacks.
func (s *Store) KeyAndOwner(ctx context.Context, id int64) (key, owner string, err error) {
	known, err := s.recentFor(ctx, id)
	if known != nil {
		return known.key, known.Owner, nil
	} else if err != nil {
		return "", "", err
	}
	found := false
	err = s.read(ctx, quickTimeout, into(&found, &key, &owner), "SELECT true, coalesce(key, ''), coalesce(owner, '') FROM chatfold_workflows WHERE id = $1", id)
	if err == nil && !found {
		err = ErrNotFound
	}
	return key, owner, err
}

// claimKey gives a key to the workflow that an expression names, or fails with errStale. It waits for a delete of the
// key's workflow that is under way.
func claimKey(key, workflow string, args ...any) step {
	return newGuard("INSERT INTO chatfold_keys AS stored (key, workflow_id) VALUES ($1, "+workflow+
		") ON CONFLICT (key) DO UPDATE SET workflow_id = stored.workflow_id WHERE "+
		orAbort("stored.workflow_id = excluded.workflow_id")+" RETURNING true", append([]any{key}, args...)...)
}

func freeKey(key string) step { return newStep("DELETE FROM chatfold_keys WHERE key = $1", key) }

// retireKey follows the delete of a workflow, which may have had no key.
func retireKey(key sql.NullString) []step {
	if !key.Valid {
		return nil
	}
	return []step{freeKey(key.String), newStep("INSERT INTO chatfold_deleted_keys (sha256) VALUES ($1) ON CONFLICT DO NOTHING", keyHash(key.String))}
}

const wasDeleted = "EXISTS (SELECT 1 FROM chatfold_deleted_keys WHERE sha256 = $1)"

// changeKey gives a locked workflow another key, or with the empty one none.
func (s *Store) changeKey(ctx context.Context, tx *sql.Tx, id int64, key string) error {
	var old string
	err := s.query(ctx, tx, into(&old), "SELECT coalesce(key, '') FROM chatfold_workflows WHERE id = $1", id)
	if err == nil && old != "" && old != key {
		err = s.run(ctx, tx, freeKey(old))
	}
	if err == nil && key != "" {
		err = s.run(ctx, tx, claimKey(key, "$2", id))
	}
	if errors.Is(err, errStale) {
		return ErrKeyTaken
	}
	return err
}
