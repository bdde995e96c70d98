package search_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chatfold/chatfold/server/internal/search"
)

var keys = search.KeysOf("ann")

func rowsOf(text string, records int, hasManyChats bool) []search.Row {
	var section search.Section
	section.Begin(keys)
	section.Add(text)
	return section.Rows(records, func() bool { return hasManyChats })
}

// mayHave asks what the databases do.
func mayHave(rows []search.Row, term search.Term) bool {
	return slices.ContainsFunc(rows, func(row search.Row) bool {
		return row.Groups&term.Group != 0 && search.HasBits(row.Bits, term.Probes) &&
			slices.ContainsFunc(strings.Fields(row.Tokens), func(token string) bool { return slices.Contains(term.Tokens, row.Prefix+token) })
	})
}

// finds also checks that the index leads to every word that the text has, and that a snippet is sound.
func finds(t *testing.T, text, typed string) bool {
	query := search.Parse(typed)
	found, _ := query.Find(text)
	if inLetters, _ := query.Find(text + " \ua4d0"); !strings.Contains(typed, "\ua4d0") && inLetters != found {
		t.Errorf("%q has other words of %q once it is not in plain letters", text, typed)
	}
	hasAll := query.Len() > 0 && found.Count() == query.Len()
	for _, rows := range [][]search.Row{rowsOf(text, 0, false), rowsOf(text, 1000, true)} {
		for i, term := range keys.Terms(query) {
			if (hasAll || found.Has(i)) && !mayHave(rows, term) {
				t.Errorf("%q has a word of %q that its rows lack", text, typed)
			}
		}
	}
	if snippet := query.Snippet(text, true); len(snippet) > 120 || !utf8.ValidString(snippet) {
		t.Errorf("the snippet is %q", snippet)
	}
	return hasAll
}

var cases = []struct{ text, found, missed string }{
	{"Off to Zanzibar, then home.", "zanzibar|ZANZ|z|home zanzibar|\"to\" -off*|then:(h", "anzibar|zanz home|zanzibars|home OR away|%|"},
	{"Crème brûlée, Straße, Łódź, İstanbul, ılık", "creme BRULEE|cre\u0300me|strasse|lodz|istanbul|ILIK", "crime"},
	{"ΟΔΌΣ Ёлка ｆｕｌｌ ﬁne Acme™ soft\u00adware Việt", "οδος|елка|full fine|acme software|viet", "acmetm"},
	{"snake_case don't v1.2 1\ufe0f\u20e3", "case snake|don’t|2 v1", "snakecase"},
	{"明日は東京タワーと京都へ行くGoが好き", "東京|京|タワー|ﾀﾜｰ|京都 東京|go 好き|か\u3099好", "東京都|大阪|か好"},
	{"ฉันอยากไปเชียงใหม่พรุ่งนี้", "เชียงใหม่|ไป", "เชียงราย"},
	{"서울에서 날씨가 좋다", "서울 날씨", "부산"},
	{"좋아ㅋㅋㅠㅠ", "ㅋㅋ|ㅠㅠ|아ㅋ|ㅋㅠ", "큐"},
	{"推荐**桑给巴尔**岛的`海滩`，很美 ไป\u200bเชียงใหม่ **un**tie", "推荐桑给巴尔岛的海滩|海滩*推荐|ไปเชียง|ใหม่\u200bไป|un tie", "海滩很美|untie"},
	{"か*\u3099", "か", "が"},
	{"пʼять oʻzbek м'яч", "п'ять|o‘zbek|мʼяч", "пять"},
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

func TestRowsAreSmallAndSeldomWrong(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func() string { return strconv.FormatUint(1<<32+random.Uint64N(1<<35), 36) }
	said := make([]string, 2000)
	for i := range said {
		said[i] = word()
	}
	text := strings.Repeat(strings.Join(said, " ")+" ", 2)
	rows, size, wrong := rowsOf(text, 40, true), 0, 0
	for _, row := range rows {
		size += len(row.Bits) + len(row.Tokens)
	}
	for _, typed := range said {
		if !mayHave(rows, keys.Terms(search.Parse(typed))[0]) {
			t.Fatalf("the rows lack %q", typed)
		} else if mayHave(rows, keys.Terms(search.Parse(word()))[0]) {
			wrong++
		}
	}
	if len(rows) < 2 || size > 3*len(said) || wrong > len(said)/100 {
		t.Errorf("%d rows of %d bytes may have %d words that were not said", len(rows), size, wrong)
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
