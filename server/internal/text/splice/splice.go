// Package splice builds a snapshot from new text and parts of an earlier value, so that a writer need not
// upload what the server holds.
package splice

import (
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
)

var (
	// ErrNoBase means that the earlier value lacks what a part names.
	ErrNoBase = errors.New("names what its base does not have")
	// ErrTooLarge means that the parts together pass the caller's limit.
	ErrTooLarge = errors.New("is too large")
)

// Join returns the text that a splice stands for, which may not be JSON. The splice is valid JSON: a list of
// strings, which are literal text, and of objects {path, count}, which name text of the base. The base is
// valid JSON, or empty if there is none. Reserve hears of the memory that is needed, and may refuse it.
// Errors never quote either text.
func Join(splice, base string, limit int, reserve func(bytes int) error) (string, error) {
	j := joiner{root: &value{text: base}, limit: limit, reserve: reserve}
	return j.join(splice)
}

// State is a base of several channels' values. Each path into it begins with a channel's name.
type State map[string]*value

// Add takes a channel's value, which is valid JSON.
func (s State) Add(channel, text string) { s[channel] = &value{text: text} }

// Lacking gives each channel that a splice names, unless the state has it by then.
func (s State) Lacking(splice string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, part := range rawjson.Items(splice) {
			for _, step := range rawjson.Items(rawjson.Members(part).Get("path")) {
				if channel := rawjson.Unquote(step); rawjson.IsString(step) && s[channel] == nil && !yield(channel) {
					return
				}
				break
			}
		}
	}
}

// Join is like the function of that name.
func (s State) Join(splice string, limit int, reserve func(bytes int) error) (string, error) {
	j := joiner{state: s, limit: limit, reserve: reserve}
	return j.join(splice)
}

func (j *joiner) join(splice string) (string, error) {
	if !rawjson.IsList(splice) {
		return "", errors.New("must be a list of parts")
	}
	// The first round only measures.
	if err := j.addAll(splice); err != nil {
		return "", err
	}
	if err := j.reserve(j.size); err != nil {
		return "", err
	}
	j.out = new(strings.Builder)
	j.out.Grow(j.size)
	j.size = 0
	err := j.addAll(splice)
	return j.out.String(), err
}

// NeedsBase is false for a splice of literal text alone.
func NeedsBase(splice string) bool {
	for _, part := range rawjson.Items(splice) {
		if !rawjson.IsString(part) {
			return true
		}
	}
	return false
}

type joiner struct {
	root        *value // nil if the base is a state
	state       State
	out         *strings.Builder
	size, limit int
	reserve     func(bytes int) error
}

func (j *joiner) write(texts ...string) error {
	for _, text := range texts {
		j.size += len(text)
		if j.size > j.limit {
			return ErrTooLarge
		} else if j.out != nil {
			j.out.WriteString(text)
		}
	}
	return nil
}

func (j *joiner) addAll(splice string) error {
	number := 0
	for _, part := range rawjson.Items(splice) {
		if err := j.add(part); err != nil {
			return fmt.Errorf("part %d %w", number, err)
		}
		number++
	}
	return nil
}

func (j *joiner) add(part string) error {
	if rawjson.IsString(part) {
		return j.write(rawjson.Unquote(part))
	}
	fields := rawjson.Members(part)
	if !rawjson.IsList(fields.Get("path")) {
		return errors.New("must be a string, or an object with a path")
	}
	var parent *value
	at, place := j.root, 0
	for _, step := range rawjson.Items(fields.Get("path")) {
		if at == nil {
			if !rawjson.IsString(step) {
				break
			} else if at = j.state[rawjson.Unquote(step)]; at == nil {
				return ErrNoBase
			}
			continue
		}
		err := at.takeApart(j.reserve)
		if err == nil {
			place, err = at.find(step)
		}
		if err != nil {
			return err
		}
		parent, at = at, at.child(place)
	}
	switch {
	case at == nil:
		return errors.New("must have a path that begins with a channel's name")
	case at.text == "":
		return ErrNoBase
	case !fields.Has("count"):
		return j.write(at.text)
	}
	count, err := strconv.Atoi(fields.Get("count"))
	if err != nil || count < 0 || parent == nil {
		return errors.New("must have a count of 0 or more, and with it a path that ends in an index or a key")
	}
	return j.addRun(parent, place, count)
}

// addRun writes some neighbouring items of a list, or members of an object.
func (j *joiner) addRun(parent *value, first, count int) (err error) {
	if count > parent.length()-first {
		return ErrNoBase
	}
	for i := first; i < first+count && err == nil; i++ {
		comma := ","
		if i == first {
			comma = ""
		}
		if rawjson.IsObject(parent.text) {
			err = j.write(comma, parent.members[i].Key, ":", parent.members[i].Value)
		} else {
			err = j.write(comma, parent.item(i))
		}
	}
	return err
}

// value is a part of the base. It is taken apart once, however many paths lead through it.
type value struct {
	text     string
	items    [][2]uint32 // where each item of a list starts and ends
	members  rawjson.Object
	places   map[string]int // of the members, by name
	children map[int]*value // nil until it is taken apart
}

func (v *value) takeApart(reserve func(bytes int) error) error {
	if v.children != nil {
		return nil
	}
	// Counting commas and colons, those in strings too, costs no memory and errs on the safe side.
	const perValue, perItem, perMember, mostMembers = 512, 8, 128, 2_000_000
	needed := perItem * strings.Count(v.text, ",")
	if rawjson.IsObject(v.text) {
		needed = perMember * strings.Count(v.text, ":")
	}
	if needed > perMember*mostMembers {
		return ErrNoBase // so its writer sends it whole
	}
	if err := reserve(perValue + needed); err != nil {
		return err
	}
	v.children, v.members = map[int]*value{}, rawjson.Members(v.text)
	for offset, item := range rawjson.Items(v.text) {
		v.items = append(v.items, [2]uint32{uint32(offset), uint32(offset + len(item))})
	}
	v.places = make(map[string]int, len(v.members))
	for i, member := range v.members {
		v.places[member.Name] = i
	}
	return nil
}

func (v *value) length() int { return len(v.items) + len(v.members) }

func (v *value) item(i int) string { return v.text[v.items[i][0]:v.items[i][1]] }

// find returns the place of the item or member that a step of a path names.
func (v *value) find(step string) (int, error) {
	if rawjson.IsString(step) {
		if place, exists := v.places[rawjson.Unquote(step)]; exists {
			return place, nil
		}
		return 0, ErrNoBase
	}
	index, err := strconv.Atoi(step)
	if err != nil || index < 0 {
		return 0, errors.New("must have a path of keys and of indexes from 0")
	} else if index >= len(v.items) {
		return 0, ErrNoBase
	}
	return index, nil
}

func (v *value) child(place int) *value {
	if v.children[place] == nil {
		if rawjson.IsObject(v.text) {
			v.children[place] = &value{text: v.members[place].Value}
		} else {
			v.children[place] = &value{text: v.item(place)}
		}
	}
	return v.children[place]
}
