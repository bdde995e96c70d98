package api

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/chats"
	"github.com/chatfold/chatfold/server/internal/refusal"
)

var errNoCheckpoint = refusal.NotFound("checkpoint_not_found", "thread_ts names no checkpoint of this workflow")

// scope is which checkpoints the caller may know of.
func (c *call) scope() fold.Scope {
	if c.grant.Service {
		return fold.NestedToo
	}
	return fold.TopLevel
}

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
	if c.chatShare != nil {
		if chain = chat.SharedChain(*c.chatShare); threadTS != "" && threadTS != c.chatShare.ThreadTS {
			return errNoCheckpoint
		}
	} else if threadTS != "" {
		chain = chat.Chain(threadTS, c.scope())
	}
	if chain == nil {
		return errNoCheckpoint
	}
	// The tag comes from metadata alone, so a 304 folds nothing.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %x %t %d", chain.Cursor.Digest, chain.AlternativesDigest(), chain.Incomplete, last))
	tag := fmt.Sprintf(`"%x"`, sum[:16])
	if c.beginUnlessKnown(tag) {
		return nil
	}
	folded, err := chat.History(c.Context(), chain)
	if err != nil {
		return err
	}
	c.put("{")
	err = c.putMessages(folded.Newest(c.Context(), last), chain.Alternatives)
	c.put(`,"total":`, strconv.Itoa(folded.Total()), `,"incomplete":`, strconv.FormatBool(chain.Incomplete), "}")
	return err
}

// beginUnlessKnown begins a reply with an ETag. If the caller has that already, the reply is a 304, and complete.
func (c *call) beginUnlessKnown(tag string) (known bool) {
	held := c.Header.Get("If-None-Match")
	known = held == "*" || strings.Contains(held, tag)
	if known {
		c.begin(http.StatusNotModified)
	} else {
		c.begin(http.StatusOK)
	}
	c.response.Header().Set("ETag", tag)
	return known
}

// putMessages writes the key "messages".
func (r *reply) putMessages(messages iter.Seq2[history.Message, error], alternatives map[string]int) error {
	r.put(`"messages":[`)
	written := 0
	for message, err := range messages {
		if err != nil || r.failed {
			return err
		}
		r.comma(written)
		r.put(message.Parts(alternatives[message.Stamp.ThreadTS]))
		written++
	}
	r.put("]")
	return nil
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
	c.begin(http.StatusOK)
	c.put("[")
	written := 0
	err = chat.Branches(c.Context(), threadTS, c.scope(), func(branch chats.Branch) error {
		c.comma(written)
		c.put(`{"fork_thread_ts":`, rawjson.Quote(branch.ForkThreadTS), ",")
		err := c.putMessages(branch.Messages(c.Context()), branch.Alternatives())
		c.put("}")
		written++
		return err
	})
	c.put("]")
	if errors.Is(err, fold.ErrOffChain) {
		return refusal.Invalid("thread_ts %v", err)
	}
	return err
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
	c.begin(http.StatusOK)
	c.put("{")
	written := 0
	err = chat.Trace(c.Context(), channels, func(channel string, changes []string) error {
		c.comma(written)
		c.put(rawjson.Quote(channel), ":")
		c.putList(changes)
		written++
		return nil
	})
	c.put("}")
	return err
}
