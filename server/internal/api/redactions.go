package api

import (
	"net/http"

	"github.com/chatfold/chatfold/internal/rawjson"
)

func (a *API) redact(c *call) error {
	body, err := a.fields(c)
	if err != nil {
		return err
	}
	redactor, err := body.Redaction(a.View)
	if err != nil {
		return err
	}
	replaced, err := a.Redactions.Redact(c.Context(), c.workflow, redactor)
	if err != nil {
		return err
	}
	reply := rawjson.Object{}.With("replaced", number(int64(replaced)))
	if redactor.InKeys() {
		reply = reply.With("left_in_keys", "true")
	}
	return c.send(http.StatusOK, reply)
}
