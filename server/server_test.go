package server_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/server"
	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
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
	socket.Next()
	if socket.Copy.Messages() != w.Messages() {
		t.Errorf("the socket shows %s, want %s", socket.Copy.Messages(), w.Messages())
	}
	closed := make(chan error)
	go func() { closed <- chatfold.Close() }()
	socket.Closed(websocket.CloseServiceRestart)
	testbed.Must(t, <-closed)
}

func TestConfigSetsTheViewSecretsLimitsAndMetrics(t *testing.T) {
	chatfold, err := server.New(t.Context(), server.Config{
		Database: testbed.SQLite(t), Token: testbed.Token + "-new", PreviousToken: testbed.Token, ShowFields: []string{"mood"}, HideCategories: []string{"private"},
		ReaderChannels: []string{}, MaxBody: 2000, MaxChatEntries: 1, NoMetrics: true,
	})
	testbed.Must(t, err)
	defer chatfold.Close()
	app := httptest.NewServer(chatfold)
	defer app.Close()
	w := (&testbed.Client{T: t, URL: app.URL, Token: testbed.Token}).Create()
	w.Write("t1", "", testbed.Delta(`[{"mood":"calm","other":1,"additional_context":[{"category":"private"},{"category":"file"}]}]`))

	const want = `[{"mood":"calm","additional_context":[{"category":"file"}],"thread_ts":"t1","parent_ts":null}]`
	if got := w.Reader().Messages(); got != want {
		t.Errorf("messages = %s, want %s", got, want)
	}
	w.Reader().Subscribe(new(testbed.Copy), "server", "status").Closed(4400)
	w.Post(http.StatusRequestEntityTooLarge, strings.Repeat(" ", 2001))
	w.Post(http.StatusRequestEntityTooLarge, workload.NewWrite("t2", "t1", testbed.Delta("[{}]")).String())
	if status := w.Page("/metrics").Status; status != http.StatusNotFound {
		t.Errorf("/metrics answered %d", status)
	}
	if _, err := server.New(t.Context(), server.Config{Database: testbed.SQLite(t), Token: testbed.Token, MaxBlob: -1}); err == nil {
		t.Error("a negative limit was accepted")
	}
}

func TestAShortSecretIsRefusedByName(t *testing.T) {
	const short = "äbcdefghijklmnopqrstuvw" // 23 characters in 24 bytes
	for name, config := range map[string]server.Config{
		"service token":       {Token: short},
		"previous token":      {Token: short + "x", PreviousToken: short + "\n"},
		"the reader key":      {Token: short + "x", ReaderKey: short},
		"previous reader key": {Token: short + "x", PreviousReaderKey: short},
	} {
		config.Database = testbed.SQLite(t)
		_, err := server.New(t.Context(), config)
		if said := fmt.Sprint(err); !strings.Contains(said, name) || !strings.Contains(said, "openssl rand") || strings.Contains(said, short) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
