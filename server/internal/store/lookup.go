package store

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// lookup is a SELECT on one table, in parts, that is run for each of some keys. A key is an object, which the parts
// see as r, and whose field w is a workflow.
type lookup struct {
	keys                         []string // the fields of r, each as "name type"
	columns, table, where, order string
	// readsAll says that it goes through all rows of its workflow. The planner is then told the ids, or where one long
	// chat has most of the rows it would scan the table for a short one.
	readsAll bool
}

// keys encodes the keys of a lookup.
func keys[T any](objects []T) string {
	text, _ := json.Marshal(objects) // structs of strings and integers
	return string(text)
}

// lookupSteps returns the statements that run some lookups for each key. A sharded database gets one for each workflow,
// whose id it must see as a parameter to find the shard.
func (s *Store) lookupSteps(keys string, lookups ...lookup) (steps []step) {
	parts := make([]string, len(lookups))
	namesIDs := false
	for i, l := range lookups {
		if l.readsAll && s.engine.hasStatistics() && !s.engine.isSharded() {
			l.where, namesIDs = l.where+" AND workflow_id "+s.engine.isAmong("$2"), true
		}
		parts[i] = s.engine.forEach(l)
	}
	text := strings.Join(parts, " UNION ALL ")
	if namesIDs {
		return []step{newStep(text, keys, gjson.Get(keys, "#.w").Raw)}
	} else if !s.engine.isSharded() {
		return []step{newStep(text, keys)}
	}
	text = strings.ReplaceAll(text, "r.w", "$2")
	for rest := gjson.Parse(keys).Array(); len(rest) > 0 && rest[0].IsObject(); {
		workflow := rest[0].Get("w").Int()
		var own []string
		for ; len(rest) > 0 && rest[0].Get("w").Int() == workflow; rest = rest[1:] {
			own = append(own, rest[0].Raw)
		}
		steps = append(steps, newStep(text, "["+strings.Join(own, ",")+"]", workflow))
	}
	return steps
}

// lookUp runs some lookups for each key. One workflow's rows are of one moment.
func (t Tx) lookUp(ctx context.Context, limit time.Duration, row func(scanner) error, keys string, lookups ...lookup) error {
	for _, step := range t.store.lookupSteps(keys, lookups...) {
		if err := t.read(ctx, limit, row, step.text, step.args...); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) lookUp(ctx context.Context, limit time.Duration, row func(scanner) error, keys string, lookups ...lookup) error {
	return Tx{store: s}.lookUp(ctx, limit, row, keys, lookups...)
}

func (s *Store) lookUpIn(ctx context.Context, tx pipeline, row func(scanner) error, keys string, l lookup) error {
	steps := s.lookupSteps(keys, l)
	for i := range steps {
		steps[i].row = row
	}
	return tx.send(ctx, steps...)
}
