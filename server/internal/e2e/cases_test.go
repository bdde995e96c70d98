package e2e

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

const testdata = "../../../testdata/"

// recordedCase is a file of testdata/conformance, whose README gives the format.
type recordedCase struct {
	name  string
	Steps []recordedStep
}

type recordedStep struct {
	Write, Body, Expect json.RawMessage
	Get, Post           string
	Status              int
	Headers             map[string]string
}

func recordedCases(t *testing.T) (cases []recordedCase) {
	files, _ := filepath.Glob(testdata + "conformance/*.json")
	for _, file := range files {
		text, err := os.ReadFile(file)
		testbed.Must(t, err)
		c := recordedCase{name: strings.TrimSuffix(filepath.Base(file), ".json")}
		testbed.Must(t, json.Unmarshal(text, &c))
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		t.Fatal("no recorded cases")
	}
	return cases
}

// send replays a step, and checks its status.
func (s recordedStep) send(w testbed.Workflow) testbed.Reply {
	w.T.Helper()
	status, method, route, body := http.StatusOK, http.MethodGet, s.Get, ""
	if s.Write != nil {
		status, method, route, body = http.StatusCreated, http.MethodPost, "checkpoints", onTheWire(string(s.Write))
	} else if s.Post != "" {
		method, route, body = http.MethodPost, s.Post, string(s.Body)
	}
	if s.Status != 0 {
		status = s.Status
	}
	return w.Expect(status, method, w.Path("/"+route), body)
}

func packed(text string) string {
	return `"` + base64.StdEncoding.EncodeToString(workload.Pack(text)) + `"`
}

func unpacked(t testing.TB, quoted string) string {
	data, err := base64.StdEncoding.DecodeString(rawjson.Unquote(quoted))
	testbed.Must(t, err)
	return inflated(t, data)
}

func inflated(t testing.TB, data []byte) string {
	reader, err := zlib.NewReader(bytes.NewReader(data))
	testbed.Must(t, err)
	text, err := io.ReadAll(reader)
	testbed.Must(t, err)
	return string(text)
}

func mapList(list string, change func(rawjson.Object) rawjson.Object) string {
	items := rawjson.ItemsOf(list)
	for i := range items {
		items[i] = change(rawjson.Members(items[i])).String()
	}
	return rawjson.List(items)
}

func onTheWire(write string) string {
	body := rawjson.Members(write)
	for i, field := range body {
		if field.Name == "compressed_checkpoint" && rawjson.IsObject(field.Value) {
			body[i].Value = packed(field.Value)
		} else if field.Name == "channel_blobs" && rawjson.IsList(field.Value) {
			body[i].Value = mapList(field.Value, func(blob rawjson.Object) rawjson.Object {
				if blob.Has("text") {
					blob = blob.With("data", packed(rawjson.Unquote(blob.Get("text"))))
				} else if blob.Has("value") {
					blob = blob.With("data", packed(blob.Get("value")))
				}
				return blob.Without("text", "value")
			})
		}
	}
	return body.String()
}

// pinned reduces a reply to the part that the cases record.
func pinned(t testing.TB, route, body string) string {
	withoutNulls := func(o rawjson.Object) rawjson.Object {
		return slices.DeleteFunc(o, func(m rawjson.Member) bool { return m.Value == rawjson.Null })
	}
	messages := func(o rawjson.Object) rawjson.Object {
		list := mapList(o.Get("messages"), withoutNulls)
		return o.Without("messages", "total", "incomplete").With("messages", list)
	}
	row := func(o rawjson.Object) rawjson.Object {
		if text := o.Get("compressed_checkpoint"); text != rawjson.Null {
			o = o.Without("compressed_checkpoint").With("compressed_checkpoint", unpacked(t, text))
		}
		writes := mapList(o.Get("checkpoint_writes"), func(write rawjson.Object) rawjson.Object { return write.Without("id") })
		return withoutNulls(o.Without("id", "epoch", "incomplete", "checkpoint_writes").With("checkpoint_writes", writes))
	}
	switch path, _, _ := strings.Cut(route, "?"); path {
	case "messages":
		return messages(rawjson.Members(body)).String()
	case "branches":
		return mapList(body, messages)
	case "checkpoints":
		return mapList(body, row)
	case "checkpoints/by_thread_ts":
		return row(rawjson.Members(body)).String()
	}
	return body
}
