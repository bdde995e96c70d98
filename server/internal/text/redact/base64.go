package redact

import (
	"encoding/base64"
	"strings"
)

// inBase64 redacts a string that is base64, alone or as a data URL: an attached file, or the msgpack in which
// GitLab's gateway sends pending writes. Such formats count their bytes, so the mark is cut or padded to the
// text's length.
func (r *Redactor) inBase64(escaped string) (redacted string, count int) {
	prefix, encoded := "", escaped
	if strings.HasPrefix(escaped, "data:") {
		if before, after, isURL := strings.Cut(escaped, ";base64,"); isURL {
			prefix, encoded = before+";base64,", after
		}
	}
	if strings.Contains(encoded, " ") {
		return escaped, 0 // most strings, and at once
	}
	data, err := base64.StdEncoding.DecodeString(unescape(encoded))
	if err != nil {
		return escaped, 0
	}
	redacted, found := r.inBytes(string(data))
	if len(found) == 0 {
		return escaped, 0
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(redacted)), len(found)
}

// inBytes redacts decoded data, which may be JSON or hold some. The stretches come in no order.
func (r *Redactor) inBytes(data string) (redacted string, found []stretch) {
	r.searched += len(data)
	found = r.occurrences(data)
	data = replace(data, found, markOfLength)
	underEscapes := r.matches(data)
	return replace(data, underEscapes, markOfLength), append(found, underEscapes...)
}

func markOfLength(length int) string { return (Mark + strings.Repeat(" ", length))[:length] }
