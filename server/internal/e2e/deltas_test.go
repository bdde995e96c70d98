package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestTokensReachAnotherNodeWithoutARead(t *testing.T) {
	t.Parallel()
	database := testbed.Postgres(t)
	w, far := testbed.Start(t, database).Create(), testbed.Start(t, database)
	run, viewer, want := w.StartRun("a"), w.Via(far.Client).View(), ""
	const tokens = 40
	cost := far.Cost(func() {
		for i := range tokens {
			want += fmt.Sprint(i)
			run.Send(testbed.Text("d", fmt.Sprint(i)))
			viewer.Shows("d", want)
		}
	})
	if cost.Queries > tokens/2 { // polls go on, and the node may only just have begun to listen
		t.Errorf("%d tokens took the other node %d statements", tokens, cost.Queries)
	}
}

func TestANodeWithAnotherServiceTokenReadsTheDrafts(t *testing.T) {
	t.Parallel()
	database := testbed.Postgres(t)
	w := testbed.Start(t, database).Create()
	far := testbed.Start(t, database, func(c *node.Config) { c.Token, c.PreviousToken = "the-service-token-that-follows", c.Token })
	run, viewer := w.StartRun("a"), w.Via(far.Client).View()
	run.Send(testbed.Text("d", "one"))
	run.Send(testbed.Text("d", " two"))
	viewer.Shows("d", "one two")
}

func TestAnotherNodeShowsNoDeltaThatWasRefused(t *testing.T) {
	t.Parallel()
	database := testbed.Postgres(t)
	server, far := testbed.Start(t, database), testbed.Start(t, database)
	locked, free := server.Create().StartRun("a"), server.Create().StartRun("a")
	ofLocked, ofFree := locked.Via(far.Client).View(), free.Via(far.Client).View()
	tx, err := testbed.SQL(t, database).Begin()
	testbed.Must(t, err)
	_, err = tx.Exec("SELECT FROM chatfold_leases WHERE workflow_id = $1 FOR UPDATE", locked.ID)
	testbed.Must(t, err)
	server.Drafts(locked.Item(0, 1, testbed.Text("d", "refused")), free.Item(0, 1, testbed.Text("d", "taken")))
	ofFree.Shows("d", "taken")
	testbed.Must(t, tx.Rollback())
	locked.Send(testbed.Text("d", "later"))
	ofLocked.Until("a draft shows", func() bool { return ofLocked.Drafts["d"] != "" })
	if got := ofLocked.Drafts["d"]; got != "later" {
		t.Errorf("the draft is %q", got)
	}
}

func TestSchemasOfOneDatabaseShareNoDeltas(t *testing.T) {
	t.Parallel()
	database := testbed.Postgres(t)
	testbed.Exec(t, database, "CREATE SCHEMA other")
	ours, theirs := testbed.Start(t, database).Create().StartRun("a"), testbed.Start(t, database+"&schema=other").Create().StartRun("a")
	near, far := ours.View(), ours.Via(testbed.Start(t, database).Client).View()
	theirs.Send(testbed.Text("d", "theirs"))
	ours.Send(testbed.Text("d", "ours"))
	for _, v := range []*testbed.Viewer{near, far} {
		v.Until("a draft shows", func() bool { return v.Drafts["d"] != "" })
		if got := v.Drafts["d"]; got != "ours" {
			t.Errorf("the draft is %q", got)
		}
	}
}

// LISTEN takes no right to any table.
func TestWhoeverListensToTheDatabaseGetsNoText(t *testing.T) {
	t.Parallel()
	database := testbed.Postgres(t)
	run := testbed.Start(t, database).Create().StartRun("a")
	listener, err := pgx.Connect(t.Context(), database)
	testbed.Must(t, err)
	defer listener.Close(t.Context())
	_, err = listener.Exec(t.Context(), "LISTEN chatfold")
	testbed.Must(t, err)
	run.Send(testbed.Text("d", "private words"))
	for sealed := ""; sealed == ""; {
		heard, err := listener.WaitForNotification(t.Context())
		testbed.Must(t, err)
		_, sealed, _ = strings.Cut(heard.Payload, " =")
		decoded, _ := base64.RawStdEncoding.DecodeString(sealed)
		if strings.Contains(heard.Payload+string(decoded), "private") {
			t.Errorf("a payload shows the text: %s", heard.Payload)
		}
	}
}
