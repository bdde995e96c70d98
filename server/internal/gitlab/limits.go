package gitlab

import (
	"context"
	"sync"

	"github.com/graph-gophers/graphql-go"
	gqlerrors "github.com/graph-gophers/graphql-go/errors"
	"github.com/graph-gophers/graphql-go/trace/noop"
	"github.com/graph-gophers/graphql-go/trace/tracer"
)

const (
	maxQueryBytes = 16 << 10
	maxDepth      = 15  // the usual introspection query needs 13
	maxSelections = 500 // with fragments spread
	// maxRepeats bounds aliases. Without any, a query can reach a message's fields eight times: through nodes and
	// edges, both checkpoints, and both duoMessages and lastDuoMessage.
	maxRepeats = 8
)

// countRepeats returns how often a query reaches the field that it reaches most. Aliases multiply through fragments,
// and the library does not count them. So the query is first run on a sample with one item in each list.
func countRepeats(ctx context.Context, request Request) (most int, faults []*gqlerrors.QueryError) {
	counts := &fieldCounts{byField: map[string]int{}}
	response := countingSchema().Exec(context.WithValue(ctx, countsKey{}, counts), request.Query, request.OperationName, request.Variables)
	if counts.most > maxRepeats {
		return 0, []*gqlerrors.QueryError{gqlerrors.Errorf("aliases select %s more often than the limit of %d times", counts.field, maxRepeats)}
	}
	return counts.most, response.Errors
}

var countingSchema = sync.OnceValue(func() *graphql.Schema {
	return schema().MustClone(&root{}, graphql.MaxSelections(maxSelections), // the one limit that a clone does not inherit
		graphql.Tracer(countingTracer{}), graphql.RestrictIntrospection(func(context.Context) bool { return false }))
})

// sample has a value wherever the schema has an object.
func sample() *connection {
	m := message{AdditionalContext: &[]contextItem{{}}}
	c := &checkpoint{DuoMessages: []message{m}, LastDuoMessage: &m}
	w := &workflow{FirstCheckpoint: c, LatestCheckpoint: c}
	w.Namespace, w.Project = &namespace{}, &project{Namespace: &namespace{}, Languages: []language{{}}}
	return &connection{Nodes: []*workflow{w}, Edges: []edge{{Node: w}}}
}

type fieldCounts struct {
	mutex   sync.Mutex
	byField map[string]int
	field   string // the one with the most
	most    int
}

type countsKey struct{}

type countingTracer struct{ noop.Tracer }

func (countingTracer) TraceField(ctx context.Context, _, typeName, name string, _ bool, _ map[string]any) (context.Context, tracer.FieldFinishFunc) {
	counts, field := ctx.Value(countsKey{}).(*fieldCounts), typeName+"."+name
	counts.mutex.Lock()
	defer counts.mutex.Unlock()
	counts.byField[field]++
	if counts.byField[field] > counts.most {
		counts.field, counts.most = field, counts.byField[field]
	}
	return ctx, func(*gqlerrors.QueryError) {}
}
