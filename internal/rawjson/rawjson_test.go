package rawjson_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chatfold/chatfold/internal/rawjson"
)

func TestEqualityIsByValue(t *testing.T) {
	groups := [][]string{
		{"1", "1.0", "10e-1", "0.1E+1"}, {"0", "-0", "0.0e7"}, {"-1"}, {"10", "1e1"}, {`"1"`}, {"true"}, {"null"},
		{"9007199254740993"}, {"9007199254740992"}, {"1e99999999999999999999"},
		{`"é/\n"`, `"\u00E9\/\u000a"`}, {`"🙂"`, `"\ud83d\ude42"`}, {`"\ud83d"`}, {`"\ufffd"`},
		{`{"a":1,"b":[2]}`, `{ "b" : [2.0], "a":0, "\u0061":1 }`}, {`{"a":1,"b":[2],"c":null}`},
		{`["a","b"]`}, {`["ab"]`}, {`[[],1]`}, {`[[1]]`}, {`[]`}, {`{}`},
	}
	seen := map[string]int{}
	for i, group := range groups {
		for _, value := range group {
			if other, known := seen[rawjson.Canonical(value)]; known != (value != group[0]) || known && other != i {
				t.Errorf("%s must equal %v and nothing else", value, group)
			}
			seen[rawjson.Canonical(value)] = i
		}
	}
	if rawjson.Same("[1]", "[1.0]") || !rawjson.Same(`{"a":1,"b":"é"}`, `{"b":"\u00e9", "a":1}`) {
		t.Error("Same must mind the spelling of numbers, and of nothing else")
	}
}

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		` [NaN, -Infinity,Infinity, -1, "NaN \" NaN"] `: `[null, null,null, -1, "NaN \" NaN"]`,
		`[["[[["]]`: `[["[[["]]`,
		`[[[1]]]`:   "", `[1,]`: "", `NaNa`: "", "\"\xff\"": "", ``: "",
	} {
		if got, err := rawjson.Clean(text, 2); got != want || (err == nil) != (want != "") {
			t.Errorf("Clean(%s) = %s, %v; want %s", text, got, err, want)
		}
	}
	if _, err := rawjson.Clean(strings.Repeat("[", 1_000_000), 512); !errors.Is(err, rawjson.ErrTooDeep) {
		t.Errorf("a million levels give %v", err)
	}
}

func FuzzSplittingAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{`[1, "a\\", {"b":["]"]} ,null]`, `{"a\"":1,"b":{},"b":-2e3}`, `"\ud83d\ude42\t\u0000"`, `[}"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = rawjson.Trim(text)
		items, members, unquoted := rawjson.ItemsOf(text), rawjson.Members(text), rawjson.Unquote(text)
		rawjson.Canonical(text)
		cleaned, err := rawjson.Clean(text, 5000)
		if valid := json.Valid([]byte(text)) && utf8.ValidString(text); err == nil && !json.Valid([]byte(cleaned)) ||
			valid && cleaned != text && !errors.Is(err, rawjson.ErrTooDeep) {
			t.Fatalf("Clean gives %q, %v", cleaned, err)
		} else if !valid {
			return
		}
		var wantItems []json.RawMessage
		var wantMembers map[string]json.RawMessage
		var wantText string
		_, _, _ = json.Unmarshal([]byte(text), &wantItems), json.Unmarshal([]byte(text), &wantMembers), json.Unmarshal([]byte(text), &wantText)
		if len(items) != len(wantItems) || utf8.ValidString(unquoted) && (unquoted != wantText || rawjson.Unquote(rawjson.Quote(unquoted)) != unquoted) {
			t.Fatalf("items %q, text %q", items, unquoted)
		}
		for i, item := range items {
			if item != string(wantItems[i]) {
				t.Fatalf("item %d is %s, want %s", i, item, wantItems[i])
			}
		}
		for name, want := range wantMembers {
			if got := members.Get(name); got != string(want) && !strings.ContainsRune(name, utf8.RuneError) {
				t.Fatalf("member %q is %s, want %s", name, got, want)
			}
		}
	})
}
