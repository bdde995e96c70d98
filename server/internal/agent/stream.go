package agent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"strings"
	"time"

	"github.com/tmaxmax/go-sse"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// What one run's stream may come to.
const (
	maxStreamBytes = 32 << 20
	maxDuration    = 2 * time.Hour
)

// failure is why a run fails, in words for its readers.
type failure string

func (f failure) Error() string { return string(f) }

const (
	errCut       failure = "The agent's stream was cut off."
	errTooLarge  failure = "The agent's stream is longer than the limit of 32 MiB."
	errTooLong   failure = "The agent's stream went on for longer than the limit of 2 hours."
	errNoMemory  failure = "The server has no memory left for the agent's stream."
	errNotEvents failure = "The agent's reply has no server-sent events"
)

// watchedBody holds a stream to its limits.
type watchedBody struct {
	*run
	silence *time.Timer
	size    int
}

func (b *watchedBody) Read(into []byte) (n int, err error) {
	n, err = b.response.Body.Read(into)
	b.silence.Reset(b.AgentSilence)
	const copiesOnTheWay = 3 // as read, as events, and in a request
	switch b.size += n; {
	case b.size > maxStreamBytes:
		err = errTooLarge
	case b.share.Take(copiesOnTheWay*n) != nil:
		err = errNoMemory
	case err != nil && !errors.Is(err, io.EOF):
		err = errCut
	default:
		return n, err
	}
	b.abort(err) // the parser would go on with the part of an event that it has
	return n, err
}

// wholeLines reads on to a line's end, since the parser goes through all of an unfinished event after each read.
type wholeLines struct{ io.Reader }

func (w wholeLines) Read(into []byte) (total int, err error) {
	for hasEnd := false; !hasEnd && err == nil && total < len(into); {
		var n int
		n, err = w.Reader.Read(into[total:])
		hasEnd, total = bytes.ContainsAny(into[total:total+n], "\r\n"), total+n
	}
	return total, err
}

// read gives each event of the agent's to receive, as valid JSON. It aborts the run unless the stream ends well.
func (r *run) read(receive func(event string)) {
	silent := failure(fmt.Sprintf("The agent was silent for longer than the limit of %v.", r.AgentSilence))
	body := &watchedBody{run: r, silence: time.AfterFunc(r.AgentSilence, func() { r.abort(silent) })}
	defer body.silence.Stop()
	defer time.AfterFunc(maxDuration, func() { r.abort(errTooLong) }).Stop()
	hasEvents := false
	// The protocols' own clients take a last event that lacks its blank line.
	for event, err := range sse.Read(io.MultiReader(wholeLines{body}, strings.NewReader("\n\n")), &sse.ReadConfig{MaxEventSize: 2 * maxStreamBytes}) {
		if err != nil {
			r.abort(errCut)
			return
		} else if event.Data == "" {
			continue
		} else if event.Data == "[DONE]" {
			event.Data = `{"type":"[DONE]"}`
		}
		clean, err := rawjson.Clean(strings.ToValidUTF8(event.Data, "\uFFFD"), r.MaxDepth)
		if err != nil {
			r.abort(failure("An event of the agent's " + err.Error() + "."))
			return
		}
		hasEvents = true
		receive(clean)
	}
	if !hasEvents {
		kind, _, _ := mime.ParseMediaType(r.response.Header.Get("Content-Type"))
		r.abort(errNotEvents + failure(". Its type is "+cmp.Or(kind, "not given")+"."))
	}
}
