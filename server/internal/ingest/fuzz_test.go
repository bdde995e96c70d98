package ingest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/workload"
)

var fuzzLimits = Limits{Blob: 1 << 10, Inflated: 4 << 10, Body: 1 << 20, Depth: 8}

// FuzzBody checks that a body is either refused with a cause or holds only what can be stored and read
// back. A mutation would hardly hit on valid zlib, so each @ in the body stands for the packed text.
func FuzzBody(f *testing.F) {
	const start = `{"thread_ts":"t2","parent_ts":"t1","metadata":{"a":NaN},"current_thread":1,`
	for _, body := range []string{
		start + `"checkpoint":{"v":4},"channel_keys":["a"],"channel_blobs":[` +
			`{"channel":"ui_chat_log","version":1,"write_type":"json","step_action":"compaction","data":"@"}]}`,
		start + `"checkpoint":{"channel_values":{"\u00e9":[1],"é":null},"channel_versions":{"é":"1"}}}`,
		start + `"checkpoint_ns":"a:b","compressed_checkpoint":"@"}`,
		`{"thread_ts":"t1","checkpoint_writes":[{"task":"a","idx":-1,"channel":"c","write_type":"json","data":"\ud800"}]}`,
		`{"thread_ts":"t1","base":"t0","checkpoint_writes":[{"task":"a","idx":0,"channel":"c","write_type":"json","splice":"@"}]}`,
		start + `"checkpoint":{"v":4},"channel_blobs":[{"channel":"a","version":1,"write_type":"patch","step_action":"compaction","data":"@"}]}`,
		`{"pinned":true,"title_by_user":null,"feedback":[{"thread_ts":"t","message_id":"m","score":-1,"comment":"c","updated_at":"2020-01-01T00:00:00Z"}]}`,
		`{"past_runs":[{"id":"a","state":"lost"}],"latest_run":{"id":"b","state":"waiting","interrupts":[{"id":"i"}],"drafts":[]}}`,
		`{"key":"k","goal":"\u0000"}`,
	} {
		f.Add(body, `[{"message_id":"\ud800","content":[-Infinity,1e400]}]`)
		f.Add(body, `{"sources":[{"thread_ts":"t1"}],"copies":[[1,0,0,2]]}`+"\n[]")
		f.Add(body, ` {"channel_values":{"a":NaN}}`)
	}
	validator := NewValidator(fuzzLimits)
	f.Fuzz(func(t *testing.T, body, text string) {
		if strings.Contains(body, "@") {
			body = strings.ReplaceAll(body, "@", base64.StdEncoding.EncodeToString(workload.Pack(text)))
		}
		fields := func() Fields { parsed, _ := fuzzLimits.Parse("body", body); return parsed }
		if _, err := fuzzLimits.Parse("body", body); refused(t, err) {
			if json.Valid([]byte(body)) && strings.Contains(err.Error(), "not valid JSON") {
				t.Fatal("valid JSON was called invalid")
			}
			return
		}
		if d, err := fields().Description(); !refused(t, err) {
			wantNames(t, *cmp.Or(d.Key, new("")), *cmp.Or(d.Owner, new("")))
			wantValues(t, *cmp.Or(d.Goal, new("null")), *cmp.Or(d.Metadata, new("null")))
		}
		if batch, err := fields().PendingWrites(); !refused(t, err) {
			wantNames(t, batch.base)
			for _, spliced := range append(batch.splices, batch.patches...) {
				batch.writes[spliced.position].Data = `"once joined"`
			}
			for _, write := range batch.writes {
				wantNames(t, write.ThreadTS, write.Task, write.Channel, write.WriteType)
				wantValues(t, write.Data)
			}
		}
		if records, err := fields().Records(); !refused(t, err) {
			for _, run := range append(records.PastRuns, records.LatestRun) {
				wantNames(t, run.ID, run.ThreadTS)
				wantValues(t, cmp.Or(run.Error, "null"), cmp.Or(run.Interrupts, "[]"), cmp.Or(records.Drafts, "[]"))
			}
		}
		c, err := validator.Checkpoint(t.Context(), 1, fields())
		defer c.Release()
		if !refused(t, err) {
			wantStorable(t, c)
		}
	})
}

func refused(t *testing.T, err error) bool {
	var cause *refusal.Error
	if err != nil && (!errors.As(err, &cause) || cause.Status/100 != 4 || !utf8.ValidString(cause.Message)) {
		t.Fatalf("%q is no refusal", err)
	}
	return err != nil
}

func wantStorable(t *testing.T, c *Checkpoint) {
	wantNames(t, c.header.ThreadTS, c.header.ParentTS)
	wantNames(t, c.header.ChannelKeys...)
	var metadata, checkpoint map[string]json.RawMessage
	err := errors.Join(json.Unmarshal([]byte(c.header.Metadata), &metadata), json.Unmarshal([]byte(c.header.Checkpoint), &checkpoint))
	if err != nil || c.header.ThreadTS == "" || metadata == nil || checkpoint == nil || checkpoint["channel_values"] != nil {
		t.Fatalf("header %+v: %v", c.header, err)
	}
	for _, value := range c.values {
		wantValues(t, value.Value)
		wantNames(t, versionOf(c.versions, value.Name))
	}
	for i, blob := range c.blobs {
		wantNames(t, blob.Channel, blob.Version)
		if c.uploads[i].isSplice {
			wantValues(t, c.uploads[i].parts)
			continue
		} else if c.uploads[i].isPatch {
			for _, source := range c.uploads[i].patch.Sources {
				wantNames(t, source.ThreadTS, source.Channel, source.Version, source.Task)
			}
			continue
		}
		if blob.Outline.Size() != len(blob.Text) || len(blob.Text) > fuzzLimits.Inflated || len(c.uploads[i].data) > fuzzLimits.Blob {
			t.Fatalf("an upload of %d bytes gives %d, of which %d are cut", len(c.uploads[i].data), len(blob.Text), blob.Outline.Size())
		}
		wantValues(t, blob.Text)
	}
}

func wantNames(t *testing.T, names ...string) {
	for _, name := range names {
		if !utf8.ValidString(name) || strings.Contains(name, "\x00") || utf8.RuneCountInString(name) > MaxName {
			t.Fatalf("a database cannot hold the name %q", name)
		}
	}
}

func wantValues(t *testing.T, values ...string) {
	for _, value := range values {
		if !utf8.ValidString(value) || !json.Valid([]byte(value)) {
			t.Fatalf("%q is not JSON", value)
		}
	}
}
