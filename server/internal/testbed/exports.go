package testbed

import (
	"encoding/base64"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/text/patch"
)

// ExportedText is a blob's JSON, or a pending write's data.
type ExportedText struct {
	patch.Source
	Text string
}

// ExportedTexts reads an export's blobs and pending writes in their order, with each patch applied.
func (w Workflow) ExportedTexts() (all []ExportedText) {
	w.T.Helper()
	earlier := map[patch.Source]string{}
	add := func(source patch.Source, value string, isPatch bool) {
		if isPatch {
			parsed, err := patch.Parse(value)
			Must(w.T, err)
			value, err = parsed.Apply(func(use func(int, text.Text)) error {
				for i, source := range parsed.Sources {
					source.Content = false
					use(i, text.Uncut(earlier[source]))
				}
				return nil
			})
			Must(w.T, err)
		}
		all, earlier[source] = append(all, ExportedText{source, value}), value
	}
	inflated := func(packed gjson.Result) string {
		data, err := base64.StdEncoding.DecodeString(packed.Str)
		Must(w.T, err)
		value, err := inflate.Reserved(data, 1<<30, func(int) error { return nil })
		Must(w.T, err)
		return value
	}
	for line := range strings.Lines(w.Get("/export").Body) {
		threadTS := gjson.Get(line, "thread_ts").Str
		for _, blob := range gjson.Get(line, "channel_blobs").Array() {
			action := fold.Action(blob.Get("step_action").Str)
			source := patch.Source{ThreadTS: threadTS, Channel: blob.Get("channel").Str, Version: blob.Get("version").Str, Action: action}
			add(source, inflated(blob.Get("data")), blob.Get("write_type").Str == "patch")
		}
		for _, write := range gjson.Get(line, "checkpoint_writes").Array() {
			source := patch.Source{ThreadTS: threadTS, Task: write.Get("task").Str, Index: write.Get("idx").Int()}
			if packed := write.Get("patch"); packed.Exists() {
				add(source, inflated(packed), true)
			} else {
				add(source, write.Get("data").Raw, false)
			}
		}
	}
	return all
}
