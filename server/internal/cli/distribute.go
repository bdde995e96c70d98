package cli

import (
	"errors"
	"fmt"

	"github.com/chatfold/chatfold/server/internal/store"
)

type distributeCommand struct {
	Database string `required:"" help:"The postgres:// URL of a Citus coordinator."`
}

func (c *distributeCommand) Run(p *process) error {
	if !store.IsPostgres(c.Database) {
		return errors.New("--database must be the postgres:// URL of a Citus coordinator")
	}
	database, err := openStore(p, c.Database)
	if err != nil {
		return err
	}
	defer database.Close()
	cluster, err := database.Distribute(p, func(table store.Table) {
		_, _ = fmt.Fprintf(p.stderr, "spreading %s by %s, with about %d rows\n", table.Name, table.Column, table.Rows)
	})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(p.stdout, "%d tables are distributed, in %d shards on %d nodes\n", cluster.Tables, cluster.Shards, cluster.Nodes)
	return err
}
