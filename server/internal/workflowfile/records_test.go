package workflowfile

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func cut(text string) (found []string) {
	source := newRecords(strings.NewReader(text), 1<<20)
	for {
		record, _, err := source.next()
		if err != nil {
			return found
		}
		found = append(found, string(record))
	}
}

// FuzzRecords cuts any text to its end, and finds an object again in each way that a file may hold it.
func FuzzRecords(f *testing.F) {
	f.Add(`{"a":"}\"\\","b":[{},"]"]}`)
	f.Add("[{\"a\n]]\xff\xfe")
	f.Fuzz(func(t *testing.T, text string) {
		cut(text)
		var pretty bytes.Buffer
		if !strings.HasPrefix(text, "{") || json.Indent(&pretty, []byte(text), "", " ") != nil || pretty.Len() > 1<<20 {
			return
		}
		for _, object := range []string{strings.TrimSpace(text), strings.TrimSpace(pretty.String())} {
			file := object + "\r\n\ufeff[" + object + ",\n" + object + "][]" + object
			if got := cut(file); !slices.Equal(got, slices.Repeat([]string{object}, 4)) {
				t.Errorf("%q was cut into %q", file, got)
			}
		}
	})
}
