package drafts_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chatfold/chatfold/server/internal/drafts"
)

// shown is a draft as a client keeps it, written apart from the package's own code.
type shown struct {
	Key, Running string
	Parts        map[int]shownPart
}

type shownPart struct{ Type, Name, ID, Text string }

func show(t testing.TB, held []shown, list string) []shown {
	t.Helper()
	var changes []struct {
		Draft   string
		Drop    bool
		Running json.RawMessage
		Part    int
		shownPart
	}
	if err := json.Unmarshal([]byte(list), &changes); err != nil || !utf8.ValidString(list) {
		t.Fatalf("%q cannot be sent: %v", list, err)
	}
	for _, c := range changes {
		at := slices.IndexFunc(held, func(d shown) bool { return d.Key == c.Draft })
		if at < 0 {
			at, held = len(held), append(held, shown{Key: c.Draft, Parts: map[int]shownPart{}})
		}
		part := held[at].Parts[c.Part]
		switch {
		case c.Drop:
			held = slices.Delete(held, at, at+1)
		case c.Running != nil:
			held[at].Running = string(c.Running)
		case c.Type != "":
			held[at].Parts[c.Part] = shownPart{c.Type, c.Name, c.ID, part.Text + c.Text}
		default:
			part.Text += c.Text
			held[at].Parts[c.Part] = part
		}
	}
	return append([]shown{}, held...)
}

// follower is a subscriber that looks now and then.
type follower struct {
	position drafts.Position
	held     []shown
}

func (f *follower) catchUp(t testing.TB, set *drafts.Set) drafts.Difference {
	t.Helper()
	diff := set.Since(f.position)
	f.position, f.held = diff.Next, show(t, f.held, "["+string(diff.Changes)+"]")
	if want := show(t, nil, set.Whole()); !reflect.DeepEqual(f.held, want) {
		t.Fatalf("a follower shows %.500v, and a newcomer %.500v", f.held, want)
	}
	return diff
}

func text(key string, part int, text string) string {
	return fmt.Sprintf(`{"draft":%q,"part":%d,"type":"text","text":%q}`, key, part, text)
}

func list(changes ...string) string { return "[" + strings.Join(changes, ",") + "]" }

func randomChanges(random *rand.Rand) string {
	var changes []string
	for range random.IntN(4) {
		key := fmt.Sprint("d", random.IntN(4))
		switch random.IntN(10) {
		case 0:
			changes = append(changes, fmt.Sprintf(`{"draft":%q,"drop":true}`, key))
		case 1:
			changes = append(changes, fmt.Sprintf(`{"draft":%q,"running":{"type":"tool","name":"t%d"}}`, key, random.IntN(2)))
		case 2:
			changes = append(changes, fmt.Sprintf(`{"draft":%q,"part":7,"type":"tool_call","name":"n","id":"c%d","text":"{"}`, key, random.IntN(2)))
		default:
			changes = append(changes, text(key, random.IntN(3), []string{"", "a", "é\n", "😀"}[random.IntN(4)]))
		}
	}
	return list(changes...)
}

func TestFollowersOfAnyPaceShowWhatTheWriterSent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var set drafts.Set
	var sent []shown
	followers := make([]follower, 5)
	for range 5000 {
		changes := randomChanges(random)
		switch random.IntN(20) {
		case 0:
			set.Replace(changes)
			sent = nil
		case 1:
			set.Replace(set.Compacted())
			fallthrough
		default:
			set.Apply(changes)
		}
		sent = show(t, sent, changes)
		if got := show(t, nil, set.Whole()); !reflect.DeepEqual(got, sent) {
			t.Fatalf("the set shows %v, want %v", got, sent)
		}
		for i := range followers {
			if random.IntN(1+i*i) == 0 {
				followers[i].catchUp(t, &set)
			}
		}
	}
}

func TestSendingEverythingAgainCostsAFollowerOnlyWhatIsNew(t *testing.T) {
	var set drafts.Set
	var f follower
	set.Apply(list(text("a", 0, "Hello, ")))
	f.catchUp(t, &set)
	set.Replace(list(text("a", 0, "Hello, world")))
	if diff, want := f.catchUp(t, &set), `{"draft":"a","part":0,"text":"world"}`; string(diff.Changes) != want || diff.Drops {
		t.Errorf("changes = %s, want %s", diff.Changes, want)
	}
}

func TestTextPastTheLimitIsLeftOutWithoutAHole(t *testing.T) {
	var set drafts.Set
	set.Apply(list(text("first", 0, strings.Repeat("x", drafts.MaxText-3)), text("second", 0, "aaé"), `{"draft":"first","drop":true}`))
	set.Replace(set.Compacted())
	set.Apply(list(text("second", 0, "more"), text("third", 0, "whole")))
	if got, want := set.Whole(), list(text("second", 0, "aa"), text("third", 0, "whole")); got != want {
		t.Errorf("drafts = %.200s, want %s", got, want)
	}
}

func TestManyEmptyDraftsAreBounded(t *testing.T) {
	var set drafts.Set
	for i := range 20_000 {
		set.Apply(list(text(fmt.Sprint(i/10), i%10, "")))
	}
	if size := len(set.Whole()); size > 256<<10 {
		t.Errorf("they take %d bytes", size)
	}
}

func FuzzChanges(f *testing.F) {
	f.Add(list(text("a", 0, "x"), `{"draft":"b","running":{"type":"tool","name":"t","id":"1"}}`), list(`{"draft":"a","drop":true}`))
	f.Add(`[{"draft":"\ud83d","part":3,"text":"\ude00\u0000","name":"n"}]`, `[{"draft":"a","cut":true}]`)
	f.Fuzz(func(t *testing.T, first, second string) {
		var set drafts.Set
		var subscriber follower
		for _, changes := range []string{first, second} {
			if !json.Valid([]byte(changes)) || !utf8.ValidString(changes) || drafts.Check(changes) != nil {
				return
			}
			set.Apply(changes)
			subscriber.catchUp(t, &set)
			set.Replace(set.Compacted())
			subscriber.catchUp(t, &set)
		}
	})
}
