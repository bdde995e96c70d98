package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

func eightSockets(config *node.Config) { config.MaxSockets = 8 }

func TestNoReaderHoldsAllSockets(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t), eightSockets)
	greedy, neighbour := server.Create(), server.Create().Reader()
	tokenFor := func(seconds int) testbed.Workflow {
		reply := greedy.Expect(http.StatusCreated, http.MethodPost, greedy.Path("/tokens"), fmt.Sprintf(`{"ttl_seconds":%d}`, seconds))
		return greedy.Via(server.With(reply.Get("token").Str))
	}
	first := tokenFor(1000)
	var held *testbed.Socket
	for _, reader := range []testbed.Workflow{first, tokenFor(2000)} {
		for range 2 {
			held = reader.Subscribe(new(testbed.Copy), "server")
			held.Next()
		}
		wantNamed(t, reader.Subscribe(new(testbed.Copy), "server").Closed(websocket.CloseTryAgainLater), "this token", "--max-sockets")
	}
	third := tokenFor(3000)
	wantNamed(t, third.Subscribe(new(testbed.Copy), "server").Closed(websocket.CloseTryAgainLater), "this workflow")
	neighbour.Subscribe(new(testbed.Copy), "server").Next()

	testbed.Must(t, held.Close())
	testbed.Eventually(t, "a closed socket's place is free", func() bool {
		_, err := third.Subscribe(new(testbed.Copy), "server").TryNext()
		return err == nil
	})
}

func TestSocketsThatNeverSubscribeGiveWay(t *testing.T) {
	t.Parallel()
	w := testbed.Start(t, testbed.SQLite(t), eightSockets, func(config *node.Config) { config.SubscribeTimeout = 1 << 50 }).Create()
	subscribed := w.Subscribe(new(testbed.Copy), "server")
	subscribed.Next()
	for range 7 {
		w.Dial()
	}
	testbed.Eventually(t, "a newcomer gets in", func() bool { return handshakeStatus(w, w.URL) == http.StatusSwitchingProtocols })
	w.Write("t1", "")
	subscribed.Next()
}
