package ingest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/segmentio/asm/base64"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/refusal"
)

// Fields reads one object of a request. It keeps the first fault, and later reads give zero values.
type Fields struct {
	members rawjson.Object
	path    string // how the object's fields are named in a fault
	fault   *error
}

// Parse checks a request's body, which a fault calls by this name. An empty one has no fields.
func (l Limits) Parse(name, body string) (Fields, error) {
	body = rawjson.Trim(strings.TrimPrefix(body, "\ufeff"))
	if body == "" {
		body = "{}"
	}
	body, err := l.clean(name, body, 1) // the limit on nesting is for each field
	if err == nil && !rawjson.IsObject(body) {
		err = refusal.Invalid("%s must be a JSON object", name)
	}
	f := Fields{fault: &err}
	f.members = f.split(name, body)
	return f, err
}

// split takes an object apart, unless it has so many keys that this would cost far more than its text.
func (f Fields) split(name, object string) rawjson.Object {
	if rawjson.IsObject(object) && rawjson.Exceeds(object, maxKeys) {
		f.fail(refusal.Invalid("%s has more than the limit of %d keys", name, maxKeys))
		return nil
	}
	return rawjson.Members(object)
}

// Members returns a copy of the object's fields.
func (f Fields) Members() rawjson.Object { return slices.Clone(f.members) }

// SizeWithout counts the bytes of all fields but some.
func (f Fields) SizeWithout(names ...string) (size int) {
	for _, member := range f.members {
		if !slices.Contains(names, member.Name) {
			size += len(member.Value)
		}
	}
	return size
}

func (l Limits) clean(field, text string, outerLevels int) (string, error) {
	text, err := rawjson.Clean(text, l.Depth+outerLevels)
	if errors.Is(err, rawjson.ErrTooDeep) {
		return "", refusal.Invalid("%s nests deeper than the limit of %d levels (--max-depth)", field, l.Depth)
	} else if err != nil {
		return "", refusal.Invalid("%s %v", field, err)
	}
	return text, nil
}

// Err returns the first fault.
func (f Fields) Err() error { return *f.fault }

// Has reports whether a field is there and not null.
func (f Fields) Has(name string) bool { return f.members.Get(name) != rawjson.Null }

func (f Fields) fail(err error) {
	if *f.fault == nil {
		*f.fault = err
	}
}

func (f Fields) invalid(name, format string, args ...any) {
	f.fail(refusal.Invalid("%s %s", f.path+name, fmt.Sprintf(format, args...)))
}

func (f Fields) require(names ...string) {
	for _, name := range names {
		if !f.Has(name) {
			f.invalid(name, "is missing")
		}
	}
}

// raw returns a field's text if it is of the kind that is checks for, and "" if it is absent.
func (f Fields) raw(name, kind string, is func(string) bool) string {
	if !f.Has(name) {
		return ""
	}
	if value := f.members.Get(name); is(value) {
		return value
	}
	f.invalid(name, "must be %s", kind)
	return ""
}

func (f Fields) text(name string) string {
	return rawjson.Unquote(f.raw(name, "a string", rawjson.IsString))
}

func (f Fields) optionalName(name string, limit int) string {
	text := f.text(name)
	f.fail(CheckName(f.path+name, text, limit))
	return text
}

func (f Fields) name(name string) string {
	f.require(name)
	text := f.optionalName(name, MaxName)
	if text == "" {
		f.invalid(name, "is empty")
	}
	return text
}

// CheckName refuses what a database could not store as a name, or would not compare.
func CheckName(field, name string, limit int) error {
	if strings.Contains(name, "\x00") || !utf8.ValidString(name) {
		return refusal.Invalid("%s must be Unicode text without NUL", field)
	}
	if utf8.RuneCountInString(name) > limit {
		return refusal.Invalid("%s is longer than the limit of %d characters", field, limit)
	}
	return nil
}

// Integer reads a whole number, which is 0 if absent. 7.0 and "7" are 7, as other tools may spell it.
func (f Fields) Integer(name string) int64 {
	text := f.members.Get(name)
	if rawjson.IsString(text) {
		text = rawjson.Unquote(text)
	} else if whole, fraction, _ := strings.Cut(text, "."); strings.Trim(fraction, "0") == "" {
		text = whole
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil && f.Has(name) {
		f.invalid(name, "must be an integer of 64 bits")
	}
	return number
}

func (f Fields) base64(name string, limit int, flag string) []byte {
	text := f.text(name)
	if text == "" {
		f.invalid(name, "is missing or empty")
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		f.invalid(name, "is not base64")
	} else if len(data) > limit {
		f.fail(refusal.TooLarge("%s is larger than the limit of %d bytes (%s)", f.path+name, limit, flag))
	}
	return data
}

// list returns a list's items, and nil if it is absent.
func (f Fields) list(name string, limit int) []string {
	value := f.raw(name, "a list", rawjson.IsList)
	if value == "" {
		return nil
	}
	items := []string{}
	for _, item := range rawjson.Items(value) {
		items = append(items, item)
		if len(items) > limit {
			f.invalid(name, "has more than the limit of %d items", limit)
			return nil
		}
	}
	return items
}

// item reads one object of a list.
func (f Fields) item(list string, i int, value string) Fields {
	path := f.path + list + "[" + strconv.Itoa(i) + "]."
	name := path[:len(path)-1]
	if !rawjson.IsObject(value) {
		f.fail(refusal.Invalid("%s must be an object", name))
	}
	return Fields{members: f.split(name, value), path: path, fault: f.fault}
}
