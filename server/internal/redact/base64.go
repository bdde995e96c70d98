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
	content := string(data)
	content, count = strings.ReplaceAll(content, r.text, markOfLength(len(r.text))), strings.Count(content, r.text)
	// The data may be JSON, or hold some.
	content, underEscapes := replace(content, r.matches(content), markOfLength)
	count += underEscapes
	if count == 0 {
		return escaped, 0
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(content)), count
}

func markOfLength(length int) string { return (Mark + strings.Repeat(" ", length))[:length] }
