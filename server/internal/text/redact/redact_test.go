package redact_test

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/text/redact"
)

func redactor(t *testing.T, text string) *redact.Redactor {
	r, err := redact.New(text)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestTheTextGoesHoweverItIsEscaped(t *testing.T) {
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for _, c := range []struct {
		text, before, after string
		count               int
	}{
		{"sk-12345", `["a sk-12345 b sk-12345", 1.50]`, `["a [redacted] b [redacted]", 1.50]`, 2},
		{"sk-12345", `{"a" : "\u00e9\u0073k\u002D12345\n"}`, `{"a" : "\u00e9[redacted]\n"}`, 1},
		{"pä/\"ss🙂\nw", `"<p\u00E4\/\"ss\ud83d\ude42\nw>"`, `"<[redacted]>"`, 1},
		{`pä"ssword`, `"{\"key\": \"p\\u00e4\\\"ssword\"}"`, `"{\"key\": \"[redacted]\"}"`, 1},
		{`C:\new\table`, `"in C:\\new\\table."`, `"in [redacted]."`, 1},
		{"sk-12345", `"\\n sk-12345"`, `"\\n [redacted]"`, 1},
		{"nabcdefg", `"\nabcdefg"`, `"\nabcdefg"`, 0},
		{"sk-1234567890", `["K=sk-12345…", "sk-1234…", "sk-12345 …", "sk-12345"]`, `["K=[redacted]…", "sk-1234…", "sk-12345 …", "sk-12345"]`, 1},
		{"sk-1234567890", `"sk-1234567890 sk-1234567890…"`, `"[redacted] [redacted]…"`, 2},
		{"sk/1234567890", `"{\"key\":\"sk\\/123456\u2026"`, `"{\"key\":\"[redacted]\u2026"`, 1},
		{"12345678", `[12345678, "1234", "5678"]`, `[12345678, "1234", "5678"]`, 0},
		{"sk-1234567890", `"` + encoded("\xadsk-1234567890!") + `"`, `"` + encoded("\xad[redacted]   !") + `"`, 1},
		{"sk/1234567", `"` + encoded(`{"a":"sk\/1234567"}`) + `"`, `"` + encoded(`{"a":"[redacted] "}`) + `"`, 1},
		{"sk-12345", `"data:text/plain;base64,` + encoded("sk-12345") + `"`, `"data:text/plain;base64,` + encoded("[redacte") + `"`, 1},
	} {
		if got, count := redactor(t, c.text).JSON(c.before); got != c.after || count != c.count {
			t.Errorf("%s became %s, with %d replaced", c.before, got, count)
		}
	}
	long := strings.Repeat(`line\n`, 100)
	twice := `["` + long + `sk-12345","` + long + `","` + long + `sk-12345","` + long + `"]`
	if got, count := redactor(t, "sk-12345").JSON(twice); got != strings.ReplaceAll(twice, "sk-12345", redact.Mark) || count != 2 {
		t.Errorf("of strings that come again, %d were replaced", count)
	}
}

func TestKeysAreLeftAndReported(t *testing.T) {
	r := redactor(t, "sk-12345")
	if got, _ := r.JSON(`{"sk-12345" : "sk-12345"}`); got != `{"sk-12345" : "[redacted]"}` || !r.InKeys() {
		t.Errorf("got %s", got)
	}
}

func TestPendingDataStaysJSON(t *testing.T) {
	got, count := redactor(t, "nabcdefg").Data(rawjson.Quote(`{"value":"\nabcdefg nabcdefg"}`))
	if rawjson.Unquote(got) != `{"value":"\nabcdefg [redacted]"}` || count != 1 {
		t.Errorf("got %s", got)
	}
}

func TestATextThatWouldWreckTheChatIsRefused(t *testing.T) {
	for _, text := range []string{"", "e", "1234567", "   a    ", "日本語のかぎ", "redacted", "HumanMessage", strings.Repeat("x", 1<<17)} {
		if _, err := redact.New(text); err == nil {
			t.Errorf("%.20q was taken", text)
		}
	}
}

func FuzzRedacting(f *testing.F) {
	f.Add("before \\", `pä"ss\word<`, "\n after", uint8(2))
	f.Fuzz(func(t *testing.T, before, text, after string, levels uint8) {
		r, err := redact.New(text)
		if err != nil || !utf8.ValidString(before) || !utf8.ValidString(text) || !utf8.ValidString(after) {
			return
		}
		value := before + text + after
		for range 1 + levels%3 {
			quoted, _ := json.Marshal(value)
			value = string(quoted)
		}
		got, count := r.JSON(value)
		overlapsMark := strings.ContainsAny(text, "[]")
		if count == 0 || !json.Valid([]byte(got)) || strings.Contains(rawjson.Unquote(got), text) && !overlapsMark {
			t.Errorf("%s became %s", value, got)
		}
	})
}
