package ingest

import (
	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/text/redact"
)

// Redaction reads the body of a redaction.
func (f Fields) Redaction(view *fold.View) (*redact.Redactor, error) {
	f.require("text")
	_, hidden := view.Lists()
	redactor, err := redact.New(f.text("text"), hidden...)
	if err != nil {
		f.invalid("text", "%v", err)
	}
	return redactor, f.Err()
}
