package workflowfile

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
)

const (
	checkpointRoute = "/checkpoints"
	pendingRoute    = "/checkpoint_writes_batch"
	recordsRoute    = "/records"
)

// Workflow is the part of a file that makes one workflow.
type Workflow struct {
	// Line is where it starts.
	Line int
	// Description is its key, owner, times and the like, as the API takes them. It may have none.
	Description rawjson.Object

	file      *File
	requests  []request
	hash      hash.Hash
	lines     int
	state     state
	lacksChat bool
}

type state int

const (
	unmarked    state = iota // nothing will say where it ends
	awaitingEnd              // it is an export whose last line is yet to come
	ended
)

// request is one body to post.
type request struct {
	route        string
	line         int
	offset, size int64

	threadTS, parentTS string
	wholeState, nested bool
	rowID              int64 // 0 unless it comes from a listed checkpoint
}

func (f *File) begin(line int) *Workflow {
	w := &Workflow{Line: line, file: f, hash: sha256.New()}
	f.Workflows = append(f.Workflows, w)
	return w
}

func (w *Workflow) describe(text string) error {
	fields, err := w.file.limits.Parse("workflow", text)
	if err != nil {
		return err
	}
	format := fields.Integer("format")
	if format > Format {
		return fmt.Errorf("the export has format %d, which needs a newer chatfold", format)
	} else if format == Format {
		w.state = awaitingEnd
	}
	if _, err := fields.Description(); err != nil {
		return fmt.Errorf("workflow.%w", err)
	}
	w.Description = fields.Members()
	return nil
}

func (w *Workflow) end(text string) error {
	fields, _ := w.file.limits.Parse("end", text) // Err has its fault too
	count := fields.Integer("lines")
	switch {
	case fields.Err() != nil:
		return fmt.Errorf("end.%w", fields.Err())
	case w.state != awaitingEnd:
		return errors.New("an export ends here whose first line is missing, or names no format")
	case count != int64(w.lines):
		return fmt.Errorf("the export that ends here has %d lines, but was written with %d", w.lines, count)
	}
	w.state = ended
	return nil
}

// add takes a line's write and then its records. A line that has nothing else must be a write.
func (w *Workflow) add(line int, fields ingest.Fields) error {
	all := fields.Members()
	write := slices.Clone(all).Without(ingest.RecordNames...).Without("workflow", "end")
	if len(write) > 0 || len(all) == 0 {
		if err := w.addWrite(line, fields, write); err != nil {
			return err
		}
	}
	records := slices.DeleteFunc(all, func(field rawjson.Member) bool { return !slices.Contains(ingest.RecordNames, field.Name) })
	if len(records) == 0 {
		return nil
	} else if _, err := fields.Records(); err != nil {
		return err
	}
	return w.keep(request{route: recordsRoute, line: line}, records.String())
}

func (w *Workflow) addWrite(line int, fields ingest.Fields, members rawjson.Object) error {
	r := request{
		route: checkpointRoute, line: line, wholeState: !fields.Has("channel_blobs"),
		nested:   rawjson.Unquote(members.Get("checkpoint_ns")) != "",
		threadTS: strings.Clone(rawjson.Unquote(members.Get("thread_ts"))), // or it would keep the whole text alive
		parentTS: strings.Clone(rawjson.Unquote(members.Get("parent_ts"))),
	}
	pending := members.Get("checkpoint_writes")
	if fields.Has("checkpoint_writes") && !fields.Has("checkpoint") && !fields.Has("compressed_checkpoint") {
		return w.addPendingWrites(r, pending)
	}
	checked, err := w.file.validator.Checkpoint(context.Background(), 0, fields)
	checked.Release()
	if err != nil {
		return err
	}
	if fields.Has("checkpoint_writes") {
		r.rowID = fields.Integer("id")
		checkpoint := rawjson.Members(members.Get("checkpoint"))
		w.lacksChat = w.lacksChat || checkpoint.Has("chatfold") && !rawjson.Members(checkpoint.Get("channel_values")).Has(fold.ChatChannel)
	}
	// The epoch and the run are those of the workflow that it came from.
	if err := w.keep(r, members.Without("checkpoint_writes", "epoch", "run").String()); err != nil {
		return err
	}
	if pending == rawjson.Null || rawjson.IsList(pending) && rawjson.Inside(pending) == "" {
		return nil
	}
	return w.addPendingWrites(r, pending)
}

// addPendingWrites sends a list in parts, each of which one request may hold.
func (w *Workflow) addPendingWrites(r request, list string) error {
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
		fields, err := w.file.limits.Parse("it", body)
		if err == nil {
			_, err = fields.PendingWrites()
		}
		if err == nil {
			err = w.keep(r, body)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Workflow) keep(r request, body string) error {
	err := w.file.keep(&r, body)
	w.requests = append(w.requests, r)
	return err
}

func (w *Workflow) warnings() (warnings []string) {
	if len(w.requests) == 0 && w.Description == nil {
		warnings = append(warnings, "holds no writes")
	}
	if w.lacksChat {
		warnings = append(warnings, "lists a LangGraph saver's states, which leave its chat out; chatfold export gives both")
	}
	listed, roots := map[string]bool{"": true}, map[string]bool{}
	for _, r := range w.requests {
		listed[r.threadTS] = true
		if r.route == checkpointRoute && r.parentTS == "" && !r.nested {
			roots[r.threadTS] = true
		}
	}
	if slices.ContainsFunc(w.requests, func(r request) bool { return r.rowID != 0 && !listed[r.parentTS] }) {
		warnings = append(warnings, "lists a checkpoint without its parent; is a page of the list missing?")
	}
	if len(roots) > 1 && w.Description == nil {
		warnings = append(warnings, "has several first checkpoints and names no workflow, so they become one chat's attempts; "+
			"if it was joined from several files, import each by itself")
	}
	return warnings
}

// Digest is the same however the file's lines were ended and its text was encoded, and whatever else it holds.
func (w *Workflow) Digest() string { return fmt.Sprintf("%x", w.hash.Sum(nil)) }

// Holds reports whether the workflow has a checkpoint.
func (w *Workflow) Holds(threadTS string) bool {
	return slices.ContainsFunc(w.requests, func(r request) bool { return r.route == checkpointRoute && r.threadTS == threadTS })
}
