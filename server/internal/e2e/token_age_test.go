package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

func wantShutOut(reader testbed.Workflow) {
	reader.T.Helper()
	for _, call := range routeCalls {
		call.send(reader, http.StatusNotFound)
	}
	socket := reader.Dial()
	socket.Send(string(reader.RunSubscription()))
	if _, text, err := socket.ReadMessage(); err == nil {
		reader.T.Errorf("a socket got %s", text)
	}
	reader.Subscribe(new(testbed.Copy), "server").Closed(4404)
}

func TestATokenDoesNotOpenALaterWorkflowWithItsID(t *testing.T) {
	t.Parallel()
	for _, kind := range testbed.Stores {
		t.Run(kind.Name, func(t *testing.T) {
			removed, fresh := testbed.Start(t, kind.New(t)), testbed.Start(t, kind.New(t))
			old := removed.Create().Reader()
			w := fresh.CreateWith(`{"created_at":"2001-01-01T00:00:00Z"}`)
			if w.ID != old.ID {
				t.Fatalf("the ids are %d and %d", old.ID, w.ID)
			}
			w.StartRun("a").Send(testbed.Text("d", "secret"))
			wantShutOut(w.Via(fresh.With(old.Token)))
			w.Reader().Messages()
		})
	}
}

func TestAnApplicationsTokenOpensWhatWasMadeBeforeItsIat(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t))
	before := time.Now()
	w := server.Create()
	issuedAt := func(at time.Time) testbed.Workflow {
		claims := readerClaims(time.Hour, w.ID)
		claims["iat"] = at.Unix()
		return w.Via(server.With(signedToken(t, jwt.SigningMethodHS256, []byte(testbed.Token), claims)))
	}
	issuedAt(time.Now()).Messages()
	wantShutOut(issuedAt(before.Add(-1100 * time.Millisecond)))
}

func TestAnOpenSocketDoesNotPassToALaterWorkflowWithItsID(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	w := testbed.Start(t, database).Create()
	dated := signedToken(t, jwt.SigningMethodHS256, []byte(testbed.Token), readerClaims(time.Hour, w.ID))
	sockets := []*testbed.Socket{w.Via(w.With(dated)).Subscribe(new(testbed.Copy), "server"), w.Reader().Subscribe(new(testbed.Copy), "server")}
	for _, socket := range sockets {
		socket.Next()
	}
	testbed.Exec(t, database, "UPDATE chatfold_workflows SET made_at = made_at + 60000000")
	w.Write("t1", "", testbed.Delta(testbed.Entries("u1")))
	for _, socket := range sockets {
		socket.Closed(4404)
	}
}
