package agui

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/drafts"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// The tests in web/test/agui hold this package to AG-UI's own client.

var sampleEvents = []string{
	`{"type":"REASONING_MESSAGE_CHUNK","messageId":"t","delta":"Hm"}`,
	`{"type":"REASONING_ENCRYPTED_VALUE","subtype":"message","entityId":"t","encryptedValue":"x"}`,
	`{"type":"THINKING_TEXT_MESSAGE_START"}`, `{"type":"THINKING_TEXT_MESSAGE_CONTENT","delta":"So"}`, `{"type":"THINKING_TEXT_MESSAGE_END"}`,
	`{"type":"TEXT_MESSAGE_START","messageId":"m","metadata":{"a":1}}`,
	`{"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":"<think>a</think> b \ud83d"}`,
	`{"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":"\ude00"}`, `{"type":"TEXT_MESSAGE_END","messageId":"m"}`,
	`{"type":"TOOL_CALL_CHUNK","toolCallId":"c","toolCallName":"look","parentMessageId":"m","delta":"{\"q\":"}`, `{"type":"TOOL_CALL_CHUNK","delta":"1}"}`,
	`{"type":"SUBAGENT_STARTED","subagentRunId":"s","name":"helper"}`, `{"type":"TEXT_MESSAGE_CHUNK","messageId":"n","subagentRunId":"s","delta":"Hi"}`,
	`{"type":"SUBAGENT_FINISHED","subagentRunId":"s"}`,
	`{"type":"TOOL_CALL_RESULT","messageId":"r","toolCallId":"c","content":[{"type":"image","source":{"type":"data","value":"AAEC","mimeType":"image/png"}}]}`,
	`{"type":"STATE_SNAPSHOT","snapshot":{"a":[null,{}]}}`,
	`{"type":"STATE_DELTA","delta":[{"op":"test","path":"/a/0","value":null},{"op":"copy","from":"/a","path":"/b"},{"op":"move","from":"/a/1","path":"/b/-"}]}`,
	`{"type":"ACTIVITY_SNAPSHOT","messageId":"a","activityType":"plan","content":{}}`,
	`{"type":"ACTIVITY_DELTA","messageId":"a","activityType":"plan","patch":[{"op":"add","path":"/x","value":1}]}`,
	`{"type":"MESSAGES_SNAPSHOT","messages":[{"id":"r","role":"tool","toolCallId":"d","content":""},{"id":"k","role":"assistant","toolCalls":[{"id":"d","type":"function","function":{"name":"f","arguments":""}}]}]}`,
	`{"type":"RUN_FINISHED","outcome":{"type":"interrupt","interrupts":[{"id":"i","reason":"tool_call","toolCallId":"d"},{"id":"j","responseSchema":{"type":"object"}}]}}`,
}

func begun(lines ...string) (format.Conversation, []gjson.Result) {
	_, c := Format{}.Begin(format.Conversation{Messages: []string{Format{}.UserMessage("u", "Hello", nil)}}, format.Turn{Run: "run"})
	events := []gjson.Result{gjson.Parse(`{"type":"RUN_STARTED"}`)}
	for _, line := range lines {
		if clean, err := rawjson.Clean(line, 100); err == nil {
			events = append(events, gjson.Parse(clean))
		}
	}
	return c, events
}

