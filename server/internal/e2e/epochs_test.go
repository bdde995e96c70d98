package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

// A saver goes on from a row under that row's epoch, so old text with a new epoch would be written again.
func TestNoCheckpointHasTextFromBeforeItsEpoch(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		const redactions = 40
		secretOf := func(epoch int64) string { return fmt.Sprintf("%s-%03d", secret, epoch) }
		var secrets []string
		for epoch := range int64(redactions + 1) {
			secrets = append(secrets, secretOf(epoch))
		}
		w := testbed.Start(t, database, testbed.Scratch).Create()
		w.Post(http.StatusCreated, checkpointBody("t1", "", fmt.Sprintf(`"checkpoint":{"inline":%q}`, strings.Join(secrets[1:], " "))))

		var readers sync.WaitGroup
		var done atomic.Bool
		defer readers.Wait()
		defer done.Store(true)
		for range 4 {
			for route, path := range map[string]string{"/checkpoints": "0.epoch", "/checkpoints/by_thread_ts?thread_ts=t1": "epoch"} {
				readers.Go(func() {
					for !done.Load() {
						reply, _ := w.Try(http.MethodGet, w.Path(route), "")
						if epoch := reply.Get(path).Int(); reply.Status != http.StatusOK || strings.Contains(reply.Body, secretOf(epoch)) {
							t.Errorf("%s: status %d, or a row of epoch %d with the text that began it", route, reply.Status, epoch)
							return
						}
					}
				})
			}
		}
		for _, text := range secrets[1:] {
			w.Redact(text)
		}
	})
}

func TestARedactionFindsEscapedTextInAFile(t *testing.T) {
	t.Parallel()
	const key = "-----BEGIN KEY-----\nMIIEvQ/é\n-----END KEY-----"
	file := `{"private_key": "-----BEGIN KEY-----\nMIIEvQ\/\u00e9\n-----END KEY-----", "user": "a"}`
	w := testbed.Start(t, testbed.SQLite(t)).Create()
	attachment := snapshotOf("chatfold:attachment", fmt.Sprintf(`{"mime_type":"application/json","data":%q}`, base64.StdEncoding.EncodeToString([]byte(file))))
	w.Write("t1", "", attachment)
	w.Expect(http.StatusOK, http.MethodPost, w.Path("/redactions"), `{"text":`+rawjson.Quote(key)+"}")
	redacted := w.Get("/attachments/" + attachment.Version)
	if strings.TrimSpace(redacted.Get("private_key").Str) != "[redacted]" || redacted.Get("user").Str != "a" || len(redacted.Body) != len(file) {
		t.Errorf("the file is %s", redacted.Body)
	}
}

func TestARedactionAfterARestoreIsNotTakenForTheOneThatWasLost(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	w := testbed.Start(t, database).Create()
	w.Write("t1", "", testbed.Delta(said("u1", secret+"-1 "+secret+"-2")))
	testbed.Exec(t, database, "CREATE TABLE backup AS SELECT * FROM chatfold_blobs")
	w.Redact(secret + "-1")
	w.Messages()

	testbed.Exec(t, database, `DELETE FROM chatfold_blobs; INSERT INTO chatfold_blobs SELECT * FROM backup;
		UPDATE chatfold_workflows SET epoch = 0, revision = 1, stamp = (SELECT stamp FROM chatfold_checkpoints)`)
	w.Redact(secret + "-2")
	wantJSON(t, "the message", w.Get("/messages").Get("messages.0.content").Raw, `"`+secret+`-1 [redacted]"`)
}
