package phrases

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const (
	name   = "1f2067e6-12f4-6340-8004-d9c0c65853fc"
	header = `{"v":4,"id":"` + name + `","ts":"2027-01-02T07:30:26.804Z","channel_versions":{"__start__":5,"messages":6,"branch:to:answer":6},` +
		`"versions_seen":{"__input__":{},"__start__":{"__start__":4},"answer":{"branch:to:answer":5}},` +
		`"chatfold":{"key":"a","blobs":["messages","__pregel_tasks"],"turn":true}}`
)

// Rows in databases were shortened with these phrases. If this fails, the format has changed and needs a new number.
func TestTheHeadersPhrasesAreThoseOfFormat3(t *testing.T) {
	if got := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", headerPhrases))); got != "bfe34df5df99e0f0" {
		t.Errorf("the phrases have changed: their sum is %s", got)
	}
}

func TestASaversHeaderShrinksToAQuarter(t *testing.T) {
	if size := len(ShortenHeader(header, name)); size > len(header)/4 {
		t.Errorf("%d bytes became %d", len(header), size)
	}
}

func FuzzHeaders(f *testing.F) {
	f.Add(header, name)
	f.Add(header, name+".000000001")
	f.Add("[\n\t"+strings.Repeat(header+",\r\n", 9)+"{}]", strings.Repeat(`"messages",`, 4))
	f.Add("\x03\x02\x0b", "t1")
	f.Fuzz(func(t *testing.T, text, threadTS string) {
		if damaged, _ := LengthenHeader([]byte(text), threadTS); len(damaged) > max(len(text), longestToShorten) {
			t.Errorf("%d bytes became %d", len(text), len(damaged))
		}
		if !json.Valid([]byte(text)) {
			return
		}
		for _, stored := range [][]byte{ShortenHeader(text, threadTS), Shorten([]byte(text))} { // the second is format 2
			if got, err := LengthenHeader(stored, threadTS); got != text || err != nil {
				t.Errorf("got %q, %v", got, err)
			}
		}
	})
}
