package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/remote"
	"github.com/chatfold/chatfold/server/internal/workflowfile"
)

// importer stores the workflows of one file. It fills each new one under a key of its own and without an owner, where
// no application or owner finds half a chat. They get their real ones when the whole file is stored, and are deleted
// if it is not. A process that is killed leaves them, and the same import then goes on with them.
type importer struct {
	client *remote.Client
	file   *workflowFile
	goal   string
}

// destination is a workflow that a file is stored in.
type destination struct {
	key   string
	parts []*workflowfile.Workflow // more than one if the file has several exports of it
	id    int64                    // 0 until it is made

	isNew   bool
	isOther bool // it was not made from the file's workflow, and --key has chosen it
	visible bool // others can see what the import has done to it
}

func (d *destination) newest() *workflowfile.Workflow { return d.parts[len(d.parts)-1] }

func (d *destination) unfinishedKey() string {
	return fmt.Sprintf("importing:%x", sha256.Sum256([]byte(d.newest().Digest()+d.key)))
}

// store returns the id of each of the file's workflows. Storing it again is harmless. A key or goal that is given
// replaces the file's. An error says what was left behind.
func (f *workflowFile) store(p *process, client *remote.Client, key, goal string) (ids []int64, err error) {
	im := importer{client, f, goal}
	all, err := im.destinations(p, key)
	if err == nil {
		err = im.fill(p, all)
	}
	if err != nil {
		if p.Err() != nil {
			err = errors.New("interrupted")
		}
		return nil, fmt.Errorf("%w; %s", err, im.undo(p, all))
	}
	for _, d := range all {
		ids = append(ids, d.id)
	}
	return ids, nil
}

// destinations finds the workflows that exist already. It tells by the time of creation whether one that has the file's
// key is the one that the file describes.
func (im importer) destinations(ctx context.Context, givenKey string) (all []*destination, err error) {
	byKey := map[string]*destination{}
	for _, part := range im.file.Workflows {
		filesKey := rawjson.Unquote(part.Description.Get("key"))
		key := cmp.Or(givenKey, filesKey, "import:"+part.Digest())
		if d := byKey[key]; d != nil {
			if first := d.parts[0]; first.Description.Get("created_at") != part.Description.Get("created_at") {
				return nil, fmt.Errorf("%s, lines %d and %d: two chats have the same key; import one by itself, with --key", im.file.name, first.Line, part.Line)
			}
			d.parts = append(d.parts, part)
			continue
		}
		found, err := im.find(ctx, key)
		if err != nil {
			return nil, err
		}
		created, undated := time.Parse(time.RFC3339, rawjson.Unquote(part.Description.Get("created_at")))
		d := &destination{key: key, parts: []*workflowfile.Workflow{part}, id: found.ID, isNew: found.ID == 0}
		d.isOther = !d.isNew && undated == nil && created.UnixMilli() != found.CreatedAt.UnixMilli()
		if d.isOther && givenKey == "" && filesKey != "" {
			return nil, fmt.Errorf("%s, line %d: workflow %d has the file's key, but is another chat; choose a key with --key", im.file.name, part.Line, d.id)
		}
		all, byKey[key] = append(all, d), d
	}
	return all, nil
}

type foundWorkflow struct {
	ID        int64
	CreatedAt time.Time `json:"created_at"`
}

// find returns the workflow that has a key, or the zero value.
func (im importer) find(ctx context.Context, key string) (foundWorkflow, error) {
	var found []foundWorkflow
	err := whenFree(func() error {
		return im.client.Call(ctx, http.MethodGet, "?brief=true&key="+url.QueryEscape(key), "", &found)
	})
	if err != nil || len(found) == 0 {
		return foundWorkflow{}, err
	}
	return found[0], nil
}

// fill does first what can be undone.
func (im importer) fill(p *process, all []*destination) error {
	progress := newProgress(p, "importing", im.file.Size())
	defer func() { _ = progress.Clear() }()
	for _, isNew := range []bool{true, false} {
		for _, d := range all {
			if d.isNew != isNew {
				continue
			}
			if err := im.send(p, d, func(bytes int) { _ = progress.Add(bytes) }); err != nil {
				return err
			}
		}
	}
	for _, d := range all {
		if err := im.finish(context.WithoutCancel(p), d); err != nil {
			return err
		}
	}
	return nil
}

