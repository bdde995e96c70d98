package api

import (
	"errors"
	"net/http"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/runs"
	"github.com/chatfold/chatfold/server/internal/turn"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

func (c *call) reserveTurn(body ingest.Fields) error {
	const copiesOnTheWay = 4 // as a request, as messages, as entries and as a reply
	return c.share.Take(copiesOnTheWay * body.SizeWithout("channel_blobs", "checkpoint", "compressed_checkpoint", "metadata", "checkpoint_writes"))
}

// turnRoute answers with what do returns, or with what the adapter must be asked first.
func (a *API) turnRoute(c *call, status int, body ingest.Fields, do func() (reply string, err error)) error {
	if err := c.reserveTurn(body); err != nil {
		return err
	}
	reply, err := do()
	if ask := (*turn.Ask)(nil); errors.As(err, &ask) {
		status, reply = http.StatusOK, rawjson.Object{}.With("ask", format.Encode(ask)).String()
	} else if err != nil {
		return err
	}
	c.begin(status)
	c.put(reply)
	return nil
}

func (a *API) wholeTurnRoute(c *call, do func(body string) (reply string, err error)) error {
	body, err := a.fields(c)
	if err != nil {
		return err
	}
	return a.turnRoute(c, http.StatusOK, body, func() (string, error) { return do(body.Members().String()) })
}

func (a *API) beginTurn(c *call) error {
	return a.wholeTurnRoute(c, func(body string) (string, error) {
		begun, err := a.Turns.Begin(c.Context(), body)
		return format.Encode(begun), err
	})
}

func (a *API) importMessages(c *call) error {
	return a.wholeTurnRoute(c, func(body string) (string, error) {
		workflow, err := a.Turns.Import(c.Context(), body)
		return rawjson.Object{}.With("workflow", number(workflow)).String(), err
	})
}

func (a *API) saveEvents(c *call) error {
	return a.wholeTurnRoute(c, func(body string) (string, error) {
		saved, err := a.Turns.Save(c.Context(), c.workflow, body)
		return format.Encode(saved), err
	})
}

func (a *API) closeTurn(c *call) error {
	return a.wholeTurnRoute(c, func(body string) (string, error) {
		closed, err := a.Turns.Close(c.Context(), c.workflow, body)
		return format.Encode(closed), err
	})
}

func (a *API) endTurn(c *call) error {
	return a.wholeTurnRoute(c, func(body string) (string, error) {
		run, err := a.Turns.End(c.Context(), c.workflow, body)
		return runs.JSON(run), err
	})
}
