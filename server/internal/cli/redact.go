package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/remote"
	"github.com/chatfold/chatfold/server/internal/text/redact"
)

type redactCommand struct {
	ID   int64  `arg:"" help:"The workflow's id."`
	Text string `arg:"" optional:"" help:"The text. Without it, or as -, it is read from stdin, which keeps it out of the shell's history."`
	target
}

func (c *redactCommand) Run(p *process) error {
	text, err := c.text(p)
	if err != nil {
		return err
	}
	return c.withExisting(p, node.Defaults(), func(client *remote.Client) error {
		var reply struct {
			Replaced   int
			LeftInKeys bool `json:"left_in_keys"`
		}
		body := rawjson.Object{}.With("text", rawjson.Quote(text)).String()
		if err := client.Call(p, http.MethodPost, fmt.Sprintf("/%d/redactions", c.ID), body, &reply); err != nil {
			return err
		}
		if _, err := fmt.Fprintf(p.stdout, "replaced %d\n", reply.Replaced); err != nil || !reply.LeftInKeys {
			return err
		}
		return errors.New("the text also stands in the key of a JSON object, where it stays; only deleting the workflow removes that")
	})
}

func (c *redactCommand) text(p *process) (string, error) {
	text := c.Text
	if text == "" || text == "-" {
		if isTerminal(p.stdin) {
			_, _ = fmt.Fprintln(p.stderr, "Paste the text, and then press Enter and Ctrl+D.")
		}
		data, err := io.ReadAll(io.LimitReader(p.stdin, 2*redact.MaxSize))
		if err != nil {
			return "", err
		}
		text = strings.TrimSuffix(strings.TrimSuffix(string(data), "\n"), "\r")
	}
	if _, err := redact.New(text); err != nil {
		return "", fmt.Errorf("the text %w", err)
	} else if !utf8.ValidString(text) {
		return "", errors.New("the text is not UTF-8")
	}
	return text, nil
}
