package search_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chatfold/chatfold/server/internal/search"
)

// finds also checks that the index and a snippet agree on it.
func finds(t *testing.T, text, typed string) bool {
	spelling, query := search.SpellingOf("ann"), search.Parse(typed)
	maker := spelling.NewRowMaker()
	maker.Add(text)
	row, inRow := maker.Take(), 0
	for _, term := range spelling.Terms(query) {
		if !bytes.Contains(row.Words, term.Part) {
			continue
		}
		inRow++
		for _, token := range term.Tokens {
			if !slices.Contains(strings.Fields(row.Tokens), strings.TrimPrefix(token, row.Prefix)) {
				t.Errorf("%q has a word of %q, but not its token", text, typed)
			}
		}
	}
	if inText, _ := query.Find(text); inText != inRow {
		t.Errorf("%q has %d words of %q, and its row %d", text, inText, typed, inRow)
	}
	if snippet := query.Snippet(text, true); len(snippet) > 120 || !utf8.ValidString(snippet) {
		t.Errorf("the snippet is %q", snippet)
	}
	return inRow > 0 && inRow == query.Len()
}

var cases = []struct{ text, found, missed string }{
	{"Off to Zanzibar, then home.", "zanzibar|ZANZ|z|home zanzibar|\"to\" -off*|then:(h", "anzibar|zanz home|zanzibars|home OR away|%|"},
	{"Crème brûlée, Straße, Łódź, İstanbul, ılık", "creme BRULEE|cre\u0300me|strasse|lodz|istanbul|ILIK", "crime"},
	{"ΟΔΌΣ Ёлка ｆｕｌｌ ﬁne Acme™ soft\u00adware Việt", "οδος|елка|full fine|acme software|viet", "acmetm"},
	{"snake_case don't v1.2 1\ufe0f\u20e3", "case snake|don’t|2 v1", "snakecase"},
	{"明日は東京タワーと京都へ行くGoが好き", "東京|京|タワー|ﾀﾜｰ|京都 東京|go 好き|か\u3099好", "東京都|大阪|か好"},
	{"ฉันอยากไปเชียงใหม่พรุ่งนี้", "เชียงใหม่|ไป", "เชียงราย"},
	{"서울에서 날씨가 좋다", "서울 날씨", "부산"},
	{"مُحَمَّد أحمد שָׁלוֹם किताब", "محمد احمد|שלום|किता", "कताब"},
	{strings.Repeat("x", 100), strings.Repeat("x", 100) + " x", "xx x"},
}

func TestWhatAQueryFinds(t *testing.T) {
	for _, c := range cases {
		for typed := range strings.SplitSeq(c.found, "|") {
			if !finds(t, c.text, typed) {
				t.Errorf("%q does not find %q", typed, c.text)
			}
		}
		for typed := range strings.SplitSeq(c.missed, "|") {
			if finds(t, c.text, typed) {
				t.Errorf("%q finds %q", typed, c.text)
			}
		}
	}
}

func TestASnippetStartsJustBeforeTheWord(t *testing.T) {
	long := strings.Repeat("and so on ", 200)
	for _, c := range [][3]string{
		{"To **Zanzibar**\nnow", "zanz", "To Zanzibar now"},
		{long + "to Zanzibar", "to zanzibar", "…and so on and so on to Zanzibar"},
		{"[map](https://zanzibar.example)", "zanzibar", "[map](https://zanzibar.example)"},
		{strings.Repeat("あ", 500) + "東京", "東京", "…ああああああああ東京"},
	} {
		if got := search.Parse(c[1]).Snippet(c[0], true); got != c[2] {
			t.Errorf("got %q, want %q", got, c[2])
		}
	}
}

func FuzzTheIndexAndASnippetAgree(f *testing.F) {
	for _, c := range cases {
		f.Add(c.text, c.found)
	}
	f.Fuzz(func(t *testing.T, text, typed string) {
		finds(t, text, typed)
		if !finds(t, text, text) && search.Parse(text).Len() > 0 {
			t.Errorf("%q does not find itself", text)
		}
	})
}
