package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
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

// send stores the file in a workflow, whose id it returns. Sending it again is harmless.
func (f *workflowFile) send(p *process, client *remote.Client, key, goal string) (int64, error) {
	var workflow struct{ ID int64 }
	body := rawjson.Object{}.With("key", rawjson.Quote(cmp.Or(key, "import:"+f.Digest))).With("goal", rawjson.QuoteOrNull(goal))
	if err := client.Call(p, http.MethodPost, "", body.String(), &workflow); err != nil {
		return 0, err
	}
	progress := newProgress(p, "importing", f.Size())
	defer func() { _ = progress.Clear() }()
	err := f.Send(func(route, body string) error {
		_ = progress.Add(len(body))
		return postWhenFree(p, client, fmt.Sprintf("/%d%s", workflow.ID, route), body)
	})
	if err != nil {
		err = fmt.Errorf("%s, %w", f.name, err)
	}
	return workflow.ID, err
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
