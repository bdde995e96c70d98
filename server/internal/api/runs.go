package api

import (
	"net/http"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/drafts"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/runs"
)

var errRunBodyTooLarge = refusal.TooLarge("body is larger than the limit of %d bytes for runs and drafts", ingest.MaxRunBody)

// runFields is fields, with the lower limit of the routes of runs.
func (a *API) runFields(c *call) (ingest.Fields, error) {
	if c.ContentLength > ingest.MaxRunBody {
		return ingest.Fields{}, errRunBodyTooLarge
	}
	// A lease must not run out because large checkpoints use up the budget for writes. This share is still empty.
	c.share = a.Budget.Share()
	body, err := a.readBody(c)
	if err != nil {
		return ingest.Fields{}, err
	} else if len(body) > ingest.MaxRunBody {
		return ingest.Fields{}, errRunBodyTooLarge
	}
	const copiesOnTheWay = 4 // as text, and in the statement that stores it
	if err := c.share.Take(copiesOnTheWay * len(body)); err != nil {
		return ingest.Fields{}, err
	}
	return a.Limits.Parse("body", string(body))
}

func (a *API) startRun(c *call) error {
	body, err := a.runFields(c)
	if err != nil {
		return err
	}
	wanted, err := body.NewRun()
	if err != nil {
		return err
	}
	run, held, err := a.Runs.Start(c.Context(), c.workflow, wanted)
	if err != nil {
		return err
	}
	if held {
		c.begin(http.StatusCreated)
	} else {
		c.begin(http.StatusOK)
	}
	c.put(runs.JSON(run))
	return nil
}

func (a *API) getRun(c *call) error {
	// The sizes are not known before the read. Most runs are tiny, so most of this goes back at once.
	const mostToJoin = 4 * drafts.MaxText
	if _, err := a.Store.Workflow(c.Context(), c.workflow); err != nil {
		return err
	}
	if err := c.share.Wait(c.Context(), mostToJoin); err != nil {
		return err
	}
	run, err := a.Store.LatestRun(c.Context(), c.workflow)
	set := new(drafts.Set)
	if err == nil && run.State.Open() {
		set, err = a.Store.Drafts(c.Context(), c.workflow, run.ID)
	}
	if err != nil {
		return err
	}
	text, changes := runs.JSON(run), set.Whole()
	c.share.Release()
	if err := c.share.Take(len(text) + len(changes)); err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.put(`{"run":`, text, `,"drafts":`, changes, "}")
	return nil
}

func (a *API) stopRun(c *call) error {
	body, err := a.runFields(c)
	if err != nil {
		return err
	}
	id, err := body.RunID()
	if err != nil {
		return err
	}
	if err := a.Store.StopRun(c.Context(), c.workflow, id); err != nil {
		return err
	}
	return c.send(http.StatusOK, rawjson.Object{})
}

func (a *API) endRun(c *call) error {
	body, err := a.runFields(c)
	if err != nil {
		return err
	}
	ending, err := body.Ending()
	if err != nil {
		return err
	}
	run, err := a.Store.EndRun(c.Context(), c.workflow, ending)
	if err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.put(runs.JSON(run))
	return nil
}

func (a *API) appendDrafts(c *call) error {
	body, err := a.runFields(c)
	if err != nil {
		return err
	}
	all, replies, err := body.Drafts(a.Turns.Changes)
	if err != nil {
		return err
	}
	outcomes, err := a.Runs.Append(c.Context(), all)
	if err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.put(`{"runs":[`)
	for i, outcome := range outcomes {
		c.comma(i)
		c.put(`{"version":`, number(outcome.Version))
		if replies[i].Memo != "" {
			c.put(`,"memo":`, rawjson.Quote(replies[i].Memo))
		}
		if replies[i].Save {
			c.put(`,"save":true`)
		}
		if outcome.Stop {
			c.put(`,"stop":true`)
		}
		if outcome.Ended {
			c.put(`,"ended":true`)
		}
		c.put("}")
	}
	c.put("]}")
	return nil
}
