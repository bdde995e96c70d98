package history_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/fold/history"
)

// shown folds one blob for each value, in checkpoints t0, t1 and so on. A value is a delta unless it starts with "snapshot ".
func shown(values ...string) string {
	var folded history.History
	for i, value := range values {
		blob := history.Blob{ThreadTS: fmt.Sprint("t", i), Action: history.Delta}
		if rest, whole := strings.CutPrefix(value, "snapshot "); whole {
			blob.Action, value = history.Snapshot, rest
		}
		folded.Fold(&blob, value)
	}
	var messages []struct {
		Content  string
		ThreadTS string `json:"thread_ts"`
	}
	if err := json.Unmarshal([]byte(folded.Messages(history.NewView(nil, nil), nil)), &messages); err != nil {
		panic(err)
	}
	return fmt.Sprint(messages)
}

func entry(id, content string) string {
	return fmt.Sprintf(`{"message_id":%q,"content":%q}`, id, content)
}

func edit(id, content string) string {
	return fmt.Sprintf(`{"message_id":%q,"content":%q,"chatfold":{"edit":true}}`, id, content)
}

func list(entries ...string) string { return "[" + strings.Join(entries, ",") + "]" }

func TestEdits(t *testing.T) {
	first := list(entry("a", "old"), entry("b", "other"))
	for name, test := range map[string]struct {
		values []string
		want   string
	}{
		"keep the place and the stamp": {[]string{first, list(edit("a", "new"))}, "[{new t0} {other t0}]"},
		"the last one counts":          {[]string{first, list(edit("a", "1"), edit("a", "2")), list(edit("a", "3"))}, "[{3 t0} {other t0}]"},
		"work within one blob":         {[]string{list(entry("a", "old"), entry("b", "other"), edit("a", "new"))}, "[{new t0} {other t0}]"},
		"append if nothing has the id": {[]string{first, list(edit("c", "1")), list(edit("c", "2"))}, "[{old t0} {other t0} {2 t1}]"},
		"take the newest of an id":     {[]string{first, list(entry("a", "again")), list(edit("a", "new"))}, "[{old t0} {other t0} {new t1}]"},
		"do not reach past a clear":    {[]string{first, "null", list(edit("a", "new"))}, "[{new t2}]"},
		"a snapshot makes none":        {[]string{first, "snapshot " + list(edit("a", "new"))}, "[{old t0} {other t0}]"},
		"a snapshot undoes none":       {[]string{first, list(edit("a", "new")), "snapshot " + first}, "[{new t0} {other t0}]"},
		"a first snapshot has its own": {[]string{"snapshot " + list(entry("a", "old"), edit("a", "new"))}, "[{new t0}]"},
		"need the same type": {
			[]string{first, `[{"message_id":"a","message_type":"tool","content":"new","chatfold":{"edit":true}}]`}, "[{old t0} {other t0} {new t1}]",
		},
		"need an id":    {[]string{`[{"content":"old"}]`, `[{"content":"new","chatfold":{"edit":true}}]`}, "[{old t0} {new t1}]"},
		"need the mark": {[]string{first, `[{"message_id":"a","content":"new","chatfold":{"edit":"true"}}]`}, "[{old t0} {other t0} {new t1}]"},
	} {
		if got := shown(test.values...); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestATranscriptThatIsCutAndGrownEqualsANaiveLayout(t *testing.T) {
	type message struct {
		ID       string `json:"message_id"`
		Content  string
		ThreadTS string `json:"thread_ts"`
	}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var transcript history.Transcript
		after := [][]message{{}} // the messages after each number of steps
		for i := range 25 {
			if random.IntN(6) == 0 {
				after = after[:1+random.IntN(len(after))]
				_ = transcript.Cut(len(after) - 1)
			}
			threadTS, want := fmt.Sprint("t", i), slices.Clone(after[len(after)-1])
			var entries []string
			for j := range random.IntN(4) {
				next, write, at := message{fmt.Sprint(random.IntN(8)), fmt.Sprint(i, j), threadTS}, entry, -1
				if random.IntN(2) == 0 {
					write = edit
					for k := range want {
						if want[k].ID == next.ID {
							at = k
						}
					}
				}
				entries = append(entries, write(next.ID, next.Content))
				if at >= 0 {
					want[at].Content = next.Content
				} else {
					want = append(want, next)
				}
			}
			value := list(entries...)
			if random.IntN(15) == 0 {
				value, want = "null", []message{}
			}
			transcript.Fold(&history.Blob{ThreadTS: threadTS, Action: history.Delta}, value)
			after = append(after, want)
			var got []message
			if err := json.Unmarshal([]byte(transcript.Messages(nil)), &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, step %d: got %v, want %v", seed, i, got, want)
			}
		}
	}
}
