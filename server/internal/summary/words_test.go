package summary

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chatfold/chatfold/internal/rawjson"
)

func TestWordsAreOneLineOfPlainText(t *testing.T) {
	for message, want := range map[string]string{
		`{"content":"# Plan\n\nSee **this** [page](https://a.example/b)."}`: "Plan See this page.",
		`{"content":"2 ** 8","message_type":"user"}`:                        "2 ** 8",
		`{"content":[{"type":"text","text":"a"},{"type":"image"},"b"]}`:     "a b",
		`{"content":"nul\u0000 lone\ud800 \u001b"}`:                         "nul lone\ufffd",
		`{"content":{"a":1}}`: "",
		`{"content":"` + strings.Repeat("x", 116) + `e\u0301 and the rest of it"}`: strings.Repeat("x", 116) + "…",
	} {
		if got := Words(message); got != want {
			t.Errorf("the words of %s are %q, want %q", message, got, want)
		}
	}
}

func TestFilesGiveTheirNamesUnlessThereIsText(t *testing.T) {
	const lease, photo = `{"type":"attachment","name":"lease.pdf"}`, `{"type":"attachment","name":"**a**\n.png"}`
	for parts, want := range map[string]string{
		lease:               "lease.pdf",
		lease + "," + photo: "lease.pdf, **a** .png",
		`{"type":"text","text":" "},{"type":"attachment"},` + lease:                       "lease.pdf",
		lease + `,{"type":"text","text":"Is [file] fair?"},{"type":"text","text":"Why?"}`: "Is [file] fair? Why?",
		`{"type":"reasoning","text":"Hm"},{"type":"text","text":"# Done"},` + photo:       "Done",
		`{"type":"unknown","name":"chart"},{"type":"text","text":"See"}`:                  "See",
		`{"type":"attachment","name":7},7,null`:                                           "the content",
		`{"type":"text","text":"a part"}`:                                                 "the content",
	} {
		if got := Words(`{"content":"the content","chatfold":{"parts":[` + parts + `]}}`); got != want {
			t.Errorf("the words of %s are %q, want %q", parts, got, want)
		}
	}
}

func FuzzExcerpt(f *testing.F) {
	f.Add(strings.Repeat(`東"\`, 100))
	f.Add("\xed\xa0\x80\x00 " + strings.Repeat("\u0301", 100))
	f.Fuzz(func(t *testing.T, text string) {
		got := Excerpt(text)
		if len(rawjson.Quote(got)) > ExcerptBytes+len(`""`) || !utf8.ValidString(got) || strings.ContainsAny(got, "\x00\n") {
			t.Errorf("the excerpt of %q is %q", text, got)
		}
	})
}
