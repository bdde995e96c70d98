package splice_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/chatfold/chatfold/server/internal/text/splice"
)

const base = `[1.50, "two", {"a": [true, null], "b\u00e9": {}, "c": 3}]`

func anySize(int) error { return nil }

func TestPartsAreJoined(t *testing.T) {
	for parts, want := range map[string]string{
		`[{"path":[]}]`: base,
		`["[", {"path":[0],"count":2}, ",{\"new\":1}]"]`: `[1.50,"two",{"new":1}]`,
		`[{"path":[2,"a",1]}]`:                           `null`,
		`["{", {"path":[2,"bé"],"count":2}, "}"]`:        `{"b\u00e9":{},"c":3}`,
		`["[", {"path":[1],"count":0}, "]"]`:             `[]`,
	} {
		if got, err := splice.Join(parts, base, 100, anySize); got != want || err != nil {
			t.Errorf("%s gave %s, %v", parts, got, err)
		}
	}
}

func TestWhatTheBaseLacksIsToldFromAMalformedSplice(t *testing.T) {
	for parts, lacks := range map[string]bool{
		`[{"path":[3]}]`: true, `[{"path":["a"]}]`: true, `[{"path":[2,0]}]`: true, `[{"path":[1,0]}]`: true,
		`[{"path":[1],"count":3}]`: true, `[{"path":[1],"count":9223372036854775807}]`: true,
		`{}`: false, `[1]`: false, `[{"path":[-1]}]`: false, `[{"path":[0.5]}]`: false, `[{"path":[],"count":1}]`: false,
		`[{"path":[0],"count":-1}]`: false, `[{"path":[0],"count":"1"}]`: false,
	} {
		if _, err := splice.Join(parts, base, 100, anySize); err == nil || errors.Is(err, splice.ErrNoBase) != lacks {
			t.Errorf("%s: %v", parts, err)
		}
	}
	if _, err := splice.Join(`[{"path":[]}]`, "", 100, anySize); !errors.Is(err, splice.ErrNoBase) {
		t.Errorf("without a base: %v", err)
	}
	if _, err := splice.Join(`[{"path":[]},{"path":[]}]`, base, 100, anySize); !errors.Is(err, splice.ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
}

func FuzzJoin(f *testing.F) {
	f.Add(`["[", {"path":[2,"a",0],"count":2}, "]"]`, base)
	f.Add(`[{"path":["c",2,"a"]}]`, base)
	f.Fuzz(func(t *testing.T, parts, base string) {
		if !json.Valid([]byte(parts)) || !json.Valid([]byte(base)) {
			return
		}
		if text, _ := splice.Join(parts, base, 64, anySize); len(text) > 64 {
			t.Errorf("%d bytes pass the limit", len(text))
		}
		state := splice.State{}
		for channel := range state.Lacking(parts) {
			state.Add(channel, base)
		}
		if text, _ := state.Join(parts, 64, anySize); len(text) > 64 {
			t.Errorf("from a state, %d bytes pass the limit", len(text))
		}
	})
}
