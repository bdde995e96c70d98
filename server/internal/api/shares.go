package api

import (
	"crypto/rand"
	"net/http"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
)

func (a *API) createShare(c *call) error {
	if _, err := a.fields(c); err != nil {
		return err
	}
	made, err := a.Chats.Share(c.Context(), c.workflow, rand.Text())
	if err != nil {
		return err
	}
	return c.send(http.StatusCreated, rawjson.Object{}.With("id", rawjson.Quote(made.ID)).With("token", rawjson.Quote(made.Token)))
}

// revokeShares revokes the share that the path names, or else all.
func (a *API) revokeShares(c *call) error {
	id := c.PathValue("share")
	if err := ingest.CheckName("share", id, ingest.MaxName); err != nil {
		return err
	}
	if err := a.Store.RevokeShares(c.Context(), c.workflow, id, ""); err != nil {
		return err
	}
	c.begin(http.StatusNoContent)
	return nil
}

// authorizeShare lets nobody tell a revoked share from a workflow that does not exist.
func (a *API) authorizeShare(c *call, who access, token auth.ShareToken) error {
	if who != sharesToo {
		return refusal.New(http.StatusForbidden, "a share's token reads only its workflow's row, messages and attachments")
	} else if token.Workflow != c.workflow {
		return store.ErrNotFound
	}
	share, err := a.Store.Share(c.Context(), token.Workflow, token.ID, token.Secret)
	c.chatShare = &share
	return err
}

func (a *API) getSharedWorkflow(c *call) error {
	row, err := a.Lists.SharedRow(c.Context(), c.workflow, *c.chatShare)
	if err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.putObject(c.workflowFields(row).With("run", rawjson.Null).With("status", rawjson.Null).With("last_message", row.Summary.LastMessage))
	return nil
}
