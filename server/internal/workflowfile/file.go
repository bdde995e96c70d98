// Package workflowfile reads a file of writes, or of checkpoints as the API lists them, into the requests
// that store it. A file that was joined from several exports holds several workflows.
package workflowfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
)

// Format is the one that exports have, and say in their description. From 3 on, the last line of each has an end.
// An export of format 2 only starts with a description, and one of format 1 is writes alone.
const Format = 3

// File is a workflow file that has passed every check that needs no database. It must be closed.
type File struct {
	// Workflows has at least one.
	Workflows []*Workflow
	// Warnings say what the stored workflows will lack.
	Warnings []string

	limits    ingest.Limits
	validator *ingest.Validator
	bodies    *os.File // a scratch file, since they may be more than memory holds
	size      int64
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
	if len(f.Workflows) == 0 {
		f.begin(1)
	}
	for _, w := range f.Workflows {
		w.requests = sendingOrder(w.requests)
		for _, warning := range w.warnings() {
			if !slices.Contains(f.Warnings, warning) {
				f.Warnings = append(f.Warnings, warning)
			}
		}
	}
	return f, nil
}

// Close removes the scratch file.
func (f *File) Close() {
	_ = f.bodies.Close()
	_ = os.Remove(f.bodies.Name())
}

// Size is the bytes of all bodies.
func (f *File) Size() int64 { return f.size }

func (f *File) read(ctx context.Context, source *records) error {
	for ctx.Err() == nil {
		text, line, err := source.next()
		if errors.Is(err, io.EOF) {
			return f.checkEnded()
		}
		if err == nil {
			err = f.add(line, text)
		}
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
	return ctx.Err()
}

func (f *File) add(line int, text []byte) error {
	fields, err := f.limits.Parse("it", string(text))
	if err != nil {
		return fmt.Errorf("%w (a workflow file has one whole JSON object on each line, or is an array of them)", err)
	}
	members := fields.Members()
	w, err := f.workflowOf(line, members)
	if err != nil {
		return err
	}
	w.lines++
	w.hash.Write(text)
	if err := w.add(line, fields); err != nil || !rawjson.IsObject(members.Get("end")) {
		return err
	}
	return w.end(members.Get("end"))
}

// workflowOf returns the workflow that a line belongs to. A description starts one. So does a line after an export's
// end, unless it goes on from a checkpoint of that export.
func (f *File) workflowOf(line int, members rawjson.Object) (*Workflow, error) {
	if description := members.Get("workflow"); rawjson.IsObject(description) {
		if err := f.checkEnded(); err != nil {
			return nil, fmt.Errorf("another export starts here, but at %w", err)
		}
		w := f.begin(line)
		return w, w.describe(strings.Clone(description))
	}
	if len(f.Workflows) == 0 {
		return f.begin(line), nil
	}
	last := f.Workflows[len(f.Workflows)-1]
	if last.state == ended {
		if !last.Holds(rawjson.Unquote(members.Get("parent_ts"))) && (members.Has("metadata") || !last.Holds(rawjson.Unquote(members.Get("thread_ts")))) {
			return f.begin(line), nil
		}
		last.state = unmarked
	}
	return last, nil
}

func (f *File) checkEnded() error {
	if len(f.Workflows) == 0 {
		return nil
	}
	if last := f.Workflows[len(f.Workflows)-1]; last.state == awaitingEnd {
		return fmt.Errorf("line %d: the export that starts on this line was cut off: it has %d lines, and not its last", last.Line, last.lines)
	}
	return nil
}

// keep puts a request's body in the scratch file.
func (f *File) keep(r *request, body string) error {
	r.offset, r.size = f.size, int64(len(body))
	f.size += r.size
	_, err := f.bodies.WriteString(body)
	return err
}
