package rawjson

// Prune removes, from lists at any depth, each object that has a member for which drops is true. If the
// value itself is such an object, the result is null. Only members that are not lists or objects are put
// to drops. What a repeated key overrode is gone from the text too.
func Prune(value string, drops func(Member) bool) string {
	if !IsList(value) && !IsObject(value) {
		return value
	}
	p := pruner{text: value, drops: drops}
	p.out.text.Grow(len(value))
	if !p.value(0) {
		return Null
	}
	return p.out.String()
}

// pruner reads its text once, however deep it nests.
type pruner struct {
	text  string
	at    int
	drops func(Member) bool
	out   rope
}

// value writes the next value, and reports whether a list would keep it.
func (p *pruner) value(depth int) (kept bool) {
	p.at = skipSeparators(p.text, p.at)
	switch {
	case p.at == len(p.text) || depth > MaxDepth:
		p.at = len(p.text)
		return false
	case p.text[p.at] == '[':
		p.list(depth)
		return true
	case p.text[p.at] == '{':
		return p.object(depth)
	default:
		p.out.add(p.scalar())
		return true
	}
}

func (p *pruner) scalar() string {
	start := p.at
	if p.text[start] == '"' {
		p.at = StringEnd(p.text, start)
	} else {
		p.at = literalEnd(p.text, start)
	}
	return p.text[start:p.at]
}

func (p *pruner) list(depth int) {
	p.out.add("[")
	separator := ""
	for p.at++; goesOn(p.text, &p.at); {
		before := p.out.open()
		if p.text[p.at] == '{' {
			p.out.begin()
		}
		p.out.add(separator)
		if p.value(depth + 1) {
			separator = ","
		} else {
			p.out.close(before, nil)
		}
	}
	p.out.add("]")
}

func (p *pruner) object(depth int) (kept bool) {
	type written struct {
		comma, text strand
		drops       bool
	}
	var members []written
	last := map[string]int{}
	p.out.add("{")
	opening := p.out.open()
	for p.at++; goesOn(p.text, &p.at); {
		comma := p.out.strandFrom(p.out.begin())
		p.out.add(",")
		first, key := p.out.begin(), p.scalar()
		p.out.add(key, ":")
		member := Member{Name: Unquote(key), Key: key, Value: p.memberValue(depth)}
		last[member.Name] = len(members)
		members = append(members, written{comma, p.out.strandFrom(first), member.Value != "" && p.drops(member)})
	}
	counts := make([]bool, len(members))
	for _, i := range last {
		counts[i] = true
	}
	var strands []strand
	kept = true
	for i, member := range members {
		if counts[i] {
			strands, kept = append(strands, member.comma, member.text), kept && !member.drops
		}
	}
	p.out.close(opening, strands[min(1, len(strands)):])
	p.out.add("}")
	return kept
}

// memberValue writes a member's value, and returns it unless it is a list or an object.
func (p *pruner) memberValue(depth int) string {
	start := skipSeparators(p.text, p.at)
	p.value(depth + 1)
	if value := p.text[start:p.at]; !IsList(value) && !IsObject(value) {
		return value
	}
	return ""
}
