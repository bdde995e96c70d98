package lists

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/status"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/summary"
	"github.com/chatfold/chatfold/server/internal/visibility"
)

const (
	// PageRows is how many rows a page has unless its reader asks for another number.
	PageRows = 20
	// rowBytes is what a page of brief rows may weigh for each row that was asked for. Only long keys and titles
	// reach it, and the page then has fewer rows.
	rowBytes = 490
)

// Timestamp writes a time as the API does.
func Timestamp(t time.Time) string { return t.UTC().Format(`"2006-01-02T15:04:05.000Z"`) }

// Title returns the given title as JSON, or else the one made from the first user message, or else null.
func Title(row store.Row) string {
	return rawjson.QuoteOrNull(cmp.Or(row.Title, row.Summary.FirstWords))
}

// EventStatus returns the status that a workflow's last status_event led to, or the empty text if it has had none or
// the viewer may not know. It is no channel of a saver's, so the server's --reader-channel decides.
func EventStatus(row store.Row, viewer visibility.Viewer) string {
	if !viewer.Gets(fold.StatusChannel, visibility.UpToServer) {
		return ""
	}
	return status.After(row.StatusEvent)
}

// Brief writes a row as a sidebar needs it. Its size does not depend on the chat.
func Brief(row store.Row, viewer visibility.Viewer) string {
	const longestStatus = 64
	channel := row.Summary.StatusFor(viewer)
	if !rawjson.IsString(channel) || len(channel) > longestStatus {
		channel = rawjson.Null
	}
	fields := WithShared(titleFields(row), row).With("preview", rawjson.QuoteOrNull(row.Summary.Preview)).With("run", rawjson.QuoteOrNull(row.Run)).With("status", channel).
		With("pinned", strconv.FormatBool(row.Pinned)).With("archived", strconv.FormatBool(row.Archived)).
		With("created_at", Timestamp(row.CreatedAt)).With("updated_at", Timestamp(row.UpdatedAt))
	return WithMatch(fields, row).String()
}

// WithShared marks the fields of a workflow that has a share.
func WithShared(fields rawjson.Object, row store.Row) rawjson.Object {
	if row.Shared {
		return fields.With("shared", "true")
	}
	return fields
}

// titleFields is what a workflow can be called by, and its epoch once it has been redacted.
func titleFields(row store.Row) rawjson.Object {
	fields := rawjson.Object{}.With("id", strconv.FormatInt(row.ID, 10)).With("key", rawjson.QuoteOrNull(row.Key)).With("title", Title(row))
	if Title(row) == rawjson.Null && row.Goal != rawjson.Null {
		fields = fields.With("goal", rawjson.Quote(summary.Excerpt(rawjson.Unquote(row.Goal))))
	}
	if row.Head.Epoch > 0 {
		fields = fields.With("epoch", strconv.FormatInt(row.Head.Epoch, 10))
	}
	return fields
}

// Fit returns how many of the brief rows make a page of a size: at least one, if there is any.
func Fit(rows []string, size int) int {
	bytesLeft := size * rowBytes
	for i, row := range rows {
		row, _, _ = strings.Cut(row, `,"match":`) // which would cost every page of a search some rows
		bytesLeft -= len(row) + len(",")
		if i == size || bytesLeft < 0 && i > 0 {
			return i
		}
	}
	return len(rows)
}