func FuzzEvents(f *testing.F) {
	for i := range sampleEvents {
		f.Add(strings.Join(sampleEvents[:i+1], "\n"), uint8(i/2))
		f.Add(sampleEvents[i], uint8(1))
	}
	f.Fuzz(func(t *testing.T, lines string, cutAt uint8) {
		agui := Format{}
		c, events := begun(strings.Split(lines, "\n")...)
		cut := int(cutAt) % len(events)
		whole, outcome := agui.Apply(c, events, true)
		if half, soFar := agui.Apply(c, events[:cut], false); soFar.Verdict == format.GoesOn {
			if rest, _ := agui.Apply(half, events[cut:], true); rawjson.Canonical(rawjson.List(rest.Messages)) != rawjson.Canonical(rawjson.List(whole.Messages)) {
				t.Errorf("in two batches %q, and in one %q", rest.Messages, whole.Messages)
			}
		}
		first := agui.Draft(c.Memo, events[:cut], true)
		changes := append(first.Changes, agui.Draft(first.Memo, events[cut:], true).Changes...)
		if err := drafts.Check(format.Encode(append([]format.Change{}, changes...))); err != nil {
			t.Error(err)
		} else if got, want := format.Drafts(changes), format.Drafts(agui.Draft(c.Memo, events, true).Changes); !reflect.DeepEqual(got, want) {
			t.Errorf("drafts in two batches %+v, and in one %+v", got, want)
		}
		for _, interrupt := range outcome.Interrupts {
			for _, answer := range []string{`"{}"`, `{"decisions":[{"type":"reject"}]}`, `{"decisions":[{"type":"respond","message":""}]}`} {
				whole, _ = agui.Answer(whole, interrupt, gjson.Parse(answer))
			}
		}
		resumed, _ := agui.Begin(whole, format.Turn{Reason: format.Answered})
		closed := agui.Close(whole, format.Cancelled)
		texts := slices.Concat(closed.Messages, []string{string(resumed), string(closed.State), string(whole.Memo)})
		for _, message := range agui.Entries(closed, cut%(len(closed.Messages)+1), true) {
			texts = append(texts, strings.TrimPrefix(format.Encode(message.Entry), rawjson.Null))
		}
		for _, text := range texts {
			if !json.Valid([]byte(text)) {
				t.Errorf("%q is no JSON", text)
			}
		}
	})
}

func TestAStreamThatWouldCostTooMuchFails(t *testing.T) {
	doubling := []string{`{"type":"STATE_SNAPSHOT","snapshot":{"a":["` + strings.Repeat("x", 1<<20) + `"]}}`}
	var opening []string
	for i := range maxOpen + 1 {
		doubling = append(doubling, `{"type":"STATE_DELTA","delta":[{"op":"copy","from":"/a","path":"/a/-"}]}`)
		opening = append(opening, fmt.Sprintf(`{"type":"TEXT_MESSAGE_START","messageId":"%d"}`, i))
	}
	for named, lines := range map[string][]string{"a patch gives": doubling, "open at once": opening} {
		c, events := begun(lines...)
		if _, outcome := (Format{}).Apply(c, events, true); !strings.Contains(outcome.Error, named) {
			t.Errorf("the outcome is %+v, want %q", outcome, named)
		}
	}
}

func TestAnyPatchGivesJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(choices string) string {
		return strings.Split(choices, " ")[random.IntN(strings.Count(choices, " ")+1)]
	}
	const values, paths = `null 1 [] {} [null] {"a":null} {"a":{"a":[null,{}]}} "s" [[null],1]`, " / /a /0 /- /a/a /a/0 /0/0 /a/a/0 /-1 x"
	for range 10_000 {
		var steps []string
		for range 1 + random.IntN(3) {
			steps = append(steps, fmt.Sprintf(`{"op":%q,"path":%q,"from":%q,"value":%s}`, pick("add remove replace move copy test"), pick(paths), pick(paths), pick(values)))
		}
		if result, _, _ := new(conversation).patched(pick(values), rawjson.List(steps)); !json.Valid([]byte(result)) {
			t.Fatalf("%s gives %s", steps, result)
		}
	}
	for tested, want := range map[string]string{"[null]": "[[null],2]", "[1]": "[[null]]"} {
		if got, _, _ := new(conversation).patched("[[null]]", `[{"op":"test","path":"/0","value":`+tested+`},{"op":"add","path":"/-","value":2}]`); got != want {
			t.Errorf("after a test for %s, got %s, want %s", tested, got, want)
		}
	}
}

func TestReasoningFromBeforeVersion1IsKept(t *testing.T) {
	c, events := begun(sampleEvents[2:5]...)
	c, _ = Format{}.Apply(c, events, false)
	if got, want := c.Messages[1], `{"id":"run-reasoning-1","role":"reasoning","content":"So"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
