package redact

import (
	"bytes"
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
	count = bytes.Count(data, []byte(r.text))
	if err != nil || count == 0 {
		return escaped, 0
	}
	mark := (Mark + strings.Repeat(" ", len(r.text)))[:len(r.text)]
	return prefix + base64.StdEncoding.EncodeToString(bytes.ReplaceAll(data, []byte(r.text), []byte(mark))), count
}
