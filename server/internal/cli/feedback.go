package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/remote"
)

type feedbackCommand struct {
	Since string `env:"-" placeholder:"TIME" help:"Only what was given or changed from this time on, such as 2026-01-31T12:00:00Z."`
	Owner string `env:"-" help:"Only on this owner's chats."`
	target
	node.View
}

func (c *feedbackCommand) Run(p *process) error {
	config := node.Defaults()
	config.View = c.View
	query := url.Values{"per_page": {"100"}, "since": {c.Since}}
	if c.Owner != "" {
		query.Set("owner", c.Owner)
	}
	return c.withExisting(p, config, func(client *remote.Client) error {
		for {
			var page, cursor string
			err := whenFree(func() (err error) {
				page, cursor, err = client.Page(p, "/feedback?"+query.Encode())
				return err
			})
			if err == nil {
				err = printFeedback(p, client, page)
			}
			if err != nil || cursor == "" {
				return err
			}
			query.Set("cursor", cursor)
		}
	})
}

func printFeedback(p *process, client *remote.Client, page string) error {
	for _, item := range rawjson.Items(page) {
		feedback := rawjson.Members(item)
		messages, err := conversationOf(p, client, feedback)
		if refused := new(refusal.Error); errors.As(err, &refused) && refused.Code == "workflow_not_found" {
			continue // it has just been deleted, and its feedback with it
		} else if err != nil {
			return fmt.Errorf("workflow %s: %w", feedback.Get("workflow"), err)
		}
		// In valid JSON a line break is only ever white space.
		line := strings.NewReplacer("\n", " ", "\r", " ").Replace(feedback.With("messages", rawjson.List(messages)).String())
		if _, err := fmt.Fprintln(p.stdout, printableJSON(line)); err != nil {
			return err
		}
	}
	return nil
}

// conversationOf returns the messages up to the one that has the feedback. It prefers the latest chain, which has
// that message's later edits, to the chain that ends where it was added.
func conversationOf(ctx context.Context, client *remote.Client, feedback rawjson.Object) ([]string, error) {
	isRated := func(message string) bool {
		fields := rawjson.Members(message)
		isSame := func(name string) bool {
			return rawjson.Unquote(fields.Get(name)) == rawjson.Unquote(feedback.Get(name))
		}
		return isSame("message_id") && isSame("thread_ts")
	}
	for _, leaf := range []string{"", rawjson.Unquote(feedback.Get("thread_ts"))} {
		var body strings.Builder
		path := "/" + feedback.Get("workflow") + "/messages?thread_ts=" + url.QueryEscape(leaf)
		err := whenFree(func() error { return client.Stream(ctx, http.MethodGet, path, "", &body) })
		if refused := new(refusal.Error); errors.As(err, &refused) && refused.Code == "checkpoint_not_found" {
			break // an import does not check what its feedback names
		} else if err != nil {
			return nil, err
		}
		messages := rawjson.ItemsOf(rawjson.Members(body.String()).Get("messages"))
		if at := slices.IndexFunc(messages, isRated); at >= 0 {
			return messages[:at+1], nil
		}
	}
	return nil, nil
}
