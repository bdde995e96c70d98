package rawjson

import (
	"slices"
	"strconv"
	"strings"
)

// Canonical returns bytes that two values share exactly when they are equal: white space, escapes
// and key order play no part, and numbers compare by their exact decimal value. It is not JSON.
func Canonical(value string) string { return canonical(value, decimal) }

// Same is equality as in Canonical, except that numbers must be spelled alike: to the Python
// program that reads a state back, 1 is not 1.0.
func Same(a, b string) bool {
	spelling := func(number string) string { return number }
	return a == b || canonical(a, spelling) == canonical(b, spelling)
}

func canonical(value string, number func(string) string) string {
	c := canonicalizer{text: value, number: number}
	c.out.text.Grow(len(value) + 8)
	c.value(0)
	return c.out.String()
}

// MaxDepth is the deepest nesting that a caller may allow. It keeps recursion within the stack.
const MaxDepth = 10_000

// canonicalizer reads its text once, however deep it nests.
type canonicalizer struct {
	text   string
	at     int
	number func(string) string
	out    rope
}

func (c *canonicalizer) value(depth int) {
	c.at = skipSeparators(c.text, c.at)
	if c.at == len(c.text) || depth > MaxDepth {
		c.at = len(c.text)
		return
	}
	start := c.at
	switch first := c.text[start]; first {
	case '[':
		c.out.add("[")
		for c.at++; goesOn(c.text, &c.at); {
			c.value(depth + 1)
		}
		c.out.add("]")
	case '{':
		c.object(depth)
	case '"':
		c.at = StringEnd(c.text, start)
		c.sized("s", Unquote(c.text[start:c.at]))
	default:
		c.at = literalEnd(c.text, start)
		if first == '-' || '0' <= first && first <= '9' {
			c.sized("d", c.number(c.text[start:c.at]))
		} else {
			c.out.add(c.text[start : start+1])
		}
	}
}

func (c *canonicalizer) object(depth int) {
	type member struct {
		key  string
		text strand
	}
	var members []member
	c.out.add("{")
	opening := c.out.open()
	for c.at++; goesOn(c.text, &c.at); {
		first, keyAt := c.out.begin(), c.out.text.Len()
		c.value(depth + 1)
		key := c.out.text.String()[keyAt:]
		c.value(depth + 1)
		members = append(members, member{key, c.out.strandFrom(first)})
	}
	slices.SortStableFunc(members, func(a, b member) int { return strings.Compare(a.key, b.key) })
	var kept []strand
	for i, member := range members {
		if i+1 == len(members) || members[i+1].key != member.key {
			kept = append(kept, member.text)
		}
	}
	c.out.close(opening, kept)
	c.out.add("}")
}

func (c *canonicalizer) sized(kind, text string) {
	c.out.add(kind, strconv.Itoa(len(text)), ":", text)
}

// decimal spells a number as its significant digits and a power of ten.
func decimal(number string) string {
	unsigned, negative := strings.CutPrefix(number, "-")
	// Not strings.ToLower, whose Unicode tables would add to the module.
	mantissa, power, hasPower := strings.Cut(unsigned, "e")
	if !hasPower {
		mantissa, power, hasPower = strings.Cut(unsigned, "E")
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0"
	}
	exponent, err := strconv.ParseInt(power, 10, 62)
	if hasPower && err != nil {
		return number
	}
	exponent += int64(len(digits) - len(significant) - len(fraction))
	if negative {
		significant = "-" + significant
	}
	return significant + "e" + strconv.FormatInt(exponent, 10)
}
