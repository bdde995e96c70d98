package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/remote"
)

type importCommand struct {
	File string `arg:"" optional:"" default:"-" help:"JSON Lines, one write per line; - or none for standard input."`
	Key  string `env:"-" help:"The workflow's key. By default it is made from the file's content, so that importing a file again goes on with the same workflow."`
	Goal string `env:"-" help:"The workflow's goal."`
	target
	node.Limits
}

func (c *importCommand) Run(p *process) error {
	file, err := openWorkflowFile(p, c.File, c.Ingest())
	if err != nil {
		return fmt.Errorf("%w; nothing was imported", err)
	}
	defer file.close()
	if len(file.routes) == 0 {
		return fmt.Errorf("%s holds no writes; nothing was imported", file.name)
	}
	config := node.Defaults()
	config.Limits = c.Limits
	client, disconnect, err := c.connect(p, config)
	if err != nil {
		return err
	}
	defer disconnect()
	id, err := file.send(p, client, c.Key, c.Goal)
	switch {
	case err == nil:
	case id == 0:
		return err
	case p.Err() != nil:
		return fmt.Errorf("interrupted; run the same command again to complete workflow %d", id)
	default:
		return fmt.Errorf("%w; the lines before it are stored in workflow %d", err, id)
	}
	_, err = fmt.Fprintln(p.stdout, id)
	return err
}

// send writes every line to a workflow, whose id it returns. Sending a line again is harmless.
func (f *workflowFile) send(p *process, client *remote.Client, key, goal string) (int64, error) {
	var workflow struct{ ID int64 }
	body := rawjson.Object{}.With("key", rawjson.Quote(cmp.Or(key, "import:"+f.digest))).With("goal", rawjson.QuoteOrNull(goal))
	if err := client.Call(p, http.MethodPost, "", body.String(), &workflow); err != nil {
		return 0, err
	}
	routes := f.routes
	return workflow.ID, f.eachLine(p, "importing", func(line string) error {
		if len(routes) == 0 {
			return errors.New("the file grew while it was read")
		}
		path := fmt.Sprintf("/%d%s", workflow.ID, routes[0])
		routes = routes[1:]
		for attempt := 1; ; attempt++ {
			err := client.Stream(p, http.MethodPost, path, line, io.Discard)
			if attempt == 5 || !isBusy(err) {
				return err
			}
			time.Sleep(time.Second)
		}
	})
}

func isBusy(err error) bool {
	var refused *refusal.Error
	return errors.As(err, &refused) && (refused.Status == http.StatusServiceUnavailable || refused.Status == http.StatusTooManyRequests)
}
