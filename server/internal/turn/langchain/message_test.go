package langchain

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/turn/format"
	"github.com/chatfold/chatfold/server/internal/turn/transcript"
)

type recorded struct {
	About       string
	Reasoning   bool
	Messages    []format.JSON
	Entries     []map[string]any
	Attachments map[string]format.File
}

func recordedCases(t testing.TB) (all []recorded) {
	files, _ := filepath.Glob("../../../../testdata/transcript/*.json")
	for _, file := range files {
		var cases []recorded
		text, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(text, &cases)
		}
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		all = append(all, cases...)
	}
	if len(all) == 0 {
		t.Fatal("no cases")
	}
	return all
}

func pageOf(reasoning bool, messages ...format.JSON) transcript.Page {
	var step transcript.Step
	for _, message := range messages {
		step.Messages = append(step.Messages, transcript.Message{Raw: message})
	}
	empty := transcript.Chat{Find: func(string) (transcript.Stored, bool) { return transcript.Stored{}, false }}
	return transcript.Advance(empty, step, transcript.Options{Format: JavaScript, Graph: JavaScript.Graph("", nil), Reasoning: reasoning})
}

func TestRecordedMessagesBecomeTheirEntries(t *testing.T) {
	for _, c := range recordedCases(t) {
		t.Run(c.About, func(t *testing.T) {
			page := pageOf(c.Reasoning, c.Messages...)
			got, want := format.Encode(append([]transcript.Stored{}, page.Entries...)), format.Encode(c.Entries)
			if rawjson.Canonical(got) != rawjson.Canonical(want) {
				t.Errorf("entries = %s\nwant      %s", got, want)
			}
			if got, want := format.Encode(page.Files), format.Encode(c.Attachments); got != want && len(page.Files)+len(c.Attachments) > 0 {
				t.Errorf("files = %s, want %s", got, want)
			}
		})
	}
}

func TestArgumentsKeepTheirSpelling(t *testing.T) {
	const args = `{"z":12345678901234567890,"a":1.50}`
	page := pageOf(false, `{"type":"ai","id":"m","content":"","tool_calls":[{"id":"c","name":"t","args":`+args+`}]}`)
	if got := page.Entries[0].Get("tool_info.tool_calls.0.args").Raw; got != args {
		t.Errorf("args = %s", got)
	}
}

// checkAnyMessage holds a message of any shape to the promise that it fails no write.
func checkAnyMessage(t *testing.T, message string) {
	for _, entry := range pageOf(true, format.JSON(message)).Entries {
		if !json.Valid([]byte(entry.JSON)) || entry.Get("content").Type != gjson.String {
			t.Fatalf("%s gives %s", message, entry.JSON)
		}
	}
	stream := new(format.Stream)
	stream.Begin("d", true)
	JavaScript.Stream(stream, gjson.Parse(message))
	stream.End()
	for _, draft := range format.Drafts(stream.Changes()) {
		if stopped := JavaScript.Stopped(draft); !rawjson.IsObject(stopped) {
			t.Fatalf("%s is stopped as %s", message, stopped)
		}
	}
	if again := JavaScript.Resent(message, "id", new("text")); !rawjson.IsObject(again) {
		t.Fatalf("%s is sent again as %s", message, again)
	}
	for _, interrupt := range JavaScript.Interrupts([]format.Interrupt{{ID: "i", Value: format.JSON(message)}}, nil) {
		if value, err := JavaScript.Resume(interrupt, gjson.Parse(message)); err == nil && !json.Valid([]byte(value)) {
			t.Fatalf("%s resumes with %s", message, value)
		}
	}
	transcript.Voices(JavaScript.Graph(message, map[string]bool{"a": true}))
}

func TestFieldsOfAnyTypeStillGiveAnEntry(t *testing.T) {
	random, cases := rand.New(rand.NewPCG(1, 1)), recordedCases(t)
	odd := []any{nil, 7, "", "data:", true, []any{}, []any{nil}, map[string]any{}, map[string]any{"type": "text"}}
	var spoil func(value any) any
	spoil = func(value any) any {
		if random.IntN(6) == 0 {
			return odd[random.IntN(len(odd))]
		}
		switch value := value.(type) {
		case []any:
			for i := range value {
				value[i] = spoil(value[i])
			}
		case map[string]any:
			for _, member := range rawjson.Members(format.Encode(value)) { // in an order that the seed decides
				value[member.Name] = spoil(value[member.Name])
			}
		}
		return value
	}
	for range 3000 {
		messages := cases[random.IntN(len(cases))].Messages
		checkAnyMessage(t, format.Encode(spoil(gjson.Parse(string(messages[random.IntN(len(messages))])).Value())))
	}
}

func FuzzMessage(f *testing.F) {
	for _, c := range recordedCases(f) {
		f.Add(string(c.Messages[0]))
	}
	f.Add(`{"content":"a","tool_call_chunks":[{"index":0,"name":"t","args":"{\"a\":[\"\\u12"}]}`)
	f.Add(`{"action_request":{"action":"a"},"config":{"allow_edit":true},"decisions":[{"type":"edit","args":{}}]}`)
	f.Add(`{"a":{"to":["b"],"graph":{"m":{"kind":"model","wrappers":{"W":null}}}},"b":{"anywhere":true}}`)
	f.Fuzz(func(t *testing.T, message string) {
		if clean, err := rawjson.Clean(strings.TrimSpace(message), 512); err == nil {
			checkAnyMessage(t, clean)
		}
	})
}
