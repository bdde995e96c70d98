package aisdk

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// Types of parts.
const (
	stepStart   = "step-start"
	dynamicTool = "dynamic-tool"
	toolPrefix  = "tool-"
	dataPrefix  = "data-"
)

// neededTexts has each known type of event but data, with the fields that must be strings.
var neededTexts = map[string][]string{
	"start": nil, "finish": nil, "start-step": nil, "finish-step": nil, "message-metadata": nil, "abort": nil, "error": nil,
	"text-start": {"id"}, "text-delta": {"id", "delta"}, "text-end": {"id"},
	"reasoning-start": {"id"}, "reasoning-delta": {"id", "delta"}, "reasoning-end": {"id"},
	"file": {"url", "mediaType"}, "source-url": {"sourceId", "url"}, "source-document": {"sourceId", "mediaType", "title"},
	"tool-input-start":      {"toolCallId", "toolName"},
	"tool-input-delta":      {"toolCallId", "inputTextDelta"},
	"tool-input-available":  {"toolCallId", "toolName"},
	"tool-input-error":      {"toolCallId", "toolName", "errorText"},
	"tool-approval-request": {"toolCallId", "approvalId"},
	"tool-output-available": {"toolCallId"},
	"tool-output-error":     {"toolCallId", "errorText"},
	"tool-output-denied":    {"toolCallId"},
}

// Limits on one answer. Each event looks through the calls, and the memo grows with both.
const (
	maxParts = 50_000
	maxCalls = 2000
)

var errNotBegun = errors.New("names a part that has not begun")

// read is the AI SDK's processUIMessageStream, for one event.
func (p *progress) read(raw gjson.Result) ([]patch, format.Outcome) {
	p.Events, p.hasSettled = p.Events+1, false
	event := parseObject(raw.Raw)
	kind := event.text("type")
	needed, isKnown := neededTexts[kind]
	switch {
	case kind == "":
		return nil, failure("The agent sent a malformed event: it is no object with a type.")
	case kind == "error": // its text is what the application chose to tell its users
		return nil, failure(cmp.Or(event.text("errorText"), "The agent reported an error."))
	case kind == "abort":
		return nil, format.Outcome{Verdict: format.Stops}
	case !isKnown && !strings.HasPrefix(kind, dataPrefix):
		p.IsDone = p.IsDone || kind == "[DONE]"
		return nil, format.Outcome{}
	}
	for _, field := range needed {
		if !rawjson.IsString(event.get(field)) {
			return nil, failure(fmt.Sprintf("The agent sent a malformed event: %s needs a string as %s.", kind, field))
		}
	}
	p.HasSpoken = true
	firstEmpty, empty := p.Parts-p.EmptySteps, p.EmptySteps
	changes, err := p.patchesOf(kind, event)
	if err != nil {
		return nil, failure(fmt.Sprintf("The agent sent a malformed event: %s %v.", kind, err))
	} else if p.Parts > maxParts || len(p.Calls) > maxCalls {
		return nil, failure(fmt.Sprintf("The agent's answer is past the limit of %d parts, or of %d calls.", maxParts, maxCalls))
	} else if changes == nil {
		return nil, format.Outcome{}
	}
	if kind == "start-step" {
		return changes, format.Outcome{}
	}
	p.IsShared, p.IsWritten, p.EmptySteps = !p.IsWritten, true, 0
	p.IsUnsaved = p.IsUnsaved || changes[0].at != wholeMessage
	for at := firstEmpty + empty - 1; at >= firstEmpty; at-- {
		changes = append(changes, patch{at: at, set: texts("type", stepStart)})
	}
	slices.Reverse(changes)
	return changes, format.Outcome{}
}

// patchesOf gives one patch, or none.
func (p *progress) patchesOf(kind string, event object) ([]patch, error) {
	part := texts("type", kind)
	switch family, _, _ := strings.Cut(kind, "-"); {
	case family == "text" || family == "reasoning":
		return p.words(family, kind, event)
	case family == "tool":
		return p.tool(kind, event)
	case family == "data":
		return p.data(kind, event), nil
	case kind == "file":
		part = part.withFrom(event, "mediaType", "url", "providerMetadata")
	case kind == "source-url":
		part = part.withFrom(event, "sourceId", "url", "title", "providerMetadata")
	case kind == "source-document":
		part = part.withFrom(event, "sourceId", "mediaType", "title", "filename", "providerMetadata")
	case kind == "start-step":
		return p.startStep(), nil
	case kind == "finish-step":
		p.IsInStep = false
		clear(p.Words)
		p.settle()
		return nil, nil
	default:
		return p.whole(kind, event), nil
	}
	return []patch{{at: p.newPart(), set: part}}, nil
}

func (p *progress) startStep() []patch {
	// What came between steps is saved with the next one, unless it is a result.
	if slices.ContainsFunc(p.Calls, func(c call) bool { return c.At >= p.Step }) {
		p.settle()
	}
	if p.Step, p.IsInStep = p.newPart(), true; len(p.Words) == 0 {
		p.Draft = entryID(p.Position, p.Step)
	}
	if p.IsShared {
		return []patch{{at: p.Step, set: texts("type", stepStart)}}
	}
	p.EmptySteps++
	return nil
}

// whole reads start, finish and message-metadata.
func (p *progress) whole(kind string, event object) []patch {
	set := object{}.with("metadata", event.given("messageMetadata"))
	switch kind {
	case "start":
		p.HasStarted, p.HasFinished = true, false // streams may be merged
		if rawjson.IsString(event.get("messageId")) {
			p.ID, set = event.text("messageId"), set.with("id", event.get("messageId"))
		}
	case "finish":
		if p.HasFinished, p.Status = true, ""; event.text("finishReason") == "length" {
			p.Status = format.Truncated
		}
	}
	if len(set) == 0 {
		return nil
	}
	return []patch{{at: wholeMessage, set: set}}
}

func (p *progress) words(family, kind string, event object) ([]patch, error) {
	key := keyOf(family, event)
	at, isOpen := p.Words[key]
	change := patch{at: at, set: object(nil).withFrom(event, "providerMetadata")}
	switch {
	case strings.HasSuffix(kind, "-start"):
		change.at, change.set = p.newPart(), append(texts("type", family, "text", "", "state", "streaming"), change.set...)
		if p.Words[key] = change.at; family == "reasoning" {
			change.set = change.set.withFrom(event, "id")
		}
	case !isOpen:
		return nil, errNotBegun
	case strings.HasSuffix(kind, "-delta"):
		change.more = event.get("delta")
	default:
		change.set = change.set.with("state", `"done"`)
		delete(p.Words, key)
	}
	return []patch{change}, nil
}

func (p *progress) data(kind string, event object) []patch {
	if event.isTrue("transient") {
		return nil
	} else if event.given("id") == "" {
		return []patch{{at: p.newPart(), set: event}}
	}
	key := keyOf(kind, event)
	if at, replaces := p.Data[key]; replaces {
		return []patch{{at: at, set: object{}.with("data", event.get("data")), unset: []string{"data"}}}
	}
	p.Data[key] = p.newPart()
	return []patch{{at: p.Data[key], set: event}}
}
