package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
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
	return c.withExisting(p, config, func(client *remote.Client) error {
		workflows, feedbackOf, err := c.list(p, client)
		if err != nil {
			return err
		}
		for _, workflow := range workflows {
			// A chat that has just been deleted has taken its feedback with it.
			if err := printFeedback(p, client, workflow, feedbackOf[workflow]); err != nil && refusal.Code(err) != "workflow_not_found" {
				return fmt.Errorf("workflow %s: %w", workflow, err)
			}
		}
		return nil
	})
}

// list groups all feedback by workflow, so that each chat is fetched once, and only one is held at a time.
func (c *feedbackCommand) list(ctx context.Context, client *remote.Client) (workflows []string, feedbackOf map[string][]string, err error) {
	feedbackOf = map[string][]string{}
	query := url.Values{"per_page": {"100"}, "since": {c.Since}}
	if c.Owner != "" {
		query.Set("owner", c.Owner)
	}
	for {
		var page, cursor string
		err := whenFree(func() (err error) {
			page, cursor, err = client.Page(ctx, "/feedback?"+query.Encode())
			return err
		})
		if err != nil {
			return nil, nil, err
		}
		for _, item := range rawjson.Items(page) {
			workflow := rawjson.Members(item).Get("workflow")
			if feedbackOf[workflow] == nil {
				workflows = append(workflows, workflow)
			}
			feedbackOf[workflow] = append(feedbackOf[workflow], item)
		}
		if cursor == "" {
			return workflows, feedbackOf, nil
		}
		query.Set("cursor", cursor)
	}
}

// printFeedback prefers the latest attempt, which has an answer's later edits, to the one that ends where it was added.
func printFeedback(p *process, client *remote.Client, workflow string, all []string) error {
	latest, err := fetchAttempt(p, client, workflow, "")
	if err != nil {
		return err
	}
	var earlier attempt
	for _, item := range all {
		feedback := rawjson.Members(item)
		rated := nameOf(feedback)
		messages := latest.upTo(rated)
		if messages == nil && earlier.upTo(rated) == nil {
			// An import does not check what its feedback names.
			if earlier, err = fetchAttempt(p, client, workflow, rated.threadTS); err != nil && refusal.Code(err) != "checkpoint_not_found" {
				return err
			}
		}
		if messages == nil {
			messages = earlier.upTo(rated)
		}
		// In valid JSON a line break is only ever white space.
		line := strings.NewReplacer("\n", " ", "\r", " ").Replace(feedback.With("messages", rawjson.List(messages)).String())
		if _, err := fmt.Fprintln(p.stdout, printableJSON(line)); err != nil {
			return err
		}
	}
	return nil
}

// messageName is how feedback names a message.
type messageName struct{ threadTS, id string }

func nameOf(fields rawjson.Object) messageName {
	return messageName{rawjson.Unquote(fields.Get("thread_ts")), rawjson.Unquote(fields.Get("message_id"))}
}

type attempt struct {
	messages []string
	ends     map[messageName]int // how many messages there are up to the first with a name
}

// upTo returns nil if the attempt lacks the message.
func (a attempt) upTo(name messageName) []string {
	if end := a.ends[name]; end > 0 {
		return a.messages[:end]
	}
	return nil
}

// fetchAttempt fetches the latest for an empty leaf.
func fetchAttempt(ctx context.Context, client *remote.Client, workflow, leaf string) (attempt, error) {
	var body strings.Builder
	path := "/" + workflow + "/messages?thread_ts=" + url.QueryEscape(leaf)
	if err := whenFree(func() error { return client.Stream(ctx, http.MethodGet, path, "", &body) }); err != nil {
		return attempt{}, err
	}
	fetched := attempt{rawjson.ItemsOf(rawjson.Members(body.String()).Get("messages")), map[messageName]int{}}
	for i, message := range fetched.messages {
		if name := nameOf(rawjson.Members(message)); fetched.ends[name] == 0 {
			fetched.ends[name] = i + 1
		}
	}
	return fetched, nil
}
