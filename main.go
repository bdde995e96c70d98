// Command chatfold stores AI-agent chats so that they open at once.
package main

import (
	_ "embed"
	"os"

	"github.com/chatfold/chatfold/server"
)

//go:embed index.html
var page string

func main() { os.Exit(server.Main(page)) }
