package rawjson_test

import (
	"encoding/json"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/internal/rawjson"
)

func marked(member rawjson.Member) bool { return member.Name == "x" && member.Value == "true" }

// plainPrune is Prune on a decoded value.
func plainPrune(value any) any {
	switch v := value.(type) {
	case []any:
		kept := []any{}
		for _, item := range v {
			if object, _ := item.(map[string]any); object["x"] != true {
				kept = append(kept, plainPrune(item))
			}
		}
		return kept
	case map[string]any:
		for key := range v {
			v[key] = plainPrune(v[key])
		}
	}
	return value
}

func FuzzPruneAgreesWithAPlainOne(f *testing.F) {
	for _, seed := range []string{
		`[{"x":true},1,[{"x":true}],[[{"a":{"x":true}},{"x":true}]],{"x":true}]`, `{"a":[{"x":true,"x":1},{"x":1,"\u0078":true}],"b":{},"a":[{}]}`,
		`[{}, {"a" : [ {"x":true} , {"x":true} , "]" ]}]`, `[{"a"`, `{]`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = rawjson.Trim(text)
		pruned := rawjson.Prune(text, marked) // must not panic, valid or not
		var value, got any
		if _, err := rawjson.Clean(text, 100); err != nil || json.Unmarshal([]byte(text), &value) != nil || strings.Contains(strings.ToLower(text), `\ud`) {
			return
		}
		if object, _ := value.(map[string]any); object["x"] == true {
			value = nil
		}
		if err := json.Unmarshal([]byte(pruned), &got); err != nil || !reflect.DeepEqual(got, plainPrune(value)) {
			t.Fatalf("%s is pruned to %s", text, pruned)
		}
	})
}

func TestDepthDoesNotMultiplyWhatARewriteCopies(t *testing.T) {
	const depth, size = 500, 1 << 20
	text := strings.Repeat(`{"b":0,"a":[`, depth) + `"` + strings.Repeat("x", size) + `"` + strings.Repeat(`],"b":1}`, depth)
	for name, rewrite := range map[string]func(){
		"Canonical": func() { rawjson.Canonical(text) },
		"Prune":     func() { rawjson.Prune(text, marked) },
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		rewrite()
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 5*size {
			t.Errorf("%s allocated %d bytes for a text of %d", name, allocated, size)
		}
	}
}
