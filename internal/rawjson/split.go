// Package rawjson takes JSON text apart and compares it without decoding it, so that numbers and
// escapes reach a reader as they were written. Except for Clean, its functions expect valid JSON:
// other text gives some result, and never a panic.
//
// Validating is left to segmentio's library, which uses vector instructions. Splitting is our own, since a library's walk reads
// every string to its end byte by byte.
package rawjson

import (
	"iter"
	"slices"
	"strings"
)

// Null is the JSON text of null.
const Null = "null"

// Trim removes the white space around a value. The other functions take trimmed values.
func Trim(text string) string { return strings.Trim(text, " \t\r\n") }

// IsList reports whether the value is an array.
func IsList(value string) bool { return strings.HasPrefix(value, "[") }

// IsObject reports whether the value is an object.
func IsObject(value string) bool { return strings.HasPrefix(value, "{") }

// IsString reports whether the value is a string.
func IsString(value string) bool { return strings.HasPrefix(value, `"`) }

// Inside returns the text between the brackets of a list or an object.
func Inside(value string) string {
	if len(value) < 2 {
		return ""
	}
	return Trim(value[1 : len(value)-1])
}

// Items yields the offset and the text of each item of a list, and nothing for another value.
func Items(list string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		if IsList(list) {
			eachValue(list, yield)
		}
	}
}

// ItemsOf collects the items of a list.
func ItemsOf(list string) []string {
	var items []string
	for _, item := range Items(list) {
		items = append(items, item)
	}
	return items
}

// Member is one key of an object, with its value.
type Member struct {
	Name  string // the key, decoded
	Key   string // the key as written, with its quotes
	Value string
}

// Object is the members of an object in their written order, each name once.
type Object []Member

// Members splits an object. Of a repeated key the last counts. Another value has no members.
func Members(value string) Object { return MembersWhere(value, func(string) bool { return true }) }

// MembersWhere is Members for the wanted names alone. Its memory is that of its result.
func MembersWhere(value string, wanted func(name string) bool) Object {
	if !IsObject(value) {
		return nil
	}
	var few [16]Member // on the stack, so that a few wanted members take little memory
	members := Object(few[:0])
	key, dropRepeatsAt := "", 1024
	eachValue(value, func(_ int, text string) bool {
		if key == "" {
			key = text
			return true
		}
		if name := Unquote(key); wanted(name) {
			members = append(members, Member{Name: name, Key: key, Value: text})
		}
		if len(members) == dropRepeatsAt {
			members = members.lastOfEach()
			dropRepeatsAt = max(dropRepeatsAt, 4*len(members))
		}
		key = ""
		return true
	})
	members = members.lastOfEach()
	const stamps = 2 // which a message appends
	return append(make(Object, 0, len(members)+stamps), members...)
}

func (o Object) lastOfEach() Object {
	const smallObject = 24 // below this, comparing all pairs beats building a map
	if len(o) <= smallObject && !o.repeats() {
		return o
	}
	last := make(map[string]int, len(o))
	for i, member := range o {
		last[member.Name] = i
	}
	kept := o[:0]
	for i, member := range o {
		if last[member.Name] == i {
			kept = append(kept, member)
		}
	}
	return kept
}

func (o Object) repeats() bool {
	for i := range o {
		if o[:i].Has(o[i].Name) {
			return true
		}
	}
	return false
}

// Has reports whether the object has the key, even with a null value.
func (o Object) Has(name string) bool {
	return slices.ContainsFunc(o, func(m Member) bool { return m.Name == name })
}

// Get returns a key's value. An absent key reads as null.
func (o Object) Get(name string) string {
	for i := range o {
		if o[i].Name == name {
			return o[i].Value
		}
	}
	return Null
}

// Without removes the named keys in place.
func (o Object) Without(names ...string) Object {
	return slices.DeleteFunc(o, func(m Member) bool { return slices.Contains(names, m.Name) })
}

// With appends a key that the object does not have.
func (o Object) With(name, value string) Object {
	return append(o, Member{Name: name, Key: Quote(name), Value: value})
}

// String writes the object as JSON.
func (o Object) String() string {
	size := 2
	for _, member := range o {
		size += len(member.Key) + len(member.Value) + 2
	}
	var text strings.Builder
	text.Grow(size)
	text.WriteByte('{')
	for i, member := range o {
		if i > 0 {
			text.WriteByte(',')
		}
		text.WriteString(member.Key)
		text.WriteByte(':')
		text.WriteString(member.Value)
	}
	text.WriteByte('}')
	return text.String()
}

// List writes items as a JSON array.
func List(items []string) string { return "[" + strings.Join(items, ",") + "]" }

// Each yields the name and the value of every member of an object, repeated ones too. Unlike Members, it allocates nothing.
func Each(object string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		if !IsObject(object) {
			return
		}
		key := ""
		eachValue(object, func(_ int, text string) bool {
			if key == "" {
				key = text
				return true
			}
			name := Unquote(key)
			key = ""
			return yield(name, text)
		})
	}
}