func (im importer) send(ctx context.Context, d *destination, sent func(bytes int)) error {
	if d.isNew {
		body := slices.Clone(d.newest().Description).Without("key", "owner", "updated_at").With("key", rawjson.Quote(d.unfinishedKey()))
		if im.goal != "" {
			body = body.Without("goal").With("goal", rawjson.Quote(im.goal))
		}
		var made foundWorkflow
		if err := whenFree(func() error { return im.client.Call(ctx, http.MethodPost, "", body.String(), &made) }); err != nil {
			return err
		}
		d.id = made.ID
	}
	d.visible = !d.isNew
	sender := workflowfile.Sender{
		Post: func(route, body string) error {
			return im.call(ctx, http.MethodPost, fmt.Sprintf("/%d%s", d.id, route), body)
		},
		PostList: func(body string) int {
			var done struct{ Replies []struct{} }
			_ = im.client.Call(ctx, http.MethodPost, fmt.Sprintf("/%d/writes", d.id), body, &done) // each is safe to send again
			return len(done.Replies)
		},
		Sent: sent,
	}
	for _, part := range d.parts {
		if err := part.Send(sender); err != nil {
			return fmt.Errorf("%s, %w", im.file.name, err)
		}
	}
	return nil
}

// finish gives a new workflow its key and owner. It sets back the time of the last write and the status, unless the chat
// has gone on since the file was made.
func (im importer) finish(ctx context.Context, d *destination) error {
	description := d.newest().Description
	changes := rawjson.Object{}.With("updated_at", description.Get("updated_at")).With("status_event", description.Get("status_event"))
	if d.isNew {
		changes = changes.With("key", rawjson.Quote(d.key)).With("owner", description.Get("owner"))
	} else {
		var latest []struct {
			ThreadTS string `json:"thread_ts"`
		}
		err := im.client.Call(ctx, http.MethodGet, fmt.Sprintf("/%d/checkpoints?per_page=1&count=false&channels=none", d.id), "", &latest)
		if err != nil || d.isOther || len(latest) > 0 && !d.newest().Holds(latest[0].ThreadTS) {
			return err
		}
	}
	if err := im.call(ctx, http.MethodPatch, fmt.Sprintf("/%d", d.id), changes.String()); err != nil {
		return fmt.Errorf("%s, line %d: %w", im.file.name, d.newest().Line, err)
	}
	d.visible = true
	return nil
}

// undo deletes the unfinished workflows, and says what remains of the import.
func (im importer) undo(ctx context.Context, all []*destination) string {
	const patience = time.Minute
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	var remains []string
	for _, d := range all {
		switch {
		case d.visible && d.isNew:
			remains = append(remains, fmt.Sprintf("workflow %d was imported whole", d.id))
		case d.visible:
			remains = append(remains, fmt.Sprintf("workflow %d was there before, and keeps the lines that it got", d.id))
		case d.isNew:
			// By its key, since another import of this file may have finished it, and a reply may have been lost.
			found, err := im.find(ctx, d.unfinishedKey())
			if err == nil && found.ID != 0 {
				err = im.call(ctx, http.MethodDelete, fmt.Sprintf("/%d", found.ID), "")
			}
			if err != nil && d.id != 0 {
				remains = append(remains, fmt.Sprintf("workflow %d is unfinished and could not be deleted: run the same command again to complete it", d.id))
			}
		}
	}
	return cmp.Or(strings.Join(remains, "; "), "nothing was imported")
}

func (im importer) call(ctx context.Context, method, path, body string) error {
	return whenFree(func() error { return im.client.Stream(ctx, method, path, body, io.Discard) })
}

// whenFree makes a call again for a while if the server is busy.
func whenFree(call func() error) error {
	for attempt := 1; ; attempt++ {
		err := call()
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
