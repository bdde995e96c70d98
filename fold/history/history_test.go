package history_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/rawjson"
)

var view = history.NewView(nil, nil)

// folded returns the messages of some values, each a delta unless it starts with "snapshot ".
func folded(view *history.View, values ...string) string {
	var chat history.History
	for _, value := range values {
		blob := history.Blob{ThreadTS: "t", Action: history.Delta}
		value, whole := strings.CutPrefix(value, "snapshot ")
		if whole {
			blob.Action = history.Snapshot
		}
		chat.Fold(&blob, value)
	}
	return chat.Messages(view, nil)
}

type exactNumber string

// decoded reads JSON with the standard library, numbers by their exact value.
func decoded(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		panic(fmt.Sprintf("%v in %q", err, text))
	}
	return exact(value)
}

func exact(value any) any {
	switch v := value.(type) {
	case json.Number:
		number, _ := new(big.Rat).SetString(string(v))
		return exactNumber(number.String())
	case []any:
		for i := range v {
			v[i] = exact(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = exact(v[key])
		}
	}
	return value
}

// naiveFold is the history's rules on decoded values, in quadratic time.
func naiveFold(values []string) []any {
	history := []any{}
	for _, value := range values {
		value, whole := strings.CutPrefix(value, "snapshot ")
		list, isList := decoded(value).([]any)
		if !isList && !whole {
			history = []any{}
		}
		before := history
		for _, item := range list {
			entry, isObject := item.(map[string]any)
			if !isObject || whole && slices.ContainsFunc(before, func(old any) bool { return matches(entry, old.(map[string]any)) }) {
				continue
			}
			entry["thread_ts"], entry["parent_ts"] = "t", nil
			if entry["message_type"] == "user" {
				entry["alternative_count"] = decoded("0")
			}
			history = append(history, entry)
		}
	}
	return history
}

func matches(entry, old map[string]any) bool {
	if id := entry["message_id"]; id != nil && id != false {
		return reflect.DeepEqual(id, old["message_id"]) && reflect.DeepEqual(entry["message_type"], old["message_type"])
	}
	for key, value := range entry {
		if key != "thread_ts" && key != "parent_ts" && key != "alternative_count" && !reflect.DeepEqual(value, old[key]) {
			return false
		}
	}
	return true
}

func checkAgainstNaive(t *testing.T, values []string) {
	if got := folded(nil, values...); !reflect.DeepEqual(decoded(got), naiveFold(values)) {
		t.Fatalf("folding\n%s\n got %s\nwant %v", strings.Join(values, "\n"), got, naiveFold(values))
	}
}

func randomBlobs(random *rand.Rand) (blobs []string) {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 8 {
		var items []string
		for range random.IntN(5) {
			var members []string
			for range random.IntN(4) {
				members = append(members, pick(`"message_id"`, `"message\u005fid"`, `"message_type"`, `"content"`, `"x"`, `"thread_ts"`, `"alternative_count"`)+
					pick(":", " : ")+pick("null", "false", "1", "1.0", "10e-1", `"1"`, `"user"`, `"\u0075ser"`, `{"a":1,"b":[]}`, `{"b":[ ],"a":1.00}`, `"\\"`))
			}
			items = append(items, pick("7", "{"+strings.Join(members, ",")+"}", "{ "+strings.Join(members, " ,\n")+" }"))
		}
		list := rawjson.List(items)
		blobs = append(blobs, pick("", "snapshot ", "snapshot ")+pick(list, list, list, list, list, list, list, list, "null", "{}"))
	}
	return blobs
}

func TestHistoryEqualsANaiveFold(t *testing.T) {
	for seed := range uint64(2000) {
		checkAgainstNaive(t, randomBlobs(rand.New(rand.NewPCG(seed, 0))))
	}
}

// The standard library merges lone surrogates, and big.Rat takes for ever over a large exponent.
var beyondTheOracle = regexp.MustCompile(`(?i)\\ud[89a-f]|e[-+]?\d{4}`)

func FuzzHistory(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(strings.Join(randomBlobs(rand.New(rand.NewPCG(seed, 0))), "|"))
	}
	f.Fuzz(func(t *testing.T, input string) {
		values := strings.Split(input, "|")
		folded(view, values...) // must not panic, valid or not
		checkAgainstNaive(t, slices.DeleteFunc(values, func(value string) bool {
			value = strings.TrimPrefix(value, "snapshot ")
			cleaned, err := rawjson.Clean(value, 100)
			return err != nil || cleaned != value || beyondTheOracle.MatchString(value)
		}))
	})
}

func TestLoneSurrogatesAreDistinctIDs(t *testing.T) {
	got := folded(nil, `[{"message_id":"\ud800"}]`, `snapshot [{"message_id":"\uD800"},{"message_id":"\ud801"},{"message_id":"\ufffd"}]`)
	if strings.Count(got, "message_id") != 3 || strings.Contains(got, `\uD800`) {
		t.Errorf("messages = %s, want the first id once and the two others", got)
	}
}

func TestACutForgetsWhatTheCutStepsHeld(t *testing.T) {
	var chat history.History
	snapshot := &history.Blob{Action: history.Snapshot}
	chat.Fold(snapshot, `[{"message_id":"a"},{"content":"b"}]`)
	chat.Fold(snapshot, `[{"message_id":"c"},{"content":"d"}]`)
	if chat.Cut(3) == nil || chat.Cut(1) != nil {
		t.Fatal("a cut must work within the steps, and only there")
	}
	step := chat.Fold(snapshot, `[{"message_id":"a"},{"content":"b"},{"message_id":"c"},{"content":"d"}]`)
	if len(step.Entries) != 2 || step.Entries[0].Text != `{"message_id":"c"}` {
		t.Errorf("added %v, want c and d", step.Entries)
	}
}
