package ingest

import (
	"context"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/budget"
)

// A write takes from its request's share as each text comes into being, and keeps all of it to the end.

// reserveOnce is for a text that is only read: a compressed checkpoint, or the value that a splice refers to.
func reserveOnce(ctx context.Context) func(size int) error { return budget.From(ctx).Take }

// reserveText is for a text to store, as it is inflated, joined or patched. That counts three times: with its
// outline, and with the buffer or the quoted form on the way.
func reserveText(ctx context.Context) func(size int) error {
	return func(size int) error { return budget.From(ctx).Take(3 * size) }
}

// reserveValues is for a checkpoint's header and inline values. The parent's values to compare with are the third copy.
func reserveValues(ctx context.Context, header string, values rawjson.Object) error {
	size := len(header)
	for _, value := range values {
		size += 3 * len(value.Value)
	}
	return budget.From(ctx).Take(size)
}

// reserveComparison is for comparing two values of so many items and keys.
func reserveComparison(ctx context.Context, items int) error {
	const bytesPerItem = 128
	return budget.From(ctx).Take(items * bytesPerItem)
}
