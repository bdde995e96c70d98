package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/remote"
	"github.com/chatfold/chatfold/server/internal/workflowfile"
)

// workflowFile is a checked file, with the name that messages call it by.
type workflowFile struct {
	*workflowfile.File
	name string
}

// openWorkflowFile reads a file, or standard input for "-", checks all of it and prints its warnings.
func openWorkflowFile(p *process, path string, limits ingest.Limits) (*workflowFile, error) {
	name, source := "standard input", p.stdin
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer opened.Close()
		name, source = path, opened
	}
	const unknownSize = -1
	progress := newProgress(p, "checking", unknownSize)
	interruptible := untilDone(p, io.TeeReader(source, progress))
	defer interruptible.Close()
	file, err := workflowfile.Read(p, interruptible, limits)
	_ = progress.Finish()
	if err != nil {
		return nil, fmt.Errorf("%s, %w", name, err)
	}
	for _, warning := range file.Warnings {
		_, _ = fmt.Fprintf(p.stderr, "chatfold: %s %s\n", printable(name), warning)
	}
	return &workflowFile{File: file, name: name}, nil
}

// untilDone returns a reader that fails when ctx ends, even while its source is silent.
func untilDone(ctx context.Context, source io.Reader) io.ReadCloser {
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(writer, source)
		writer.CloseWithError(err)
	}()
	return reader
}

// send stores the file in a workflow, whose id it returns. Sending it again is harmless. A key or goal that is
// given replaces the file's.
func (f *workflowFile) send(p *process, client *remote.Client, key, goal string) (int64, error) {
	id, isFiles, err := f.create(p, client, key, goal)
	if err != nil {
		return 0, err
	}
	progress := newProgress(p, "importing", f.Size())
	defer func() { _ = progress.Clear() }()
	err = f.Send(func(route, body string) error {
		_ = progress.Add(len(body))
		return postWhenFree(p, client, fmt.Sprintf("/%d%s", id, route), body)
	})
	if err != nil {
		return id, fmt.Errorf("%s, %w", f.name, err)
	} else if isFiles {
		err = f.restoreActivity(p, client, id)
	}
	return id, err
}

// create makes or finds the workflow. It tells by the time of creation whether that is the one that the file describes.
func (f *workflowFile) create(p *process, client *remote.Client, key, goal string) (id int64, isFiles bool, err error) {
	filesKey := rawjson.Unquote(f.Description.Get("key"))
	body := slices.Clone(f.Description).Without("key", "updated_at").With("key", rawjson.Quote(cmp.Or(key, filesKey, "import:"+f.Digest)))
	if goal != "" {
		body = body.Without("goal").With("goal", rawjson.Quote(goal))
	}
	var workflow struct {
		ID        int64
		CreatedAt time.Time `json:"created_at"`
	}
	if err := client.Call(p, http.MethodPost, "", body.String(), &workflow); err != nil {
		return 0, false, err
	}
	created, undated := time.Parse(time.RFC3339, rawjson.Unquote(f.Description.Get("created_at")))
	isFiles = undated != nil || created.UnixMilli() == workflow.CreatedAt.UnixMilli()
	if !isFiles && key == "" && filesKey != "" {
		return 0, false, fmt.Errorf("workflow %d has the file's key, but is another chat; choose a key with --key", workflow.ID)
	}
	return workflow.ID, isFiles, nil
}

// restoreActivity sets back the time of the last write, unless the chat has gone on since the file was made.
func (f *workflowFile) restoreActivity(p *process, client *remote.Client, id int64) error {
	updated := f.Description.Get("updated_at")
	if updated == rawjson.Null {
		return nil
	}
	var latest []struct {
		ThreadTS string `json:"thread_ts"`
	}
	err := client.Call(p, http.MethodGet, fmt.Sprintf("/%d/checkpoints?per_page=1&count=false&channels=none", id), "", &latest)
	if err != nil || len(latest) > 0 && !f.Holds(latest[0].ThreadTS) {
		return err
	}
	return client.Stream(p, http.MethodPatch, fmt.Sprintf("/%d", id), `{"updated_at":`+updated+"}", io.Discard)
}

func postWhenFree(ctx context.Context, client *remote.Client, path, body string) error {
	for attempt := 1; ; attempt++ {
		err := client.Stream(ctx, http.MethodPost, path, body, io.Discard)
		if attempt == 5 || !isBusy(err) {
			return err
		}
		time.Sleep(time.Second)
	}
}

func isBusy(err error) bool {
	var refused *refusal.Error
	return errors.As(err, &refused) && (refused.Status == http.StatusServiceUnavailable || refused.Status == http.StatusTooManyRequests)
}

func newProgress(p *process, activity string, total int64) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, progressbar.OptionSetWriter(p.stderr),
		progressbar.OptionSetVisibility(isTerminal(p.stderr)), progressbar.OptionSetDescription(activity),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
