package bench

import (
	"cmp"
	"flag"
	"go/build"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

var proseFile = flag.String("prose", "", "a text for all messages of BenchmarkSearch")

// speaker reads a text aloud, and starts over at its end. Goroutines may share it.
type speaker struct {
	words []string
	mutex sync.Mutex
	next  int
}

// englishSpeaker reads Newton's Opticks, which comes with Go.
func englishSpeaker(b *testing.B) *speaker {
	text, err := os.ReadFile(cmp.Or(*proseFile, filepath.Join(build.Default.GOROOT, "src/testdata/Isaac.Newton-Opticks.txt")))
	testbed.Must(b, err)
	return &speaker{words: strings.Fields(string(text))}
}

// tirelessSpeaker has enough to say for 100,000 messages. A few of its 50,000 made-up words are common and most are
// rare, as in a language.
func tirelessSpeaker(b *testing.B) *speaker {
	if *proseFile != "" {
		return englishSpeaker(b)
	}
	const letters = "eeeeeeettttaaaaooooiiiinnnnsssshhhrrrddllccuummwfggyppbvkjxqz"
	random, vocabulary := rand.New(rand.NewPCG(1, 2)), make([]string, 50_000)
	for rank := range vocabulary {
		for range 2 + min(rank/30, 3) + random.IntN(5) {
			vocabulary[rank] += string(letters[random.IntN(len(letters))])
		}
	}
	s, ranks := &speaker{words: make([]string, 4_000_000)}, rand.NewZipf(random, 1.1, 2, 49_999)
	for i := range s.words {
		s.words[i] = vocabulary[ranks.Uint64()]
	}
	return s
}

func (s *speaker) say(words int) string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.next += words; s.next > len(s.words) {
		s.next = words
	}
	return strings.Join(s.words[s.next-words:s.next], " ")
}

// vocabulary returns the words that have nothing but small letters, the commonest first.
func (s *speaker) vocabulary() []string {
	counts := map[string]int{}
	for _, word := range s.words {
		counts[word]++
	}
	maps.DeleteFunc(counts, func(word string, _ int) bool { return strings.TrimFunc(word, unicode.IsLower) != "" })
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
}
