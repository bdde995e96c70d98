package api

import (
	"net/http"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// maxAction leaves room for a message of the greatest length, with its attachments.
const maxAction = 16 << 20

func (a *API) act(c *call) error {
	switch {
	case !c.grant.Service && !c.grant.Acts:
		return refusal.New(http.StatusForbidden, "This token only reads. To act, it must be an owner's, made with act: true.")
	case a.Agent == nil:
		return refusal.NotFound("no_agent", "This server has no agent. Start it with --agent.")
	}
	body, err := a.readUpTo(c, min(maxAction, a.Limits.Body), "for an action")
	if err != nil {
		return err
	}
	action, err := a.Limits.Parse("body", string(body))
	if err != nil {
		return err
	}
	return a.turnRoute(c, http.StatusOK, action, func() (string, error) {
		begun, err := a.Agent.Act(c.Context(), c.grant.Owner, action.Members().String())
		c.workflow = begun.Workflow
		reply := rawjson.Object{}.With("workflow", number(begun.Workflow))
		if begun.Run != "" {
			reply = reply.With("run", rawjson.Quote(begun.Run))
		}
		if begun.Share != nil {
			reply = reply.With("share", format.Encode(begun.Share))
		}
		return reply.String(), err
	})
}
