package cli

import (
	"fmt"

	"github.com/chatfold/chatfold/server/internal/node"
)

type importCommand struct {
	File string `arg:"" optional:"" default:"-" help:"Writes or listed checkpoints, as JSON Lines or an array; - or none for standard input."`
	Key  string `env:"-" help:"The workflow's key. By default it is the file's, or else made from its content, so that importing a file again goes on with the same workflow."`
	Goal string `env:"-" help:"The workflow's goal, in place of the file's."`
	target
	node.Limits
}

func (c *importCommand) Run(p *process) error {
	file, err := openWorkflowFile(p, c.File, c.Ingest())
	if err != nil {
		return fmt.Errorf("%w; nothing was imported", err)
	}
	defer file.Close()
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
