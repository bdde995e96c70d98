package server_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/server"
	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestNewNeedsAToken(t *testing.T) {
	if _, err := server.New(t.Context(), server.Config{Database: testbed.SQLite(t)}); err == nil || !strings.Contains(err.Error(), "token") {
		t.Errorf("err = %v, want one about the token", err)
	}
}

func TestMountedUnderAPrefix(t *testing.T) {
	chatfold, err := server.New(t.Context(), server.Config{Database: testbed.SQLite(t), Token: testbed.Token})
	testbed.Must(t, err)
	app := httptest.NewServer(http.StripPrefix("/chatfold", chatfold))
	defer app.Close()
	client := &testbed.Client{T: t, URL: app.URL + "/chatfold", Token: testbed.Token}
	w := client.Create()
	w.Write("t1", "", testbed.Delta(testbed.Entries("u1")))

	if link := w.Get("/checkpoints").Header.Get("Link"); !strings.HasPrefix(link, "</chatfold"+api.Base+"/1/checkpoints?") {
		t.Errorf("Link is %s, which leaves the mount", link)
	}
	if module := client.Page("/fold.wasm"); !strings.HasPrefix(module.Body, "\x00asm") {
		t.Errorf("/fold.wasm is %d %.40q", module.Status, module.Body)
	}
	socket := w.Reader().Subscribe(new(testbed.Copy), "client")
	if socket.Next(); socket.Copy.Messages() != w.Messages() {
		t.Errorf("the socket shows %s, want %s", socket.Copy.Messages(), w.Messages())
	}
	closed := make(chan error)
	go func() { closed <- chatfold.Close() }()
	socket.Closed(websocket.CloseServiceRestart)
	testbed.Must(t, <-closed)
}
