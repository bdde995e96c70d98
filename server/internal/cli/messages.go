package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/remote"
)

type messagesCommand struct {
	Source string `arg:"" name:"file-or-id" help:"A workflow file (- for standard input), or a workflow's id. Write ./7 for a file named 7."`
	JSON   bool   `env:"-" help:"Print the messages as a JSON array."`
	target
	node.View
	node.Limits
}

func (c *messagesCommand) Run(p *process) error {
	config := node.Defaults()
	config.View, config.Limits = c.View, c.Limits
	if id, err := strconv.ParseInt(c.Source, 10, 64); err == nil {
		return c.withExisting(p, config, func(client *remote.Client) error { return c.print(p, client, id) })
	}
	// A file goes through a scratch database, and so meets exactly the rules that importing it would.
	file, err := openWorkflowFile(p, c.Source, c.Ingest())
	if err != nil {
		return err
	}
	defer file.Close()
	if len(file.Workflows) > 1 {
		return fmt.Errorf("%s holds %d workflows; import it, and name one by its id", file.name, len(file.Workflows))
	}
	scratch, err := os.MkdirTemp("", "chatfold-messages-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	config.Scratch = true
	client, disconnect, err := target{Database: filepath.Join(scratch, "scratch.db")}.connect(p, config)
	if err != nil {
		return err
	}
	defer disconnect()
	ids, err := file.store(p, client, "", "")
	if err != nil {
		return err
	}
	return c.print(p, client, ids[0])
}

func (c *messagesCommand) print(p *process, client *remote.Client, id int64) error {
	var body strings.Builder
	if err := client.Stream(p, http.MethodGet, fmt.Sprintf("/%d/messages", id), "", &body); err != nil {
		return err
	}
	reply := rawjson.Members(body.String())
	if reply.Get("incomplete") == "true" {
		_, _ = fmt.Fprintln(p.stderr, "chatfold: the history is incomplete, as a checkpoint's parent is missing")
	}
	if c.JSON {
		_, err := fmt.Fprintln(p.stdout, printableJSON(reply.Get("messages")))
		return err
	}
	for _, message := range rawjson.Items(reply.Get("messages")) {
		if _, err := io.WriteString(p.stdout, transcriptOf(rawjson.Members(message))); err != nil {
			return err
		}
	}
	return nil
}
