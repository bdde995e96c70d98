package host

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/rawjson"
)

// An outline is what the module gets in the place of an item: JSON that folds just as the item would, without
// its bulk. A property test holds it to that.
//
// A long value becomes a digest of its canonical form. What counts as long depends on that form and on the
// field's name alone, so two values of a field have equal outlines exactly when they are equal.
const (
	// An item of up to shortItem bytes is its own outline.
	shortItem = 512
	// longKeyValue is more than the canonical form of any value in a short item.
	longKeyValue = 8 * shortItem
	longValue    = 64
	// digestMark is in no UTF-8 text.
	digestMark = "\xff"
)

// outlineOf is enough to find an item's key.
func outlineOf(text string) string {
	switch {
	case len(text) <= shortItem:
		return text
	case rawjson.IsObject(text):
		return shortened(rawjson.MembersWhere(text, history.IsKeyField))
	default:
		return rawjson.Null
	}
}

// outlineOfFields is also enough to match an entry by its fields, with another such outline.
func outlineOfFields(entry string) string { return shortened(rawjson.Members(entry)) }

func shortened(members rawjson.Object) string {
	for i, member := range members {
		long := longValue
		if history.IsKeyField(member.Name) {
			long = longKeyValue
		}
		if canonical := rawjson.Canonical(member.Value); len(canonical) > long {
			members[i].Value = digestOf(canonical)
		}
		if len(member.Name) > longValue {
			members[i].Key = digestOf(member.Name)
		}
	}
	return members.String()
}

func digestOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return `"` + digestMark + hex.EncodeToString(sum[:16]) + `"`
}

// item is one item of a blob's list.
type item struct {
	text, outline string
	key           string // of the outline, and only in a snapshot
	byFields      bool   // it is an entry of a snapshot, and has no id
}

func newItem(text string, action history.Action) item {
	i := item{text: text, outline: outlineOf(text)}
	if action == history.Snapshot && rawjson.IsObject(text) {
		i.key = history.NewEntry(i.outline).Key
		i.byFields = i.key == ""
	}
	if i.byFields {
		i.outline = outlineOfFields(text)
	}
	return i
}

// wholeKey takes the key of the item's outline, which is the item's own unless a digest stands in it.
func (i *item) wholeKey(key string) string {
	if strings.Contains(key, digestMark) {
		return history.NewEntry(i.text).Key
	}
	return key
}

// part is a blob, or a run of a large one's items.
type part struct {
	blob  *history.Blob
	items []item
	other string // the outline of a value that is not a list

	valueSize int  // of the blob, which the items keep alive
	isDense   bool // entries are nearly all of that, and need no copy of their own
}

// newPart leaves out those items of a snapshot that have been seen. Whatever the rule for matching, an item
// matches what an item of the very same text added or matched.
func newPart(blob *history.Blob, value string, seen map[string]struct{}) part {
	p, entryBytes := part{blob: new(*blob), valueSize: len(value)}, 0
	if !rawjson.IsList(value) {
		p.other = outlineOf(value)
	}
	if blob.Action != history.Snapshot {
		seen = nil
	}
	for _, text := range rawjson.Items(value) {
		if _, found := seen[text]; !found {
			p.items = append(p.items, newItem(text, blob.Action))
		}
		if rawjson.IsObject(text) {
			entryBytes += len(text)
		}
	}
	p.isDense = blob.Action == history.Delta && entryBytes >= max(len(value), blob.InflatedSize)/16*15
	return p
}

func (p part) matchesFields() bool {
	return slices.ContainsFunc(p.items, func(i item) bool { return i.byFields })
}

// cost also counts a little for the value, which bounds the memory of a batch.
func (p part) cost() int {
	cost := costPerItem + len(p.other) + p.valueSize/8
	for _, item := range p.items {
		cost += costPerItem + len(item.outline)
	}
	return cost
}

// value is the part as the module gets it.
func (p part) value() string {
	if p.other != "" {
		return p.other
	}
	outlines := make([]string, len(p.items))
	for i, item := range p.items {
		outlines[i] = item.outline
	}
	return rawjson.List(outlines)
}

func (p part) emptyStep() history.Step {
	return history.Step{BlobID: p.blob.ID, ThreadTS: p.blob.ThreadTS, ParentTS: p.blob.ParentTS}
}

// fill puts the texts back into the step that the module made of the part's value. Within a blob, items with
// one outline are all added or none, so each entry is the next item that has its outline.
func (p part) fill(outlined history.Step) (step history.Step, complete bool) {
	step = p.emptyStep()
	step.Clears, step.Entries = outlined.Clears, outlined.Entries
	rest := p.items
	for i, entry := range step.Entries {
		at := slices.IndexFunc(rest, func(i item) bool { return i.outline == entry.Text })
		if at < 0 {
			return step, false
		}
		entry = history.Entry{Text: rest[at].text, Key: strings.Clone(rest[at].wholeKey(entry.Key))}
		if !p.isDense {
			entry.Text = strings.Clone(entry.Text) // or one new entry would keep its whole snapshot alive
		}
		step.Entries[i], rest = entry, rest[at+1:]
	}
	return step, true
}
