package aisdk

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/drafts"
	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// What the real client makes of these events is tested in web/test/agent.

func asked() format.Conversation {
	_, c := Format{}.Begin(format.Conversation{Messages: []string{Format{}.UserMessage("u", "Hi", nil)}}, format.Turn{Run: "r"})
	return c
}

func shownBy(c format.Conversation) string {
	var entries []*format.Entry
	for _, message := range (Format{}).Entries(c, 0, false) {
		entries = append(entries, message.Entry)
	}
	return format.Encode(entries)
}

func TestASubagentsOutputShowsWithoutWhatReadersMayNotSee(t *testing.T) {
	events := gjson.Parse(`[{"type":"tool-input-available","toolCallId":"c","toolName":"ask","input":{"providerOptions":"whole"}},
		{"type":"tool-output-available","toolCallId":"c","output":{"diskUsage":{"free":1},"totalUsage":{"inputTokens":"secret"},
			"parts":[{"type":"reasoning","text":"secret"},{"type":"text","text":"said","providerMetadata":{"p":"secret"}}]}},
		{"type":"finish","messageMetadata":{"model":"kept","totalTokens":"secret"}}]`).Array()
	c, _ := Format{}.Apply(asked(), events, true)
	for _, shown := range []string{shownBy(c), format.Encode(Format{}.Draft(asked().Memo, events, false).Changes)} {
		for _, wanted := range []string{"whole", "diskUsage", "said", "kept"} {
			if !strings.Contains(shown, wanted) || strings.Contains(shown, "secret") {
				t.Errorf("want %s and no secret in %s", wanted, shown)
			}
		}
	}
	if got := strings.Count(c.Messages[1], "secret"); got != 4 {
		t.Errorf("the agent keeps %d of 4 secrets", got)
	}
}

func TestDraftsKeepOnlyTheLastOfAValueThatIsReplaced(t *testing.T) {
	events := []gjson.Result{gjson.Parse(`{"type":"tool-input-available","toolCallId":"c","toolName":"ask","input":{}}`)}
	for range 1000 {
		events = append(events, gjson.Parse(`{"type":"tool-output-available","toolCallId":"c","output":"so far","preliminary":true}`),
			gjson.Parse(`{"type":"data-progress","id":"p","data":1}`))
	}
	var set drafts.Set
	if set.Apply(format.Encode(Format{}.Draft(asked().Memo, events, false).Changes)); len(set.Whole()) > 2000 {
		t.Errorf("the drafts have %d bytes", len(set.Whole()))
	}
}

func TestAnAnswerAtTheProvidersLimitIsTruncated(t *testing.T) {
	c, outcome := Format{}.Apply(asked(), gjson.Parse(`[{"type":"text-start","id":"t"},{"type":"text-delta","id":"t","delta":"So"},{"type":"finish","finishReason":"length"}]`).Array(), true)
	if status := gjson.Get(shownBy(c), "1.status").Str; status != "truncated" || outcome.Verdict != format.Finishes {
		t.Errorf("the entry is %s, and the run %s", status, outcome.Verdict)
	}
}

func TestAStreamMayEndInMidStepToAskForAnApproval(t *testing.T) {
	events := gjson.Parse(`[{"type":"start"},{"type":"start-step"},{"type":"tool-input-available","toolCallId":"later","toolName":"n","input":{}},
		{"type":"tool-input-available","toolCallId":"c","toolName":"n","input":{}},{"type":"tool-approval-request","toolCallId":"c","approvalId":"a"}]`).Array()
	if _, outcome := (Format{}).Apply(asked(), events, true); outcome.Verdict != format.Waits || len(outcome.Interrupts) != 1 || outcome.Interrupts[0].ID != "a" {
		t.Errorf("with the request: %+v", outcome)
	}
	if _, outcome := (Format{}).Apply(asked(), events[:4], true); outcome.Verdict != format.Fails {
		t.Errorf("without it: %+v", outcome)
	}
}

func TestAnEndlessAnswerFailsAtALimit(t *testing.T) {
	for _, event := range []string{`{"type":"start-step","n":"#"}`, `{"type":"tool-input-start","toolCallId":"#","toolName":"n"}`} {
		var events []gjson.Result
		for i := range maxParts + 1 {
			events = append(events, gjson.Parse(strings.Replace(event, "#", strconv.Itoa(i), 1)))
		}
		if _, outcome := (Format{}).Apply(asked(), events, false); !strings.Contains(outcome.Error, "limit") {
			t.Errorf("%s gives %+v", event, outcome)
		}
	}
}

