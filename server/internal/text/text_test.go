package text_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// heap is one workflow's packs, in memory.
type heap struct {
	testing.TB
	catalog *text.Catalog
	packs   map[int64]store.Pack
	bytes   int
}

func newHeap(t testing.TB) *heap {
	return &heap{TB: t, catalog: text.NewCatalog(1), packs: map[int64]store.Pack{}}
}

func (h *heap) store(encoder *text.Encoder) {
	for _, pack := range encoder.Packs() {
		h.catalog.Add(pack)
		h.packs[pack.ID] = pack
		h.bytes += len(pack.Index) + len(pack.Data)
	}
}

func (h *heap) put(outline *text.Outline) text.Recipe {
	encoder := text.NewEncoder(h.catalog)
	recipe := text.Recipe{Data: encoder.Recipe(outline, "owner"), Row: "owner"}
	h.store(encoder)
	h.bytes += len(recipe.Data)
	return recipe
}

func (h *heap) read(recipes ...text.Recipe) ([]text.Text, error) {
	return new(text.Reader).Read(recipes, func(ids []int64, each func(int64, []byte) error) (err error) {
		for _, id := range ids {
			if pack, exists := h.packs[id]; exists {
				err = errors.Join(err, each(id, pack.Data))
			}
		}
		return err
	})
}

func (h *heap) text(recipe text.Recipe) text.Text {
	h.Helper()
	texts, err := h.read(recipe)
	if err != nil {
		h.Fatal(err)
	}
	return texts[0]
}

// cost stores a text, checks that it reads back, and returns the bytes that it added.
func (h *heap) cost(value string, cut func(string) *text.Outline) int {
	h.Helper()
	before := h.bytes
	if got := h.text(h.put(cut(value))).String(); got != value {
		h.Fatalf("%.200q read back as %.200q", value, got)
	}
	return h.bytes - before
}

func photo(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return base64.StdEncoding.EncodeToString(data)
}

func TestAChangeCostsLittleWhateverItsShape(t *testing.T) {
	author, random := workload.NewAuthor(1), rand.New(rand.NewPCG(1, 1))
	items := map[string]func(i int) string{
		"messages": func(int) string { return author.Message("user", 600) },
		"small objects": func(i int) string {
			return fmt.Sprintf(`{"text":"%d: the same words follow in every single one of these","ok":true}`, i)
		},
		"digits": func(int) string { return fmt.Sprint(random.IntN(10)) },
	}
	changes := map[string]func(list []string, item string) []string{
		"grows":       func(list []string, item string) []string { return append(list, item) },
		"slides":      func(list []string, item string) []string { return append(list[1:], item) },
		"is prefixed": func(list []string, item string) []string { return slices.Insert(list, 0, item) },
		"is edited":   func(list []string, item string) []string { list[random.IntN(len(list))] = item; return list },
	}
	for _, kind := range slices.Sorted(maps.Keys(items)) {
		for _, how := range slices.Sorted(maps.Keys(changes)) {
			var list []string
			for size := 0; size < 200_000; size += len(list[len(list)-1]) + 1 {
				list = append(list, items[kind](len(list)))
			}
			h := newHeap(t)
			nested := func() string { return `{"a": {"b": [1, {"c": ` + rawjson.List(list) + `}]}, "z": null}` }
			first, later := h.cost(nested(), text.Cut), 0
			const steps = 20
			for step := range steps {
				list = changes[how](list, items[kind](1e6+step))
				later += h.cost(nested(), text.Cut)
			}
			t.Logf("a list of %s that %s: %d bytes, then %d a change", kind, how, first, later/steps)
			if later/steps > 2000 {
				t.Errorf("a list of %s that %s costs %d bytes a change", kind, how, later/steps)
			}
		}
	}
}

func TestALongStringIsSharedWhenItGrowsOrIsEdited(t *testing.T) {
	author, h := workload.NewAuthor(1), newHeap(t)
	document := author.Text(300_000)
	h.cost(document, text.Cut)
	middle := 150_000 + strings.IndexByte(document[150_000:], ' ')
	for _, changed := range []string{document[:len(document)-1] + ` more"`, `"first ` + document[1:], document[:middle] + " new" + document[middle:]} {
		if cost := h.cost(changed, text.Cut); cost > 4000 {
			t.Errorf("the change cost %d bytes", cost)
		}
	}
}

