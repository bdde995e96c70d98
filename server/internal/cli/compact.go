package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/chatfold/chatfold/server/internal/feed"
	"github.com/chatfold/chatfold/server/internal/metrics"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/upkeep"
)

type compactCommand struct {
	Database string `default:"chatfold.db" help:"A SQLite file, or a postgres:// URL."`
	Shrink   bool   `default:"true" negatable:"" help:"Then give the free space back. On SQLite, writes wait while the file is rebuilt."`
}

func (c *compactCommand) Run(p *process) error {
	database, err := openStore(p, c.Database)
	if err != nil {
		return err
	}
	defer database.Close()
	job := compaction{process: p, database: database, compactor: newCompactor(database), reported: time.Now()}
	if err := job.convertAll(); err != nil {
		return err
	}
	if c.Shrink {
		_, _ = fmt.Fprintln(p.stderr, "giving the free space back")
		if err := database.Shrink(p); err != nil {
			return err
		}
	}
	if _, err := fmt.Fprintln(p.stdout, job.status()); err != nil || job.damaged == 0 {
		return err
	}
	return fmt.Errorf("%d damaged workflows were not converted to their end", job.damaged)
}

// openStore never leaves an empty database behind for a mistyped name.
func openStore(ctx context.Context, database string) (*store.Store, error) {
	if !store.IsPostgres(database) {
		if _, err := os.Stat(database); err != nil {
			return nil, fmt.Errorf("%w; name the database with --database", err)
		}
	}
	return store.Open(ctx, store.Options{Database: database, Connections: 2, Metrics: metrics.New(), Feed: feed.New()})
}

func newCompactor(database *store.Store) upkeep.Compactor {
	const catalogBytes = 48 << 20
	return upkeep.Compactor{Store: database, Texts: text.NewService(database, catalogBytes)}
}

type compaction struct {
	*process
	compactor            upkeep.Compactor
	database             *store.Store
	total, seen, damaged int
	converted            upkeep.Converted
	reported             time.Time
}

func (c *compaction) convertAll() (err error) {
	if err := c.database.FinishDeletes(c); err != nil {
		return err
	}
	if c.total, err = c.database.CountWorkflows(c); err != nil {
		return err
	}
	_, _ = fmt.Fprintln(c.stderr, c.status())
	for last := int64(0); ; {
		ids, err := c.database.WorkflowsAfter(c, last, 1000)
		if err != nil || len(ids) == 0 {
			return err
		}
		for _, last = range ids {
			if err := c.convert(last); err != nil {
				return err
			}
		}
	}
}

func (c *compaction) convert(id int64) error {
	err := c.compactor.Compact(c, id, func(more upkeep.Converted) {
		c.converted.Rows += more.Rows
		c.converted.Bytes += more.Bytes
		c.report()
	})
	if errors.Is(err, text.ErrDamaged) {
		c.damaged++
		_, _ = fmt.Fprintln(c.stderr, printable(err.Error()))
	} else if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	c.seen++
	c.report()
	return nil
}

// report prints whole lines, since a long run is likely to be logged.
func (c *compaction) report() {
	if time.Since(c.reported) >= time.Second {
		c.reported = time.Now()
		_, _ = fmt.Fprintln(c.stderr, c.status())
	}
}

func (c *compaction) status() string {
	return fmt.Sprintf("%d of %d workflows: converted %d rows that took %s",
		c.seen, max(c.total, c.seen), c.converted.Rows, humanize.Bytes(uint64(c.converted.Bytes)))
}
