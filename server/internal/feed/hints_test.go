package feed

import (
	"slices"
	"testing"
)

func FuzzHints(f *testing.F) {
	f.Add("other c1 d9223372036854775807")
	f.Add(" c  x -")
	f.Fuzz(func(t *testing.T, payload string) {
		sender, receiver := newHints(), newHints()
		heard := slices.DeleteFunc(receiver.read(payload), func(h hint) bool { return h.kind < 'a' || h.kind > 'z' })
		sent, rest := sender.payload(heard)
		if again := append(receiver.read(sent), rest...); !slices.Equal(again, heard) || len(sent) >= 8000 {
			t.Errorf("hints %v came through as %v", heard, again)
		}
		if own := sender.read(sent); own != nil {
			t.Errorf("a node heard its own hints %v", own)
		}
	})
}