func TestAMessageAndAnImageAreStoredOnceInAnyWrapping(t *testing.T) {
	words, image := workload.NewAuthor(1).Text(50_000), photo(1, 300_000)
	state := `[{"kwargs":{"content":[{"text":` + words + `},{"url":"data:image/png;base64,` + image + `"}]}}]`
	asGo, _ := json.Marshal(`{"value":` + state + `}`)
	h := newHeap(t)
	h.cost(state, text.Cut)
	for name, cost := range map[string]int{
		"the chat":                h.cost(`[{"message_type": "user", "content": `+words+`}]`, text.Cut),
		"an attachment":           h.cost(`{"mime_type":"image/png","data":"`+image+`"}`, text.Cut),
		"a pending write":         h.cost(rawjson.Quote(`{"path":"","value":`+state+`}`), text.CutQuoted),
		"a pending write from Go": h.cost(string(asGo), text.CutQuoted),
	} {
		if cost > 6000 {
			t.Errorf("%s cost %d bytes", name, cost)
		}
	}
}

func TestSnapshotsPassOverWhatTheyRepeat(t *testing.T) {
	author, h := workload.NewAuthor(1), newHeap(t)
	var log []string
	var snapshots text.Snapshots
	for range 60 {
		log = append(log, author.Reply())
		got := snapshots.Next(h.text(h.put(text.Cut(" " + rawjson.List(log) + "\n"))))
		if want := rawjson.List(log[max(0, len(log)-2):]); got != want {
			t.Fatalf("after %d items, got %d bytes, want %d", len(log), len(got), len(want))
		}
	}
}

func TestSnapshotsPassOverTheRestOfAWindow(t *testing.T) {
	author, h := workload.NewAuthor(1), newHeap(t)
	var log []string
	var snapshots text.Snapshots
	for range 60 {
		log = append(log[max(0, len(log)-18):], author.Reply(), author.Reply())
		if got, want := snapshots.Next(h.text(h.put(text.Cut(rawjson.List(log))))), rawjson.List(log[max(0, len(log)-3):]); got != want {
			t.Fatalf("of %d items, got %d bytes, want %d", len(log), len(got), len(want))
		}
	}
}

func TestSnapshotsLeaveOutOnlyItemsOfThePreviousOne(t *testing.T) {
	random, h := rand.New(rand.NewPCG(1, 1)), newHeap(t)
	items := []string{"1", "12", `"1,12"`, "[1,12]", "{}", `"` + strings.Repeat("long ", 40) + `"`, workload.NewAuthor(1).Reply()}
	var previous []string
	var snapshots text.Snapshots
	leftOut := 0
	for range 2000 {
		list := slices.Clone(previous[min(len(previous), random.IntN(4)):])
		for range random.IntN(4) {
			list = slices.Insert(list, max(0, len(list)-random.IntN(3)), items[random.IntN(len(items))])
		}
		value := []string{"[", "[", "[", " [", "[ "}[random.IntN(5)] + strings.Join(list, ",") + "]"
		got := rawjson.ItemsOf(snapshots.Next(h.text(h.put(text.Cut(value)))))
		skipped := len(list) - len(got)
		isNew := func(item string) bool { return !slices.Contains(previous, item) }
		if skipped < 0 || !slices.Equal(got, list[skipped:]) || slices.ContainsFunc(list[:skipped], isNew) {
			t.Fatalf("after %.20q, %.20q gave %.20q", previous, list, got)
		}
		previous, leftOut = list, leftOut+skipped
	}
	if leftOut < 1000 {
		t.Errorf("only %d items were left out", leftOut)
	}
}

func TestALargeTextCanBeStoredAheadInParts(t *testing.T) {
	h, value := newHeap(t), `"`+photo(1, 1<<20)+`"`
	outline, rounds := text.Cut(value), 0
	for ; h.catalog.Lacks([]*text.Outline{outline}, 100_000); rounds++ {
		encoder := text.NewEncoder(h.catalog)
		encoder.Prepare(outline, 100_000)
		h.store(encoder)
	}
	if cost := h.cost(value, text.Cut); rounds < 12 || rounds > 15 || cost > 100_000 {
		t.Errorf("%d rounds left %d bytes", rounds, cost)
	}
}

