package format

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// streamed passes the stream's state through JSON after each chunk, as between two nodes.
func streamed(t *testing.T, chunks []string) []Draft {
	var changes []Change
	memo := "{}"
	for i, chunk := range chunks {
		var stream Stream
		if err := json.Unmarshal([]byte(memo), &stream); err != nil {
			t.Fatal(err)
		}
		stream.Begin("d", true)
		if stream.Text(chunk); i == len(chunks)-1 {
			stream.End()
		}
		changes, memo = append(changes, stream.Changes()...), Encode(stream)
	}
	drafts := Drafts(changes)
	for i := range drafts { // a part begins at its first word, so the space before that depends on the cuts
		drafts[i].Text, drafts[i].Reasoning = strings.Join(strings.Fields(drafts[i].Text), ""), strings.Join(strings.Fields(drafts[i].Reasoning), "")
	}
	return drafts
}

func TestAChunkWithAnEscapeKeepsItsSpaces(t *testing.T) {
	var stream Stream
	if got := stream.Whole(gjson.Parse(`" caf\u00e9 \ud83d"`)) + stream.Whole(gjson.Parse(`"\ude00 "`)); got != " café 😀 " {
		t.Errorf("got %q", got)
	}
}

func TestThinkTagsSplitTheSameHoweverTheTextIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	words := []string{"<think>", "</think>", "<thinking>", "`", "```", "<", "<th", "a", "é", " ", "\n"}
	for range 2000 {
		var text []rune
		for range 12 {
			text = append(text, []rune(words[random.IntN(len(words))])...)
		}
		var chunks []string
		for rest := text; len(rest) > 0; {
			size := min(len(rest), 1+random.IntN(5))
			chunks, rest = append(chunks, string(rest[:size])), rest[size:]
		}
		if got, want := streamed(t, chunks), streamed(t, []string{string(text)}); !reflect.DeepEqual(got, want) {
			t.Fatalf("%q gives %+v, and whole %+v", chunks, got, want)
		}
	}
}

func TestArgumentsThatWereCutOffAreClosed(t *testing.T) {
	for start, want := range map[string]JSON{
		``: `{}`, `{"a":"Os`: `{"a":"Os"}`, `{"a":[1,{"b":2`: `{"a":[1,{"b":2}]}`, `{"a":1,"b`: `{"a":1}`, `{"a":1,"b":tr`: `{"a":1}`,
		`{"a":"x\u00`: `{"a":"x"}`, `{"a":"}\`: `{"a":"}"}`, `{"a":`: `{}`, `[1`: `{}`, `{"a":1}`: `{"a":1}`,
	} {
		if got := CompleteObject(start); got != want {
			t.Errorf("%s is closed as %s, want %s", start, got, want)
		}
	}
}

func TestATokenWithAnEscapeKeepsItsSpaces(t *testing.T) {
	var stream Stream
	if got := stream.Whole(gjson.Parse(`" \u00e9 \ud83c"`)) + stream.Whole(gjson.Parse(`"\udf89 "`)); got != " é 🎉 " {
		t.Errorf("got %q", got)
	}
}
