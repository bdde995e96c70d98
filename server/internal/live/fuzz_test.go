package live

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/auth"
)

// FuzzMessage checks that what a client sends is either refused with a reason that a close frame can
// hold, or opens no more than its token does.
func FuzzMessage(f *testing.F) {
	authority := auth.New([]string{"service"}, []string{"service"})
	reader, err := authority.Reader(auth.Workflow{ID: 1}, time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC))
	if err != nil {
		f.Fatal(err)
	}
	hub := &Hub{Options: Options{Authority: authority, ReaderChannels: []string{"status"}}}
	tree := fold.NewTree(nil, 0)
	tree.Add([]fold.Checkpoint{{ThreadTS: "t1"}}, []fold.Blob{{ID: 1, ThreadTS: "t1", Channel: fold.ChatChannel, Action: fold.Delta}})
	latest := tree.Latest()

	f.Add(`{"type":"subscribe","token":"` + reader + `","cursor":null,"fold":"client","channels":["status"]}`)
	f.Add(`{"type":"subscribe","token":"service","channels":["plan","\u00e9"],` +
		`"cursor":{"thread_ts":"t1","max_blob_id":1,"blob_count":1,"digest":"` + latest.Cursor.Digest + `"}}`)
	f.Add(`{"type":"fold","fold":"client","fold_version":1}`)
	f.Add(`{"type":"token","token":"a.b.c"}`)
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parseMessage([]byte(text))
		var grant auth.Grant
		if err == nil && !m.isKnown() {
			return
		} else if err == nil {
			m.asksForRuns()
			grant, err = hub.authorize(m.Token, 1, m.Channels)
		}
		if err != nil {
			var why *closeError
			if !errors.As(err, &why) || !slices.Contains([]int{closeBadMessage, closeBadToken}, why.code) ||
				len(why.reason) > 123 || strings.ContainsFunc(why.reason, func(r rune) bool { return r > unicode.MaxASCII }) {
				t.Fatalf("%q is no reason to close with", err)
			}
			return
		}
		if grant.Service != (m.Token == "service") {
			t.Fatalf("token %q has the grant %+v", m.Token, grant)
		}
		for _, channel := range m.Channels {
			if channel == fold.ChatChannel || strings.Contains(channel, "\x00") || !grant.Service && channel != "status" {
				t.Fatalf("channel %q was allowed", channel)
			}
		}
		cursor := m.cursor()
		if keep := tree.Keep(cursor, latest); cursor.BlobCount < 0 || keep > 0 && cursor.Digest != latest.Cursor.Digest {
			t.Fatalf("cursor %+v was believed", cursor)
		}
	})
}
