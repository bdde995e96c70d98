package aisdk

import (
	"regexp"
	"slices"
	"strings"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// view takes out of values what readers may not see. A tool's output or a data part may hold a subagent's whole
// message or result, so it looks at every depth.
type view struct{ showsReasoning bool }

var (
	providerFields = []string{"providerMetadata", "callProviderMetadata", "resultProviderMetadata", "providerOptions"}
	tokenCount     = regexp.MustCompile(`(?i)^(total|input|output|reasoning|cached_?input|prompt|completion)_?tokens$`)
)

// isUsage spares a member of that name which counts no tokens, such as a disk's.
func isUsage(member rawjson.Member) bool {
	return strings.HasSuffix(strings.ToLower(member.Name), "usage") &&
		slices.ContainsFunc(parseObject(member.Value), func(inner rawjson.Member) bool { return tokenCount.MatchString(inner.Name) })
}

func (v view) hides(part object) bool { return !v.showsReasoning && part.text("type") == "reasoning" }

// value returns the same text unless something is left out.
func (v view) value(raw string) string {
	mayHide := func(word string) bool { return strings.Contains(raw, word) }
	if !slices.ContainsFunc([]string{"roviderMetadata", "providerOptions", "okens", `"reasoning"`}, mayHide) {
		return raw
	}
	return v.filtered(raw, 0)
}

// filtered reads each level once more, so it gives up on what is nested deeply.
func (v view) filtered(raw string, depth int) string {
	const deepest = 32
	switch {
	case !rawjson.IsObject(raw) && !rawjson.IsList(raw):
		return raw
	case depth > deepest:
		return rawjson.Null
	case rawjson.IsObject(raw):
		members := slices.DeleteFunc(parseObject(raw), func(member rawjson.Member) bool {
			return slices.Contains(providerFields, member.Name) || isUsage(member)
		})
		for i := range members {
			members[i].Value = v.filtered(members[i].Value, depth+1)
		}
		return members.String()
	}
	var items []string
	for _, item := range rawjson.Items(raw) {
		if !v.hides(parseObject(item)) {
			items = append(items, v.filtered(item, depth+1))
		}
	}
	return rawjson.List(items)
}

// part returns a copy. A call's arguments stay whole, since a reader may have to approve them.
func (v view) part(part object) (visible object) {
	for _, member := range part {
		if member.Name != "input" && member.Name != "rawInput" && member.Name != "text" {
			member.Value = v.value(member.Value)
		}
		if !slices.Contains(providerFields, member.Name) {
			visible = append(visible, member)
		}
	}
	return visible
}

// metadata is where the AI SDK's guide puts usage, whole or as single counts.
func (v view) metadata(raw string) string {
	if raw = v.value(raw); !rawjson.IsObject(raw) {
		return raw
	}
	return slices.DeleteFunc(parseObject(raw), func(member rawjson.Member) bool {
		return tokenCount.MatchString(member.Name) || member.Name == "usage" || member.Name == "totalUsage"
	}).String()
}
