package history_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/rawjson"
)

var secrets = []string{
	`[{"private":"SECRET"}]`,
	`[{"priv\u0061te":"SECRET","private":"SECRET","Content":"SECRET","content ":"SECRET","content\u0000":"SECRET"}]`,
	`[{"content":"SECRET","content":"shown"}]`,
	`[{"additional_context":[{"category":"orbit_context","content":"SECRET"}],"additional_context":[]}]`,
	`[{"additional\u005fcontext":[{"c\u0061tegory":"orbit\u005fcontext","content":"SECRET"}]}]`,
	`[{"additional_context":[{"category":"file","category":"duo_chat_command","content":"SECRET"}]}]`,
	`[{"additional_context":[{"category":"orbit_context","content":"SECRET","category":"file","content":"shown"}]}]`,
	`[{"additional_context":{"category":"dashboard_context","content":"SECRET"}}]`,
	`[{"additional_context":[[{"category":"orbit_context","content":"SECRET"}],[[{"category":"orbit_context","content":"SECRET"}]]]}]`,
	`[{"additional_context":{"items":[{"parts":[{"category":"orbit_context","content":"SECRET"}]}]}}]`,
	`[{"additional_context":[[{"items":[{"category":"orbit_context","content":"SECRET"}],"items":[]}]]}]`,
	`["SECRET",["SECRET"],[{"content":"SECRET"}]]`,
	`{"content":"SECRET"}`,
	`"SECRET"`,
}

func TestTheViewHidesHoweverAKeyIsSpelled(t *testing.T) {
	for _, value := range secrets {
		if got := folded(view, value) + view.Value(value); strings.Contains(got, "SECRET") {
			t.Errorf("%s shows as %s", value, got)
		}
	}
}

func TestOperatorsCanAddFieldsAndCategories(t *testing.T) {
	got := history.NewView([]string{"cost"}, []string{"file"}).Value(`[{"cost":1.50,"x":2,"additional_context":[{"category":"file"},{"category":"issue"}]}]`)
	if want := `[{"cost":1.50,"additional_context":[{"category":"issue"}]}]`; got != want {
		t.Errorf("value = %s, want %s", got, want)
	}
}

func FuzzView(f *testing.F) {
	for _, value := range secrets {
		f.Add(value)
	}
	shown := strings.Fields(`content message_type message_sub_type status tool_info timestamp correlation_id role message_id
		additional_context component_name subsession_id thread_ts parent_ts alternative_count chatfold`)
	hidden := []any{"orbit_context", "permissions_form_context", "duo_chat_command", "dashboard_context"}
	f.Fuzz(func(t *testing.T, input string) {
		view.Value(input) // must not panic, valid or not
		value, err := rawjson.Clean(input, 100)
		if err != nil {
			return
		}
		viewed := view.Value(value)
		if direct, relayed := folded(view, value), folded(nil, viewed); direct != relayed || view.Value(viewed) != viewed {
			t.Fatalf("the server shows %s, and a browser that gets %s shows %s", direct, viewed, relayed)
		}
		decoder := json.NewDecoder(strings.NewReader(viewed))
		decoder.UseNumber()
		var entries []map[string]any
		if err := decoder.Decode(&entries); err != nil {
			t.Fatalf("%v in %s", err, viewed)
		}
		for _, entry := range entries {
			items, _ := entry["additional_context"].([]any)
			for _, item := range append(items, entry["additional_context"]) {
				object, _ := item.(map[string]any)
				if category, _ := object["category"].(string); slices.Contains(hidden, any(category)) {
					t.Fatalf("%s shows the category %s", viewed, category)
				}
			}
			for key := range entry {
				if !slices.Contains(shown, key) {
					t.Fatalf("%s shows the field %q", viewed, key)
				}
			}
		}
	})
}
