package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
)

// ErrKeyDeleted means that a workflow with the key was deleted, and that none has it now.
var ErrKeyDeleted = errors.New("key was deleted")

// keyHash is all that stays of a deleted workflow's key, which may name a person.
func keyHash(key string) []byte {
	sum := sha256.Sum256([]byte(key))
	return sum[:]
}

func (s *Store) rememberDeleted(ctx context.Context, tx *sql.Tx, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	hashes := make([]any, len(keys))
	for i, key := range keys {
		hashes[i] = keyHash(key)
	}
	return s.exec(ctx, tx, "INSERT INTO chatfold_deleted_keys (sha256) VALUES "+placeholders(len(hashes), 1)+" ON CONFLICT DO NOTHING", hashes...)
}

// refuseDeleted must follow the insert of the key, which waits for a delete that is under way.
func (s *Store) refuseDeleted(ctx context.Context, tx *sql.Tx, key string) error {
	deleted := false
	err := s.query(ctx, tx, into(&deleted), "SELECT true FROM chatfold_deleted_keys WHERE sha256 = $1", keyHash(key))
	if err == nil && deleted {
		return ErrKeyDeleted
	}
	return err
}