// FuzzEvents cuts a stream anywhere, as requests to different nodes do.
func FuzzEvents(f *testing.F) {
	for _, seed := range []string{
		`[{"type":"start","messageId":"m","messageMetadata":{"a":{"b":1}}},{"type":"start-step"},{"type":"text-start","id":"t"},{"type":"text-delta","id":"t","delta":"a\ud83c"},{"type":"text-delta","id":"t","delta":"\udf89"},{"type":"text-end","id":"t"},{"type":"finish-step"},{"type":"finish"}]`,
		`[{"type":"tool-input-start","toolCallId":"c","toolName":"n","dynamic":true},{"type":"tool-input-delta","toolCallId":"c","inputTextDelta":"{\"a\":"},{"type":"tool-input-available","toolCallId":"c","toolName":"n","input":{}},{"type":"tool-approval-request","toolCallId":"c","approvalId":"a"}]`,
		`[{"type":"tool-input-error","toolCallId":"c","toolName":"n","input":"x","errorText":"e"},{"type":"start-step"},{"type":"tool-output-available","toolCallId":"c","output":[1],"preliminary":true},{"type":"tool-output-denied","toolCallId":"c"}]`,
		`[{"type":"data-a","id":"d","data":1,"from":1},{"type":"data-a","id":"d"},{"type":"file","url":"data:,a","mediaType":"a/b"},{"type":"source-url","sourceId":"s","url":"u"},{"type":"reasoning-start","id":"r"},{"type":"abort"},null]`,
	} {
		f.Add(seed, uint8(3))
	}
	f.Fuzz(func(t *testing.T, list string, cut uint8) {
		list, err := rawjson.Clean(rawjson.Trim(list), 512)
		if err != nil || !rawjson.IsList(list) {
			return
		}
		var events []gjson.Result
		for _, item := range rawjson.Items(list) {
			events = append(events, gjson.Parse(item))
		}
		at := int(cut) % (len(events) + 1)
		whole, outcome := Format{}.Apply(asked(), events, true)
		if first, early := (Format{}).Apply(asked(), events[:at], false); early.Verdict == format.GoesOn {
			joined, same := Format{}.Apply(first, events[at:], true)
			if !rawjson.Same(rawjson.List(joined.Messages), rawjson.List(whole.Messages)) || !reflect.DeepEqual(same, outcome) {
				t.Errorf("cut at %d gives %s, and whole %s", at, joined.Messages, whole.Messages)
			}
		}
		drafted := Format{}.Draft(asked().Memo, events[:at], true)
		changes := append([]format.Change{}, append(drafted.Changes, Format{}.Draft(drafted.Memo, events[at:], true).Changes...)...)
		if err := drafts.Check(format.Encode(changes)); err != nil || outcome.Verdict == format.GoesOn {
			t.Errorf("the verdict is %q, and the changes have %v", outcome.Verdict, err)
		}
		for _, c := range []format.Conversation{whole, Format{}.Recover(asked(), format.Drafts(changes))} {
			c = Format{}.Close(c, format.Failure)
			last := c.Messages[len(c.Messages)-1]
			if !json.Valid([]byte(last)) || (Format{}).Check(last) != nil || !rawjson.IsList(shownBy(c)) || interruptsIn(parseMessage(last).parts) != nil {
				t.Errorf("%s is not valid, or not closed, and shows as %s", last, shownBy(c))
			}
		}
	})
}

func FuzzImportedMessages(f *testing.F) {
	f.Add(`{"id":"a","role":"assistant","metadata":{"usage":1},"parts":[{"type":"tool-t","state":"output-available","output":1},{"type":"step-start"},{"type":"x"},{"type":"source-url"}]}`)
	f.Add(`{"id":"","role":"user","parts":[{"type":"file","url":"data:;base64,QQ"},{"type":"text","text":7}]}`)
	f.Fuzz(func(t *testing.T, message string) {
		message, err := rawjson.Clean(rawjson.Trim(message), 512)
		if err != nil || (Format{}).Check(message) != nil {
			return
		}
		c := Format{}.Close(format.Conversation{Messages: []string{Format{}.Resent(message, "", new("other")), message}}, format.Cancelled)
		if input, _ := (Format{}).Begin(c, format.Turn{Reason: format.Answered}); !json.Valid([]byte(input)) || !json.Valid([]byte(shownBy(c))) {
			t.Errorf("%s gives the input %s, and shows as %s", message, input, shownBy(c))
		}
	})
}
