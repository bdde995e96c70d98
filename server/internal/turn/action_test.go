package turn

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/turn/format"
	"github.com/chatfold/chatfold/server/internal/turn/langchain"
)

func sending(mimeType, data string) string {
	return fmt.Sprintf(`{"type":"send","id":"1","attachments":[{"name":"f","mime_type":%q,"data":%q}]}`, mimeType, base64.StdEncoding.EncodeToString([]byte(data)))
}

func TestAFilesTypeComesFromItsBytes(t *testing.T) {
	for _, c := range []struct{ claimed, data, want, wantData string }{
		{"image/jpeg", "\x89PNG\r\n\x1a\n", "image/png", ""},
		{"", "%PDF-1.7", "application/pdf", ""},
		{"application/pdf", "\r\n%PDF-1.7", "application/pdf", ""},
		{"image/png", "only words", "text/plain", ""},
		{"text/csv", "a,b\r\n", "text/csv", ""},
		{"text/csv", "\uFEFFa,b", "text/csv", "a,b"},
	} {
		a, err := parseAction(sending(c.claimed, c.data), false)
		if err != nil || a.files[0].MIMEType != c.want || c.wantData != "" && string(a.files[0].Data) != c.wantData {
			t.Errorf("%q as %s: %+v, %v", c.data, c.claimed, a.files, err)
		}
	}
}

func TestAFileThatModelsCannotReadIsRefusedWithItsCause(t *testing.T) {
	for data, cause := range map[string]string{"caf\xe9;1": "Save it as UTF-8", "\xff\xfea\x00": "Save it as UTF-8", "PK\x03\x04\x00": "Only images"} {
		if _, err := parseAction(sending("text/csv", data), false); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v", data, err)
		}
		if _, err := parseAction(sending("text/csv", data), true); err != nil {
			t.Errorf("%q, for an application that takes any: %v", data, err)
		}
	}
}

func FuzzAction(f *testing.F) {
	for _, seed := range []string{
		sending("image/png", "GIF89a"), `{"type":"send","id":"1","text":"\ud800","from":"\u0000","workflow":"7"}`, `[]`,
		`{"type":"edit","id":"1","text":[],"thread_ts":"t","message_id":7}`, `{"type":"retry","id":"1","run":"r"}`,
		`{"type":"answer","id":"1","run":"r","answers":{"a":null}}`, `{"type":"rename","title":" "}`, `{"type":"send","attachments":[null]}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		body, err := rawjson.Clean(rawjson.Trim(body), 512)
		if err != nil {
			return
		}
		a, err := parseAction(body, false)
		if refused := new(refusal.Error); err != nil && (!errors.As(err, &refused) || refused.Code == "" || refused.Status >= http.StatusInternalServerError) {
			t.Errorf("%s is refused with %v", body, err)
		} else if err == nil && !rawjson.IsObject(langchain.Python.UserMessage(a.newMessageID(), a.text, a.files)) {
			t.Errorf("%s gives no message", body)
		}
	})
}

func FuzzDraftUpdates(f *testing.F) {
	f.Add(`[{"draft":"d","events":["a<thi",{"content":"nk>\ud83c","tool_call_chunks":[{"index":0,"name":"t"}]}]}]`, `{"d":{"parts":1,"words":"text","calls":{"0":null}}}`)
	f.Add(`[{"draft":"d","running":{"type":"tool"}},{"draft":"d","drop":true}]`, `{"d":null}`)
	service := &Service{Formats: map[string]format.Format{"f": langchain.JavaScript}}
	f.Fuzz(func(t *testing.T, updates, memo string) {
		item, err := rawjson.Clean(updates, 512)
		if err != nil {
			return
		}
		if changes, memo, err := service.Changes(ingest.Updates{Format: "f", Memo: memo, List: item}); err == nil && (!rawjson.IsList(changes) || !rawjson.IsObject(memo.Memo)) {
			t.Errorf("%s gives %s and %s", item, changes, memo.Memo)
		}
	})
}
