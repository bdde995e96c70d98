package testbed

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
)

// Unshare rewrites a workflow's rows in format 1, as the first release stored them. Blobs get other sums, so
// restart the nodes that have read the workflow.
func (w Workflow) Unshare(database string) {
	w.T.Helper()
	file := w.Get("/export").Body
	db := SQL(w.T, database)
	defer db.Close()
	tx, err := db.Begin()
	Must(w.T, err)
	exec := func(statement string, args ...any) {
		_, err := tx.Exec(statement, append([]any{w.ID}, args...)...)
		Must(w.T, err)
	}
	for text := range strings.Lines(file) {
		line := gjson.Parse(text)
		threadTS := line.Get("thread_ts").Str
		for _, blob := range line.Get("channel_blobs").Array() {
			data, err := base64.StdEncoding.DecodeString(blob.Get("data").Str)
			Must(w.T, err)
			sum := sha256.Sum256(data)
			exec(`UPDATE chatfold_blobs SET data = $2, sha256 = $3, stored_size = $4
				WHERE workflow_id - 0 = $1 AND channel = $5 AND version = $6 AND snapshot = $7
				AND checkpoint_id = (SELECT id FROM chatfold_checkpoints WHERE workflow_id = $1 AND thread_ts = $8)`,
				data, sum[:], len(data), blob.Get("channel").Str, blob.Get("version").Str,
				blob.Get("step_action").Str == string(fold.Snapshot), threadTS)
		}
		for _, write := range line.Get("checkpoint_writes").Array() {
			exec("UPDATE chatfold_pending_writes SET data = $2 WHERE workflow_id = $1 AND thread_ts = $3 AND task = $4 AND idx = $5",
				[]byte(write.Get("data").Raw), threadTS, write.Get("task").Str, write.Get("idx").Int())
		}
	}
	exec("DELETE FROM chatfold_packs WHERE workflow_id = $1")
	exec("DELETE FROM chatfold_saved_histories WHERE workflow_id = $1")
	Must(w.T, tx.Commit())
}

// Redact takes a text out of the workflow, and returns how often it was replaced.
func (w Workflow) Redact(text string) int {
	w.T.Helper()
	return int(w.Expect(http.StatusOK, http.MethodPost, w.Path("/redactions"), `{"text":`+rawjson.Quote(text)+"}").Get("replaced").Int())
}
