package cli

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
)

// workflowFile is a checked file of JSON Lines, each a write or a batch of pending writes.
type workflowFile struct {
	name    string
	file    *os.File
	limits  ingest.Limits
	routes  []string // one for each line that is not blank
	digest  string   // the same however the file was saved
	scratch bool
}

// openWorkflowFile reads a file, or standard input for "-", and checks all of it.
func openWorkflowFile(p *process, path string, limits ingest.Limits) (*workflowFile, error) {
	f := &workflowFile{name: path, limits: limits}
	err := f.open(p)
	if err == nil {
		err = f.check(p)
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// open copies anything but a plain file to a scratch file, since it is read twice.
func (f *workflowFile) open(p *process) (err error) {
	source := p.stdin
	if f.name == "-" {
		f.name = "standard input"
	} else {
		if f.file, err = os.Open(f.name); err != nil {
			return err
		}
		if info, err := f.file.Stat(); err != nil || info.Mode().IsRegular() {
			return err
		}
		defer f.file.Close()
		source = f.file
	}
	if f.file, err = os.CreateTemp("", "chatfold-import-"); err != nil {
		return err
	}
	f.scratch = os.Remove(f.file.Name()) != nil // where an open file can go, no kill leaves it behind
	copied := make(chan error, 1)
	go func() { _, err := io.Copy(f.file, source); copied <- err }()
	select {
	case err = <-copied:
		return err
	case <-p.Done():
		return p.Err()
	}
}

func (f *workflowFile) close() {
	if _ = f.file.Close(); f.scratch {
		_ = os.Remove(f.file.Name())
	}
}

func (f *workflowFile) check(p *process) error {
	validator, hash := ingest.NewValidator(f.limits), sha256.New()
	err := f.eachLine(p, "checking", func(line string) error {
		_, _ = io.WriteString(hash, line)
		fields, err := f.limits.Parse("it", line)
		if err != nil {
			return fmt.Errorf("%w (a workflow file has one whole JSON object on each line, and nothing else)", err)
		}
		if fields.Has("checkpoint_writes") && !fields.Has("checkpoint") && !fields.Has("compressed_checkpoint") {
			f.routes = append(f.routes, "/checkpoint_writes_batch")
			_, err = fields.PendingWrites()
		} else {
			f.routes = append(f.routes, "/checkpoints")
			_, err = validator.Checkpoint(0, fields)
		}
		return err
	})
	f.digest = fmt.Sprintf("%x", hash.Sum(nil))
	return err
}

// eachLine passes on the lines that are not blank, and puts the line's number before an error.
func (f *workflowFile) eachLine(p *process, activity string, each func(line string) error) error {
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	progress := progressbar.NewOptions64(info.Size(), progressbar.OptionSetWriter(p.stderr),
		progressbar.OptionSetVisibility(isTerminal(p.stderr)), progressbar.OptionSetDescription(activity),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	defer func() { _ = progress.Clear() }()
	content := io.TeeReader(io.NewSectionReader(f.file, 0, info.Size()), progress)
	lines := bufio.NewScanner(transform.NewReader(content, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, f.limits.Body+len("\r\n"))
	number := 1
	for ; lines.Scan() && p.Err() == nil; number++ {
		// Files that were joined keep each one's byte order mark.
		if line := rawjson.Trim(strings.TrimPrefix(lines.Text(), "\ufeff")); line != "" {
			if err := each(line); err != nil {
				return fmt.Errorf("%s, line %d: %w", f.name, number, err)
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s, line %d: larger than the limit of %d bytes (--max-body)", f.name, number, f.limits.Body)
	}
	return errors.Join(lines.Err(), p.Err())
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
