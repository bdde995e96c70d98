package store

import (
	"context"
	"math"
	"time"
)

// MaxTokens is the most that one row counts, so that no sum overflows.
const MaxTokens = math.MaxInt32

// MaxUsage is the most rows of one write.
const MaxUsage = 1000

// Spent is a count of one model's tokens.
type Spent struct {
	Model         string
	Input, Output int64
}

// Usage is what one call has spent. A Call with a dot is a part of what the name before the dot stands for.
type Usage struct {
	Spent
	Call string
	At   time.Time
}

// AddUsage stores the first MaxUsage calls, each unless the workflow has it. They take the place of the parts of replaced.
func (s *Store) AddUsage(ctx context.Context, workflow int64, calls []Usage, replaced string) error {
	if len(calls) == 0 {
		return nil
	}
	return s.stage(ctx, workflow, func(_ context.Context, b *batch) error {
		if replaced != "" {
			b.steps = append(b.steps, newStep("DELETE FROM chatfold_usage WHERE workflow_id = $1 AND call > $2 AND call < $3",
				workflow, replaced+".", replaced+"/"))
		}
		b.steps = append(b.steps, insertUsage(workflow, calls[:min(len(calls), MaxUsage)])...)
		return nil
	})
}

func insertUsage(workflow int64, calls []Usage) []step {
	var args []any
	for _, u := range calls {
		args = append(args, workflow, u.Call, u.At.UnixMilli(), u.Model, u.Input, u.Output)
	}
	return insertSteps("INSERT INTO chatfold_usage (workflow_id, call, at, model, input_tokens, output_tokens)", " ON CONFLICT DO NOTHING", 6, args)
}

func (s *Store) usageOf(ctx context.Context, workflow int64) (calls []Usage, err error) {
	err = s.read(ctx, bulkTimeout, func(row scanner) error {
		var u Usage
		var at int64
		err := row.Scan(&u.Call, &at, &u.Model, &u.Input, &u.Output)
		u.At = time.UnixMilli(at)
		calls = append(calls, u)
		return unavailable(err)
	}, "SELECT call, at, model, input_tokens, output_tokens FROM chatfold_usage WHERE workflow_id = $1 ORDER BY call", workflow)
	return calls, err
}

// UsageFilter chooses calls from Since on, and before Until. Its zero value chooses all.
type UsageFilter struct {
	Owner        *string
	Since, Until time.Time
}

// Spent sums the chosen calls of all workflows, by model.
func (s *Store) Spent(ctx context.Context, f UsageFilter) (sums []Spent, err error) {
	var q rowQuery
	query := "SELECT u.model, CAST(sum(u.input_tokens) AS bigint), CAST(sum(u.output_tokens) AS bigint) FROM chatfold_usage u"
	if f.Owner != nil {
		query += " JOIN chatfold_workflows w ON w.id = u.workflow_id"
		q.where("w.owner = " + q.bind(*f.Owner))
	}
	if !f.Since.IsZero() {
		q.where("u.at >= " + q.bind(f.Since.UnixMilli()))
	}
	if !f.Until.IsZero() {
		q.where("u.at < " + q.bind(f.Until.UnixMilli()))
	}
	err = s.read(ctx, bulkTimeout, func(row scanner) error {
		var sum Spent
		err := row.Scan(&sum.Model, &sum.Input, &sum.Output)
		sums = append(sums, sum)
		return unavailable(err)
	}, query+q.whereClause()+" GROUP BY u.model ORDER BY u.model", q.args...)
	return sums, err
}
