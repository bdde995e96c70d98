package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/chatfold/chatfold/server/internal/ingest"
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

func newProgress(p *process, activity string, total int64) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, progressbar.OptionSetWriter(p.stderr),
		progressbar.OptionSetVisibility(isTerminal(p.stderr)), progressbar.OptionSetDescription(activity),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