func TestDamageIsAnErrorAndNeverOtherText(t *testing.T) {
	author, random := workload.NewAuthor(1), rand.New(rand.NewPCG(1, 1))
	h, other := newHeap(t), newHeap(t)
	var log []string
	var recipe text.Recipe
	for range 12 {
		log = append(log, author.Message("user", 300))
		recipe = h.put(text.Cut(rawjson.List(log)))
		other.put(text.Cut(author.Message("user", 300)))
	}
	intact, errorsSeen := maps.Clone(h.packs), 0
	flipped := func(data []byte) []byte {
		data = bytes.Clone(data)
		data[random.IntN(len(data))] ^= 1 << random.IntN(8)
		return data
	}
	for round := range 2000 {
		h.packs = maps.Clone(intact)
		damaged, id := recipe, 1+random.Int64N(int64(len(intact)))
		switch round % 6 {
		case 0:
			h.packs[id] = store.Pack{Data: flipped(intact[id].Data)}
		case 1:
			h.packs[id] = other.packs[id]
		case 2:
			h.packs[id] = intact[id%int64(len(intact))+1]
		case 3:
			delete(h.packs, id)
		case 4:
			damaged.Data = flipped(recipe.Data)
		case 5:
			damaged.Row = "another row"
		}
		texts, err := h.read(damaged)
		if errors.Is(err, text.ErrDamaged) {
			errorsSeen++
		} else if err != nil || texts[0].String() != rawjson.List(log) {
			t.Fatalf("round %d read other text, with the error %v", round, err)
		}
	}
	if errorsSeen < 1800 {
		t.Errorf("only %d rounds hit anything", errorsSeen)
	}
}

func TestASweepErasesWhatNoTextUses(t *testing.T) {
	h := newHeap(t)
	stays, goes := `"`+photo(1, 500)+`"`, `"`+photo(2, 500)+`"`
	both, one := h.put(text.Cut("["+stays+","+goes+"]")), h.put(text.Cut(stays))
	sweep := text.NewSweep(1)
	sweep.Keep(h.text(one))
	last := h.packs[h.catalog.Last()]
	for id, pack := range h.packs {
		if sweep.Touches(pack) {
			h.packs[id], _, _ = sweep.Erase(pack)
		}
		if sweep.Touches(h.packs[id]) {
			t.Errorf("pack %d is not done", id)
		}
	}
	if _, err := h.read(both); !errors.Is(err, text.ErrDamaged) || h.text(one).String() != stays {
		t.Errorf("err = %v", err)
	}
	if h.catalog.Continue([]store.Pack{last, sweep.Mark(last.ID)}) {
		t.Error("a catalog went on past a sweep")
	}
}

func FuzzAnyTextReadsBack(f *testing.F) {
	long := strings.Repeat("word ", 30)
	f.Add(`[{"a":"`+long+`"},`, `1,2]`, `"x"]`, uint8(40))
	f.Add(`"{\"a\":\"\\n\u00e9\ud83d <\/`, long+`\"}"`, `\`, uint8(1))
	f.Add(`["`+long, `"]`, `x`, uint8(1))
	f.Add(`["`+long+`"`, `]`, `,"`+long+"\n\"]", uint8(1))
	f.Add(`"[\"\u003c\u2028`, `\"]"`, ``, uint8(1))
	f.Fuzz(func(t *testing.T, start, end, otherEnd string, repeats uint8) {
		start = strings.Repeat(start, int(repeats))
		h := newHeap(t)
		h.cost(start+end, text.CutQuoted)
		resumed := text.CutAfter(text.Cut(start+end), "", start+otherEnd, len(start))
		if got := h.text(h.put(resumed)).String(); got != start+otherEnd || resumed.Digest() != text.Cut(got).Digest() {
			t.Errorf("cutting after %d bytes differs from cutting anew", len(start))
		}
		slid := otherEnd + start[len(start)/3:] + end + otherEnd
		if repeated := text.CutAfter(text.Cut(start+end), start+end, slid, 0); h.text(h.put(repeated)).String() != slid ||
			repeated.Digest() != text.Cut(slid).Digest() {
			t.Error("copying the passages of an earlier text differs from cutting anew")
		}
		abridged := resumed.Abridged(text.Cut(start + end))
		if json.Valid([]byte(start+end)) && json.Valid([]byte(abridged)) != json.Valid([]byte(start+otherEnd)) {
			t.Errorf("%q is abridged to %q", start+otherEnd, abridged)
		}
	})
}

func FuzzReadingAnyBytes(f *testing.F) {
	h := newHeap(f)
	value := rawjson.List([]string{workload.NewAuthor(1).Message("user", 300)})
	recipe := h.put(text.Cut(value))
	f.Add(recipe.Data, h.packs[1].Data)
	f.Fuzz(func(t *testing.T, data, pack []byte) {
		h.packs[1] = store.Pack{Data: pack}
		if texts, err := h.read(text.Recipe{Data: data, Row: recipe.Row}); err == nil && texts[0].String() != value {
			t.Error("other text passed the seal")
		}
	})
}
