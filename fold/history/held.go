package history

import (
	"encoding/binary"
	"slices"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// Held answers whether a set of entries already has an entry of a snapshot. For an entry with an id
// that is one lookup in keys. One without an id is a pattern, which matches any entry that agrees with
// it on each of its fields. For those, fields are numbered and indexed, so that only the entries that
// share the pattern's rarest value are compared.
type Held struct {
	keys    map[string]struct{}
	waiting []string // texts that are not indexed yet, as no pattern has been asked for since they came

	// Each distinct field name, and each distinct name with its value, has a number.
	numbers map[string]int32
	entries []fields
	having  map[int32][]int32 // indexes into entries, by the number of a name with its value
	answers map[string]answer
}

// anyEntry is a number that no field has. Every entry is listed under it.
const anyEntry = 0

// fields is an entry's fields that are not null, sorted.
type fields struct{ names, values []int32 }

// answer is how far the search for one pattern got, so that asking again costs only what is new.
type answer struct {
	found    bool
	searched int32 // entries before this index do not match
}

// NewHeld returns an empty set.
func NewHeld() *Held {
	return &Held{
		keys:    map[string]struct{}{},
		numbers: map[string]int32{},
		having:  map[int32][]int32{},
		answers: map[string]answer{},
	}
}

// Add puts entries into the set.
func (h *Held) Add(entries ...Entry) {
	for _, entry := range entries {
		h.keys[entry.Key] = struct{}{}
		h.waiting = append(h.waiting, entry.Text)
	}
}

// Has reports whether the set holds the entry: by its key, or if it has none, by all of its fields.
func (h *Held) Has(entry Entry) bool {
	if entry.Key != "" {
		_, ok := h.keys[entry.Key]
		return ok
	}
	h.indexWaiting()
	wanted, nulls := h.split(entry.Text)
	key := patternKey(wanted.values, nulls)
	known := h.answers[key]
	if !known.found {
		known = answer{found: h.search(wanted.values, nulls, known.searched), searched: int32(len(h.entries))}
		h.answers[key] = known
	}
	return known.found
}

func (h *Held) indexWaiting() {
	for _, text := range h.waiting {
		entry, nulls := h.split(text)
		for _, value := range append(entry.values, anyEntry) {
			h.having[value] = append(h.having[value], int32(len(h.entries)))
		}
		h.entries = append(h.entries, entry)
		// Most entries come back unchanged, and then need no search.
		h.answers[patternKey(entry.values, nulls)] = answer{found: true}
	}
	h.waiting = nil
}

// search looks for an entry with all these values and none of these names, among those that have
// the rarest of the values.
func (h *Held) search(values, nulls []int32, from int32) bool {
	candidates := h.having[anyEntry]
	for _, value := range values {
		if len(h.having[value]) < len(candidates) {
			candidates = h.having[value]
		}
	}
	start, _ := slices.BinarySearch(candidates, from)
	return slices.ContainsFunc(candidates[start:], func(i int32) bool {
		return !slices.ContainsFunc(values, func(value int32) bool { return !inSorted(h.entries[i].values, value) }) &&
			!slices.ContainsFunc(nulls, func(name int32) bool { return inSorted(h.entries[i].names, name) })
	})
}

// split numbers an entry's fields, stamps aside, and returns the names of the null ones apart.
func (h *Held) split(text string) (entry fields, nulls []int32) {
	for _, member := range rawjson.Members(text).Without(threadField, parentField, countField) {
		name := rawjson.Canonical(member.Key)
		if member.Value == rawjson.Null {
			nulls = append(nulls, h.number(name))
			continue
		}
		entry.names = append(entry.names, h.number(name))
		entry.values = append(entry.values, h.number(name+rawjson.Canonical(member.Value)))
	}
	slices.Sort(entry.names)
	slices.Sort(entry.values)
	slices.Sort(nulls)
	return entry, nulls
}

func (h *Held) number(text string) int32 {
	number, ok := h.numbers[text]
	if !ok {
		number = int32(len(h.numbers) + 1)
		h.numbers[text] = number
	}
	return number
}

func patternKey(values, nulls []int32) string {
	var key []byte
	for _, number := range slices.Concat(values, nulls) {
		key = binary.AppendUvarint(key, uint64(number))
	}
	return string(key)
}

func inSorted(numbers []int32, number int32) bool {
	_, found := slices.BinarySearch(numbers, number)
	return found
}
