package rawjson

import (
	"slices"
	"strconv"
	"strings"
)

// Canonical returns bytes that two values share exactly when they are equal: white space, escapes
// and key order play no part, and numbers compare by their exact decimal value. It is not JSON.
func Canonical(value string) string {
	c := canonicalizer{text: value, number: decimal}
	return string(c.value(nil, 0))
}

// Same is equality as in Canonical, except that numbers must be spelled alike: to the Python
// program that reads a state back, 1 is not 1.0.
func Same(a, b string) bool {
	if a == b {
		return true
	}
	spelling := func(number string) string { return number }
	left, right := canonicalizer{text: a, number: spelling}, canonicalizer{text: b, number: spelling}
	return slices.Equal(left.value(nil, 0), right.value(nil, 0))
}

// MaxDepth is the deepest nesting that a caller may allow. It keeps recursion within the stack.
const MaxDepth = 10_000

// canonicalizer reads its text once, however deep it nests.
type canonicalizer struct {
	text   string
	at     int
	number func(string) string
}

func (c *canonicalizer) value(out []byte, depth int) []byte {
	c.at = skipSeparators(c.text, c.at)
	if c.at == len(c.text) || depth > MaxDepth {
		c.at = len(c.text)
		return out
	}
	start := c.at
	switch first := c.text[start]; first {
	case '[':
		out = append(out, '[')
		for c.at++; c.more(); {
			out = c.value(out, depth+1)
		}
		return append(out, ']')
	case '{':
		return c.object(out, depth)
	case '"':
		c.at = StringEnd(c.text, start)
		return appendSized(out, 's', Unquote(c.text[start:c.at]))
	default:
		c.at = literalEnd(c.text, start)
		if first == '-' || '0' <= first && first <= '9' {
			return appendSized(out, 'd', c.number(c.text[start:c.at]))
		}
		return append(out, first)
	}
}

func (c *canonicalizer) object(out []byte, depth int) []byte {
	members := map[string][]byte{}
	var keys []string
	for c.at++; c.more(); {
		key := string(c.value(nil, depth+1))
		keys = append(keys, key)
		members[key] = c.value(nil, depth+1)
	}
	slices.Sort(keys)
	out = append(out, '{')
	for _, key := range slices.Compact(keys) {
		out = append(append(out, key...), members[key]...)
	}
	return append(out, '}')
}

// more reports whether the open list or object goes on, and else steps past its end.
func (c *canonicalizer) more() bool {
	c.at = skipSeparators(c.text, c.at)
	if c.at == len(c.text) {
		return false
	}
	if closes(c.text[c.at]) {
		c.at++
		return false
	}
	return true
}

func appendSized(out []byte, kind byte, text string) []byte {
	out = strconv.AppendInt(append(out, kind), int64(len(text)), 10)
	return append(append(out, ':'), text...)
}

// decimal spells a number as its significant digits and a power of ten.
func decimal(number string) string {
	unsigned, negative := strings.CutPrefix(strings.ToLower(number), "-")
	mantissa, power, hasPower := strings.Cut(unsigned, "e")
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
