package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/items"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

var update = flag.Bool("update", false, "rewrite testdata/module/transcripts.jsonl")

func TestRecordedCasesWithAndWithoutTheCache(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		cached, uncached := testbed.Start(t, database, testbed.Scratch), testbed.Start(t, database, testbed.CacheOff)
		for _, c := range recordedCases(t) {
			t.Run(c.name, func(t *testing.T) {
				cached.T, uncached.T = t, t
				w := cached.Create()
				for i, step := range c.Steps {
					reply := step.send(w)
					for name, want := range step.Headers {
						if got := reply.Header.Get(name); got != want {
							t.Errorf("step %d: header %s is %q, want %q", i+1, name, got, want)
						}
					}
					if step.Expect == nil {
						continue
					}
					got := pinned(t, step.Get, reply.Body)
					if !json.Valid([]byte(reply.Body)) || rawjson.Canonical(got) != rawjson.Canonical(string(step.Expect)) {
						t.Fatalf("step %d, %s:\n got %s\nwant %s", i+1, step.Get, got, step.Expect)
					}
					if other := step.send(w.Via(uncached.Client)); other.Body != reply.Body {
						t.Fatalf("step %d, %s, without the cache:\n got %s\nwant %s", i+1, step.Get, other.Body, reply.Body)
					}
				}
			})
		}
	})
}

// transcript is one fold as the module's browser ABI takes it, for the test that runs it in Chromium.
type transcript struct {
	Name         string `json:"name"`
	Items        string `json:"items"`
	Alternatives string `json:"alternatives"`
	Messages     string `json:"messages"`
}

func TestRecordedHistoriesAreTheSameBytesNativelyAndInWazero(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch)
	var transcripts strings.Builder
	for _, c := range recordedCases(t) {
		w := server.Create()
		for i, step := range c.Steps {
			reply := step.send(w)
			route, err := url.Parse(step.Get)
			testbed.Must(t, err)
			if route.Path != "messages" || step.Expect == nil {
				continue
			}
			native := foldNatively(t, w, route.Query().Get("thread_ts"))
			native.Name = fmt.Sprintf("%s, step %d", c.name, i+1)
			if inWazero := reply.Get("messages").Raw; native.Messages != inWazero {
				t.Errorf("%s:\nnatively  %s\nin wazero %s", native.Name, native.Messages, inWazero)
			}
			testbed.Must(t, json.NewEncoder(&transcripts).Encode(native))
		}
	}
	testbed.Must(t, json.NewEncoder(&transcripts).Encode(editedTranscript(t, server)))
	const path = testdata + "module/transcripts.jsonl"
	if *update {
		testbed.Must(t, os.WriteFile(path, []byte(transcripts.String()), 0o644))
	}
	if committed, _ := os.ReadFile(path); string(committed) != transcripts.String() {
		t.Errorf("%s is stale; run this test with -update", path)
	}
}

// editedTranscript stands in for the recorded cases, whose writers make no edits.
func editedTranscript(t *testing.T, server *testbed.Server) transcript {
	edits := func(ids ...string) string {
		return strings.ReplaceAll(testbed.Entries(ids...), `"text of`, `"edit of`+`", "chatfold": {"edit": true}, "role": "`)
	}
	w := server.Create()
	w.Write("t1", "", testbed.Delta(testbed.Entries("u1", "a1")))
	w.Write("t2", "t1", testbed.Delta(edits("u1", "a2", "a2")))
	w.Write("t3", "t2", testbed.Snapshot(testbed.Entries("u1", "u2")))
	w.Write("t4", "t3", testbed.Delta(edits("a1")))
	wantJSON(t, "the edited chat", w.Get("/messages").Get("messages.#.[content,thread_ts]").Raw,
		`[["edit of","t1"],["edit of","t1"],["edit of","t2"],["text of u2","t3"]]`)
	native := foldNatively(t, w, "")
	native.Name = "edits"
	return native
}

// foldNatively folds a workflow's export from nothing, with plain inflating and no module.
func foldNatively(t testing.TB, w testbed.Workflow, threadTS string) transcript {
	view := fold.NewView(nil, nil)
	tree, values := fold.NewTree(view, 0), []string{}
	texts := w.ExportedTexts()
	for line := range strings.Lines(w.Get("/export").Body) {
		var write workload.Write
		var lineage struct {
			Namespace string `json:"checkpoint_ns"`
		}
		testbed.Must(t, json.Unmarshal([]byte(line), &write))
		testbed.Must(t, json.Unmarshal([]byte(line), &lineage))
		var blobs []fold.Blob
		for _, blob := range write.Blobs {
			values = append(values, rawjson.Trim(texts[len(values)].Text))
			blobs = append(blobs, fold.Blob{
				ID: int64(len(values)), ThreadTS: write.ThreadTS, Channel: blob.Channel, Version: blob.Version, Action: blob.Action,
			})
		}
		if write.Checkpoint != nil {
			tree.Add([]fold.Checkpoint{{ThreadTS: write.ThreadTS, ParentTS: write.ParentTS, Nested: lineage.Namespace != ""}}, blobs)
		}
	}
	chain := tree.Latest()
	if threadTS != "" {
		chain = tree.Chain(threadTS)
	}
	var folded history.History
	var sent []string
	for _, blob := range chain.Blobs {
		folded.Fold(blob, values[blob.ID-1])
		sent = append(sent, string(items.AppendBlob(nil, blob, view.Value(values[blob.ID-1]))))
	}
	alternatives := []byte("{}")
	if len(chain.Alternatives) > 0 {
		alternatives, _ = json.Marshal(chain.Alternatives)
	}
	return transcript{
		Items: `{"items":` + rawjson.List(sent) + "}", Alternatives: string(alternatives), Messages: folded.Messages(view, chain.Alternatives),
	}
}
