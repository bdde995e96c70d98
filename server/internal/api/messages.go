package api

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/refusal"
)

var errNoCheckpoint = refusal.NotFound("checkpoint_not_found", "thread_ts names no checkpoint of this workflow")

func (a *API) getMessages(c *call) error {
	q := c.query()
	threadTS, last := q.name("thread_ts"), q.integer("last", math.MaxInt, 0)
	if q.err != nil {
		return q.err
	}
	chat, err := a.Chats.Open(c.Context(), c.workflow)
	if err != nil {
		return err
	}
	chain := chat.Latest
	if threadTS != "" {
		if chain = chat.Chain(threadTS); chain == nil {
			return errNoCheckpoint
		}
	}
	// The tag comes from metadata alone, so a 304 folds nothing. Maps print sorted.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %#v %t %d", chain.Cursor.Digest, chain.Alternatives, chain.Incomplete, last))
	tag := fmt.Sprintf(`"%x"`, sum[:16])
	if known := c.Header.Get("If-None-Match"); known == "*" || strings.Contains(known, tag) {
		c.response.Header().Set("ETag", tag)
		c.begin(http.StatusNotModified)
		return nil
	}
	history, err := chat.History(c.Context(), chain)
	if err != nil {
		return err
	}
	c.response.Header().Set("ETag", tag)
	c.begin(http.StatusOK)
	c.put("{")
	c.putMessages(history, chain, last)
	c.put(`,"total":`, strconv.Itoa(history.Total()), `,"incomplete":`, strconv.FormatBool(chain.Incomplete), "}")
	return nil
}

// putMessages writes the key "messages" with the newest so many.
func (r *reply) putMessages(history *chats.History, chain *fold.Chain, last int) {
	r.put(`"messages":[`)
	written := 0
	var text []byte
	for step, message := range history.Newest(last) {
		r.comma(written)
		text, written = message.Append(text[:0], chain.Alternatives[step.ThreadTS]), written+1
		if _, err := r.body.Write(text); err != nil {
			return
		}
	}
	r.put("]")
}

func (a *API) getBranches(c *call) error {
	q := c.query()
	threadTS := q.requiredName("thread_ts")
	if q.err != nil {
		return q.err
	}
	chat, err := a.Chats.Open(c.Context(), c.workflow)
	if err != nil {
		return err
	}
	branches, err := chat.Branches(c.Context(), threadTS)
	if errors.Is(err, fold.ErrOffChain) {
		return refusal.Invalid("thread_ts %v", err)
	} else if err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.put("[")
	for i, branch := range branches {
		c.comma(i)
		c.put(`{"fork_thread_ts":`, rawjson.Quote(branch.ForkThreadTS), `,"messages":`)
		c.putList(branch.Messages)
		c.put("}")
	}
	c.put("]")
	return nil
}

func (r *reply) putList(items []string) {
	r.put("[")
	for i, item := range items {
		r.comma(i)
		r.put(item)
	}
	r.put("]")
}

func (a *API) getTrace(c *call) error {
	q := c.query()
	channels := q.channels()
	if q.err != nil {
		return q.err
	}
	chat, err := a.Chats.Open(c.Context(), c.workflow)
	if err != nil {
		return err
	}
	traces, err := chat.Trace(c.Context(), channels)
	if err != nil {
		return err
	}
	c.begin(http.StatusOK)
	c.put("{")
	for i, channel := range traces {
		c.comma(i)
		c.put(rawjson.Quote(channel.Name), ":")
		c.putList(channel.Trace.Changes())
	}
	c.put("}")
	return nil
}
