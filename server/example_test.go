package server_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/chatfold/chatfold/server"
)

// An application keeps its token among its secrets. It has at least 24 characters.
var token = rand.Text()

// An application mounts chatfold beside its own routes, stores a checkpoint and reads the chat.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	chatfold, err := server.New(context.Background(), server.Config{Database: filepath.Join(dir, "chats.db"), Token: token})
	if err != nil {
		log.Fatal(err)
	}
	defer chatfold.Close()

	mux := http.NewServeMux()
	mux.Handle("/chatfold/", http.StripPrefix("/chatfold", chatfold))
	app := httptest.NewServer(mux)
	defer app.Close()

	workflows := app.URL + "/chatfold/api/v4/ai/duo_workflows/workflows"
	call(http.MethodPost, workflows, `{"goal": "Say hello"}`)
	call(http.MethodPost, workflows+"/1/checkpoints", `{"thread_ts": "t1", "metadata": {},
		"checkpoint": {"channel_values": {"ui_chat_log": [{"message_type": "agent", "content": "Hello"}]}}}`)
	fmt.Println(call(http.MethodGet, workflows+"/1/messages", ""))
	// Output:
	// {"messages":[{"message_type":"agent","content":"Hello","thread_ts":"t1","parent_ts":null}],"total":1,"incomplete":false}
}

func call(method, url, body string) string {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		log.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	return string(reply)
}
