package testbed

import (
	"crypto/sha256"
	"net/http"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// Unshare rewrites a workflow's rows in format 1, as the first release stored them. Blobs get other sums, so
// restart the nodes that have read the workflow.
func (w Workflow) Unshare(database string) {
	w.T.Helper()
	texts := w.ExportedTexts()
	db := SQL(w.T, database)
	defer db.Close()
	tx, err := db.Begin()
	Must(w.T, err)
	exec := func(statement string, args ...any) {
		_, err := tx.Exec(statement, append([]any{w.ID}, args...)...)
		Must(w.T, err)
	}
	for _, text := range texts {
		if text.Task != "" {
			exec("UPDATE chatfold_pending_writes SET data = $2 WHERE workflow_id = $1 AND thread_ts = $3 AND task = $4 AND idx = $5",
				[]byte(text.Text), text.ThreadTS, text.Task, text.Index)
			continue
		}
		data := workload.Pack(text.Text)
		sum := sha256.Sum256(data)
		exec(`UPDATE chatfold_blobs SET data = $2, sha256 = $3, stored_size = $4
			WHERE workflow_id = $1 AND channel = $5 AND version = $6 AND snapshot = $7
			AND checkpoint_id = (SELECT id FROM chatfold_checkpoints WHERE workflow_id = $1 AND thread_ts = $8)`,
			data, sum[:], len(data), text.Channel, text.Version, text.Action == fold.Snapshot, text.ThreadTS)
	}
	exec("DELETE FROM chatfold_packs WHERE workflow_id = $1")
	exec("UPDATE chatfold_workflows SET version = version + 1 WHERE id = $1")
	Must(w.T, tx.Commit())
}

// Redact takes a text out of the workflow, and returns how often it was replaced.
func (w Workflow) Redact(text string) int {
	w.T.Helper()
	return int(w.Expect(http.StatusOK, http.MethodPost, w.Path("/redactions"), `{"text":`+rawjson.Quote(text)+"}").Get("replaced").Int())
}
