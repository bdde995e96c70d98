// Package summary says what a list shows of a chat, so that a list need not fold it. It does no I/O.
//
// Most writes only add a child to the latest checkpoint, and change the summary in a way that can be read off
// the write itself: that is an Advance. After any other write the summary is made anew from the folded chat.
package summary

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/visibility"
)

const (
	// NotKept stands for a JSON value that the summary does not hold. It is not JSON.
	NotKept = "?"
	// maxValueBytes bounds each JSON value of a summary.
	maxValueBytes = 64 << 10
	// rulesVersion rises when a stored summary would come out differently, which has them all made anew.
	rulesVersion = 2
)

// Summary is what a list shows of a workflow's latest checkpoint.
type Summary struct {
	LastMessage string // JSON, through the view; or NotKept
	Preview     string // the start of the last message's words
	FirstWords  string // the start of the first user message that has any
	// Status is the JSON value of that channel; or NotKept. It is empty if the checkpoint's channel_keys leave the
	// channel out: it then shows as null, but a later checkpoint may bring an earlier value back.
	Status     string
	StatusRule visibility.Rule
}

// Empty is the summary of a workflow without checkpoints.
var Empty = Summary{LastMessage: rawjson.Null, Status: rawjson.Null}

// Kept returns a JSON value as a summary holds it.
func Kept(value string) string {
	if len(value) > maxValueBytes {
		return NotKept
	}
	return value
}

// Rules tells summaries apart that were made through another view, or by another version of this package.
func Rules(view *fold.View) int64 {
	var fields, hidden []string
	if view != nil {
		fields, hidden = view.Lists()
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %q %q", rulesVersion, fold.Version, fields, hidden))
	return int64(binary.BigEndian.Uint64(sum[:]))
}
