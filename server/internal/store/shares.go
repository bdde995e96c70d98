package store

import (
	"cmp"
	"context"
	"crypto/subtle"
	"database/sql"
	"net/http"
	"time"

	"github.com/chatfold/chatfold/server/internal/refusal"
)

// MaxShares is how many shares a chat may have at once.
const MaxShares = 100

var (
	errTooManyShares = refusal.New(http.StatusRequestEntityTooLarge, "A chat may have at most %d shares. Stop sharing it first.", MaxShares)
	errRevoked       = refusal.Conflict("share_revoked", "This link has been revoked. Share the chat again for a new one.")
)

// Share is a chat as it once stood: a checkpoint's chain, with the blobs up to an id. It holds no text, so a redaction
// has nothing to find in it.
type Share struct {
	ID, Secret string
	ThreadTS   string // empty if the chat had no checkpoint
	MissingTS  string // the parent at which the chain ended, if it was incomplete
	MaxBlobID  int64
	ShowsTitle bool  // the workflow's title is still the one that it had
	CreatedAt  int64 // microseconds since 1970
}

const shareByID = "SELECT id, secret, thread_ts, missing_ts, max_blob_id, shows_title, created_at FROM chatfold_shares WHERE workflow_id = $1 AND id = $2"

func (t Tx) share(ctx context.Context, id string) (s Share, err error) {
	err = t.read(ctx, quickTimeout, into(&s.ID, &s.Secret, &s.ThreadTS, &s.MissingTS, &s.MaxBlobID, &s.ShowsTitle, &s.CreatedAt), shareByID, t.workflow, id)
	return s, err
}

// Share returns ErrNotFound unless the share exists and has this secret.
func (s *Store) Share(ctx context.Context, workflow int64, id, secret string) (Share, error) {
	share, err := s.Unlocked(workflow).share(ctx, id)
	if err == nil && (share.ID == "" || subtle.ConstantTimeCompare([]byte(share.Secret), []byte(secret)) != 1) {
		return Share{}, ErrNotFound
	}
	return share, err
}

// AddShare stores a share of all blobs so far, unless there is or was one with this id. It returns the secret of the one that stands.
func (s *Store) AddShare(ctx context.Context, workflow int64, share Share) (standing string, err error) {
	err = s.annotate(ctx, workflow, func(ctx context.Context, tx *sql.Tx) error {
		t := Tx{store: s, tx: tx, workflow: workflow}
		earlier, err := t.share(ctx, share.ID)
		if standing = earlier.Secret; err != nil || earlier.ID != "" {
			return err
		}
		if isNew, err := t.noteAction(ctx, Action(share.ID)); err != nil || !isNew {
			return cmp.Or(err, errRevoked)
		}
		var lastBlobID int64
		if err := t.read(ctx, quickTimeout, into(&lastBlobID), "SELECT last_blob_id FROM chatfold_workflows WHERE id = $1", workflow); err != nil {
			return err
		}
		err = t.exec(ctx, `INSERT INTO chatfold_shares (workflow_id, id, secret, thread_ts, missing_ts, max_blob_id, created_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7)`, share.ID, share.Secret, share.ThreadTS, share.MissingTS, lastBlobID, time.Now().UnixMicro())
		if standing = share.Secret; err != nil {
			return err
		}
		return t.countShares(ctx)
	})
	return standing, err
}

// RevokeShares deletes one share or, for an empty id, all of a workflow's. Its new head has every node check its sockets.
func (s *Store) RevokeShares(ctx context.Context, workflow int64, id string, action Action) error {
	return s.annotateOnce(ctx, workflow, action, func(ctx context.Context, t Tx) error {
		if err := t.exec(ctx, "DELETE FROM chatfold_shares WHERE workflow_id = $1 AND (id = $2 OR $2 = '')", id); err != nil {
			return err
		}
		return t.countShares(ctx)
	})
}

// countShares ends each change of a workflow's shares, and fails if they have passed their limit.
func (t Tx) countShares(ctx context.Context) error {
	count := 0
	if err := t.read(ctx, quickTimeout, into(&count), "SELECT count(*) FROM chatfold_shares WHERE workflow_id = $1", t.workflow); err != nil {
		return err
	} else if count > MaxShares {
		return errTooManyShares
	}
	return t.exec(ctx, "UPDATE chatfold_workflows SET shared = $2 WHERE id = $1", count > 0)
}

// hideNewTitle keeps a title that is about to be set from the shares so far, as it may tell of later messages.
func (t Tx) hideNewTitle(ctx context.Context, title string) error {
	isNew := false
	err := t.read(ctx, quickTimeout, into(&isNew), "SELECT shared AND coalesce(title, '') <> $2 FROM chatfold_workflows WHERE id = $1", t.workflow, title)
	if err != nil || !isNew {
		return err
	}
	return t.exec(ctx, "UPDATE chatfold_shares SET shows_title = false WHERE workflow_id = $1")
}
