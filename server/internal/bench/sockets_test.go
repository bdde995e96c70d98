package bench

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

type countingConn struct {
	net.Conn
	received *float64
}

func (c countingConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	*c.received += float64(n)
	return n, err
}

// visit returns the bytes on the wire, handshake included, that bring a copy up to date.
func visit(w testbed.Workflow, held *testbed.Copy) (received float64) {
	dialer := websocket.Dialer{EnableCompression: true, NetDialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return countingConn{conn, &received}, err
	}}
	conn, response, err := dialer.Dial(w.SocketURL(), nil)
	testbed.Must(w.T, err)
	defer response.Body.Close()
	defer conn.Close()
	testbed.Must(w.T, conn.WriteMessage(websocket.TextMessage, w.Subscription(held, "client", "status")))
	_, err = (&testbed.Socket{Conn: conn, Copy: held}).TryNext()
	testbed.Must(w.T, err)
	return received
}

func transfers(chat *changingChat) {
	var held testbed.Copy
	kilobytes("a first visit's socket, compressed", visit(chat.Workflow, &held), 600)
	chat.after(chat.original()-10, fold.Delta)
	kilobytes("a reconnect after a fork ten back", visit(chat.Workflow, &held), 2)
}

func BenchmarkWriteToSubscriber(b *testing.B) {
	for _, kind := range testbed.Stores {
		heading("write to subscriber on %s, at 7,000 checkpoints against 700", kind.Name)
		server := testbed.StartProcess(b, kind.New(b))
		steps := [...]int{700, 7000}
		var chats [2]testbed.Workflow
		for i := range chats {
			chats[i] = server.Create().WriteAll(workload.OneGroup(steps[i], 100, 2000))
		}
		author := workload.NewAuthor(2)
		for _, action := range []fold.Action{fold.Delta, fold.Snapshot} {
			for _, mode := range []string{"client", "server"} {
				var sockets [2]*testbed.Socket
				var times [2][]time.Duration
				for i, chat := range chats {
					sockets[i] = chat.Subscribe(new(testbed.Copy), mode, "status")
					sockets[i].Next()
				}
				for n := range 2 * 51 { // in turn, so that both meet the same noise
					i := n % 2
					steps[i]++
					body := workload.NewWrite(workload.ThreadTS(steps[i]), workload.ThreadTS(steps[i]-1), testbed.Status(fmt.Sprint(n)),
						workload.NewBlob(fold.ChatChannel, "1", action, "["+author.Message("agent", 2000)+"]")).String()
					times[i] = append(times[i], timed(func() {
						chats[i].Post(http.StatusCreated, body)
						_, _, err := sockets[i].ReadMessage()
						testbed.Must(b, err)
					}))
				}
				short, long := median(times[0]), median(times[1])
				ratio := float64(long) / float64(short)
				row(fmt.Sprintf("a %s, folded by the %s", map[fold.Action]string{fold.Delta: "delta", fold.Snapshot: "small snapshot"}[action], mode),
					fmt.Sprintf("%s against %s: %.2fx", milliseconds(long), milliseconds(short), ratio), ratio, 1.5, "1.5x")
				if action == fold.Delta && mode == "client" {
					const goal = 2500 * time.Microsecond
					row("its time", milliseconds(short), float64(short), float64(goal), milliseconds(goal))
				}
				_, _ = sockets[0].Close(), sockets[1].Close()
			}
		}
		server.Stop()
	}
}
