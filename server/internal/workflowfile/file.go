// Package workflowfile reads a file of writes, or of checkpoints as the API lists them, into the requests
// that store it.
package workflowfile

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
)

const (
	checkpointRoute = "/checkpoints"
	pendingRoute    = "/checkpoint_writes_batch"
)

// File is a workflow file that has passed every check that needs no database. It must be closed.
type File struct {
	// Digest is the same however the file's lines were ended and its text was encoded.
	Digest string
	// Warnings say what the stored workflow will lack.
	Warnings []string
	// Description is the workflow's key, owner, times and the like, as the API takes them. A file may have none.
	Description rawjson.Object

	limits    ingest.Limits
	validator *ingest.Validator
	requests  []request
	bodies    *os.File // a scratch file, since they may be more than memory holds
	size      int64
	lacksChat bool
}

// request is one body to post.
type request struct {
	route        string
	line         int
	offset, size int64

	threadTS, parentTS string
	wholeState         bool
	rowID              int64 // 0 unless it comes from a listed checkpoint
}

// Read checks all of a file. An error names the line.
func Read(ctx context.Context, source io.Reader, limits ingest.Limits) (*File, error) {
	bodies, err := os.CreateTemp("", "chatfold-import-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(bodies.Name()) // where an open file can go, no kill leaves it behind
	f := &File{limits: limits, validator: ingest.NewValidator(limits), bodies: bodies}
	if err := f.read(ctx, newRecords(source, limits.Body)); err != nil {
		f.Close()
		return nil, err
	}
	f.requests = sendingOrder(f.requests)
	f.warn()
	return f, nil
}

// Close removes the scratch file.
func (f *File) Close() {
	_ = f.bodies.Close()
	_ = os.Remove(f.bodies.Name())
}

func (f *File) read(ctx context.Context, source *records) error {
	hash := sha256.New()
	for ctx.Err() == nil {
		text, line, err := source.next()
		if errors.Is(err, io.EOF) {
			f.Digest = fmt.Sprintf("%x", hash.Sum(nil))
			return nil
		}
		if err == nil {
			hash.Write(text)
			err = f.add(line, string(text))
		}
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
	return ctx.Err()
}

func (f *File) add(line int, text string) error {
	fields, err := f.limits.Parse("it", text)
	if err != nil {
		return fmt.Errorf("%w (a workflow file has one whole JSON object on each line, or is an array of them)", err)
	}
	members := fields.Members()
	if description := members.Get("workflow"); rawjson.IsObject(description) {
		if err := f.describe(description); err != nil || len(members) == 1 {
			return err
		}
	}
	r := request{
		route: checkpointRoute, line: line, wholeState: !fields.Has("channel_blobs"),
		threadTS: strings.Clone(rawjson.Unquote(members.Get("thread_ts"))), // or it would keep the whole text alive
		parentTS: strings.Clone(rawjson.Unquote(members.Get("parent_ts"))),
	}
	if fields.Has("checkpoint_writes") && !fields.Has("checkpoint") && !fields.Has("compressed_checkpoint") {
		return f.addPendingWrites(r, members.Get("checkpoint_writes"))
	}
	checked, err := f.validator.Checkpoint(context.Background(), 0, fields)
	checked.Release()
	if err != nil {
		return err
	}
	pending := members.Get("checkpoint_writes")
	if fields.Has("checkpoint_writes") {
		r.rowID = fields.Integer("id")
		checkpoint := rawjson.Members(members.Get("checkpoint"))
		f.lacksChat = f.lacksChat || checkpoint.Has("chatfold") && !rawjson.Members(checkpoint.Get("channel_values")).Has(fold.ChatChannel)
	}
	// The epoch and the run are those of the workflow that it came from.
	if err := f.keep(r, members.Without("checkpoint_writes", "epoch", "run", "workflow").String()); err != nil {
		return err
	}
	if pending == rawjson.Null || rawjson.IsList(pending) && rawjson.Inside(pending) == "" {
		return nil
	}
	return f.addPendingWrites(r, pending)
}

// describe keeps the first description, since files may have been joined.
func (f *File) describe(text string) error {
	fields, err := f.limits.Parse("workflow", strings.Clone(text))
	if err != nil {
		return err
	}
	if _, err := fields.Description(); err != nil {
		return fmt.Errorf("workflow.%w", err)
	}
	if f.Description == nil {
		f.Description = fields.Members()
	}
	return nil
}

// addPendingWrites sends a list in parts, each of which one request may hold.
func (f *File) addPendingWrites(r request, list string) error {
	r.route, r.wholeState = pendingRoute, false
	lists := []string{list}
	if items := rawjson.ItemsOf(list); len(items) > ingest.MaxPendingWrites {
		lists = nil
		for part := range slices.Chunk(items, ingest.MaxPendingWrites) {
			lists = append(lists, rawjson.List(part))
		}
	}
	for _, part := range lists {
		body := rawjson.Object{}.With("thread_ts", rawjson.QuoteOrNull(r.threadTS)).With("checkpoint_writes", part).String()
		fields, err := f.limits.Parse("it", body)
		if err == nil {
			_, err = fields.PendingWrites()
		}
		if err == nil {
			err = f.keep(r, body)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *File) keep(r request, body string) error {
	r.offset, r.size = f.size, int64(len(body))
	f.requests = append(f.requests, r)
	f.size += r.size
	_, err := f.bodies.WriteString(body)
	return err
}

func (f *File) warn() {
	if len(f.requests) == 0 && f.Description == nil {
		f.Warnings = append(f.Warnings, "holds no writes")
	}
	if f.lacksChat {
		f.Warnings = append(f.Warnings, "lists a LangGraph saver's states, which leave its chat out; chatfold export gives both")
	}
	listed := map[string]bool{"": true}
	for _, r := range f.requests {
		listed[r.threadTS] = true
	}
	if slices.ContainsFunc(f.requests, func(r request) bool { return r.rowID != 0 && !listed[r.parentTS] }) {
		f.Warnings = append(f.Warnings, "lists a checkpoint without its parent; is a page of the list missing?")
	}
}

// Holds reports whether the file has a checkpoint.
func (f *File) Holds(threadTS string) bool {
	return slices.ContainsFunc(f.requests, func(r request) bool { return r.route == checkpointRoute && r.threadTS == threadTS })
}

// Size is the bytes of all bodies.
func (f *File) Size() int64 { return f.size }

// Send calls post with each request's route under the workflow, and its body. An error names the line.
func (f *File) Send(post func(route, body string) error) error {
	for _, r := range f.requests {
		body := make([]byte, r.size)
		_, err := f.bodies.ReadAt(body, r.offset)
		if err == nil {
			err = post(r.route, string(body))
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", r.line, err)
		}
	}
	return nil
}
