package workload

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Author writes messages whose text compresses about as well as a real chat's, spelled as Python would.
type Author struct {
	random  *rand.Rand
	phrases []string
	pick    *rand.Zipf
	written int
}

// NewAuthor returns an author. Different seeds give different text and ids.
func NewAuthor(seed uint64) *Author {
	const letters = "eeeetttaaooiinnsshrrdlcumwfgypb"
	random := rand.New(rand.NewPCG(seed, 0))
	odd := []string{`na\u00efve`, `\u65e5\u672c\u8a9e`, `\ud83d\ude42`, `\"quoted\"`, `a\\b`, `\n\n`, "`code`", "<b>"}
	words := append(odd, odd...)
	for range 1500 {
		word := make([]byte, 2+random.IntN(8))
		for i := range word {
			word[i] = letters[random.IntN(len(letters))]
		}
		words = append(words, string(word))
	}
	a := &Author{random: random, phrases: make([]string, 2500)}
	for i := range a.phrases {
		for range 1 + random.IntN(5) {
			a.phrases[i] += words[random.IntN(len(words))] + " "
		}
	}
	a.pick = rand.NewZipf(random, 1.001, 3, uint64(len(a.phrases)-1))
	return a
}

// Text returns a JSON string of about so many bytes.
func (a *Author) Text(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(a.phrases[a.pick.Uint64()])
	}
	return `"` + strings.TrimSuffix(text.String(), " ") + `"`
}

// Message returns an entry of a type, with about so many bytes of text. A user's holds context that
// the view must hide.
func (a *Author) Message(kind string, size int) string {
	n := a.written
	a.written++
	content, tool, context := a.Text(size), "null", "null"
	switch kind {
	case "tool":
		tool = fmt.Sprintf(`{"name": "read_file", "args": {"path": "app/file_%d.rb"}, "tool_response": %s}`, n, content)
		content = a.Text(60)
	case "user":
		context = fmt.Sprintf(`[{"category": "file", "id": "file-%d", "content": %s}, `+
			`{"category": "orbit_context", "id": "internal", "content": "INTERNAL-ONLY-%[1]d"}]`, n, a.Text(80))
	}
	return fmt.Sprintf(`{"message_type": %q, "message_sub_type": null, "content": %s, "timestamp": "2026-09-16T%02d:%02d:%02d+00:00", `+
		`"status": "success", "correlation_id": null, "tool_info": %s, "additional_context": %s, "message_id": "%[1]s-%016[8]x%016[9]x"}`,
		kind, content, 12+n/3600%12, n/60%60, n%60, tool, context, a.random.Uint64(), a.random.Uint64())
}

// Varied returns a message of a size that is usual for its type.
func (a *Author) Varied(kind string) string {
	usual := map[string]float64{"user": 200, "agent": 1900, "tool": 6170}[kind]
	return a.Message(kind, int(usual*(0.3+1.4*a.random.Float64())))
}

// Reply returns an agent's or a tool's message.
func (a *Author) Reply() string { return a.Varied([]string{"agent", "tool"}[a.random.IntN(2)]) }
