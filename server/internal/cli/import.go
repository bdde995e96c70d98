package cli

import (
	"fmt"

	"github.com/chatfold/chatfold/server/internal/node"
)

type importCommand struct {
	File string `arg:"" optional:"" default:"-" help:"Exports, writes or listed checkpoints, as JSON Lines or an array; - or none for standard input."`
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
	if c.Key != "" && len(file.Workflows) > 1 {
		return fmt.Errorf("%s holds %d workflows, and --key names one; nothing was imported", file.name, len(file.Workflows))
	}
	config := node.Defaults()
	config.Limits = c.Limits
	client, disconnect, err := c.connect(p, config)
	if err != nil {
		return err
	}
	defer disconnect()
	ids, err := file.store(p, client, c.Key, c.Goal)
	for i := 0; i < len(ids) && err == nil; i++ {
		_, err = fmt.Fprintln(p.stdout, ids[i])
	}
	return err
}
