package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// routeCall is a valid call, given a workflow with the checkpoint t1.
type routeCall struct {
	method, path, body string
	status             int
	readers            bool
}

func (r routeCall) send(w testbed.Workflow, status int) testbed.Reply {
	w.T.Helper()
	return w.Expect(status, r.method, strings.NewReplacer("/{id}", w.Path(""), "{attachment}", attachmentID, "{share}", "none").Replace(r.path), r.body)
}

const attachmentID = "f1"

// attachment is the blob of a file, which routeCalls expect their workflow to have.
func attachment(id, mimeType, data string) workload.Blob {
	value := fmt.Sprintf(`{"mime_type":%q,"data":%q}`, mimeType, base64.StdEncoding.EncodeToString([]byte(data)))
	return workload.NewBlob(fold.AttachmentChannel, id, fold.Snapshot, value)
}

var baseCalls = []routeCall{
	{"POST", "", "{}", 201, false},
	{"GET", "", "", 200, false},
	{"GET", "/usage?until=2020-01-01T00:00:00Z", "", 200, false},
	{"GET", "/feedback?since=2020-01-01T00:00:00Z", "", 200, false},
	{"GET", "/titles?workflows=1,99", "", 200, true},
	{"DELETE", "?owner=ann", "", 204, false},
	{"POST", "/tokens", `{"owner":"ann"}`, 201, false},
	{"POST", "/turns", `{"format":"langchain.js","key":"turns","holder":"h","action":{"type":"send","id":"1","text":"a"}}`, 200, false},
	{"POST", "/turns/import", `{"format":"ag-ui","key":"imported","messages":[]}`, 200, false},
	{"POST", "/actions", `{"type":"stop","workflow":99999}`, 404, false},
	{"POST", "/drafts", `{"runs":[{"workflow":1,"run":"r","from":0,"to":0}]}`, 200, false},
}

// routeCalls are all of one workflow's routes but the socket.
var routeCalls = []routeCall{
	{"GET", "/{id}", "", 200, true},
	{"POST", "/{id}/checkpoints", checkpointBody("t2", "t1", wholeState(`{"status":"idle"}`)), 201, false},
	{"POST", "/{id}/checkpoint_writes_batch", `{"thread_ts":"t1","checkpoint_writes":[` + pendingWrite("a", 0, `"x"`) + "]}", 200, false},
	{"GET", "/{id}/checkpoints", "", 200, false},
	{"GET", "/{id}/checkpoints/by_thread_ts?thread_ts=t1", "", 200, false},
	{"GET", "/{id}/messages", "", 200, true},
	{"GET", "/{id}/branches?thread_ts=t1", "", 200, true},
	{"GET", "/{id}/attempts", "", 200, true},
	{"GET", "/{id}/attachments/{attachment}", "", 200, true},
	{"GET", "/{id}/trace", "", 200, false},
	{"GET", "/{id}/export", "", 200, false},
	{"POST", "/{id}/redactions", `{"text":"sk-12345678"}`, 200, false},
	{"POST", "/{id}/tokens", "{}", 201, false},
	{"POST", "/{id}/shares", "", 201, false},
	{"DELETE", "/{id}/shares/{share}", "", 204, false},
	{"DELETE", "/{id}/shares", "", 204, false},
	{"POST", "/{id}/runs", `{"id":"r","holder":"h"}`, 201, false},
	{"POST", "/{id}/runs/stop", "{}", 200, false},
	{"POST", "/{id}/runs/end", `{"run":"r","state":"waiting","interrupts":[{"id":"i","value":1}]}`, 200, false},
	{"POST", "/{id}/turns/events", `{"format":"ag-ui","run":"r","events":[]}`, 409, false},
	{"POST", "/{id}/turns/close", `{"format":"langchain.js","run":"r"}`, 200, false},
	{"POST", "/{id}/turns/end", `{"format":"langchain.js","run":"r","state":"finished"}`, 200, false},
	{"POST", "/{id}/writes", `{"writes":[{"end":{"format":"langchain.js","run":"r","state":"finished"}}]}`, 200, false},
	{"POST", "/{id}/records", `{"past_runs":[{"id":"p","state":"lost"}],"latest_run":{"id":"l","state":"finished"}}`, 200, false},
	{"GET", "/{id}/run", "", 200, true},
	{"GET", "/{id}/events", "", 200, false},
	{"POST", "/{id}/audit_events", `{"events":[{"type":"ai_session_ended"}]}`, 200, false},
	{"PATCH", "/{id}", `{"title":"A title","status_event":"start"}`, 200, false},
	{"DELETE", "/{id}", "", 204, false},
}

func signedToken(t testing.TB, method jwt.SigningMethod, key any, claims jwt.MapClaims) string {
	t.Helper()
	token, err := jwt.NewWithClaims(method, claims).SignedString(key)
	testbed.Must(t, err)
	return token
}

func readerClaims(life time.Duration, workflows ...int64) jwt.MapClaims {
	return jwt.MapClaims{"workflows": workflows, "iat": time.Now().Unix(), "exp": time.Now().Add(life).Unix()}
}

func TestEveryRouteWithEveryToken(t *testing.T) {
	t.Parallel()
	calls := slices.Concat(baseCalls, routeCalls)
	for _, pattern := range api.Patterns() {
		// The sockets and GraphQL have tests of their own.
		if strings.Contains(pattern, api.Base) && !strings.HasSuffix(pattern, "/subscribe") && !slices.ContainsFunc(calls, func(r routeCall) bool {
			path, _, _ := strings.Cut(r.path, "?")
			return r.method+" "+api.Base+path == pattern
		}) {
			t.Errorf("no call tries %s", pattern)
		}
	}
	server := testbed.Start(t, testbed.SQLite(t))
	w, other := server.Create(), server.Create()
	w.Write("t1", "", testbed.Delta(testbed.Entries("u1")), attachment(attachmentID, "text/plain", "notes"))
	w.Messages() // a cached history must not get past authorization
	key, good := []byte(testbed.Token), readerClaims(time.Hour, w.ID)
	reader, stranger := w.Reader(), w.Via(other.Reader().Client)
	own, others := strings.Split(reader.Token, "."), strings.Split(stranger.Token, ".")
	changed := func(claim string, value any) string {
		claims := readerClaims(time.Hour, w.ID)
		claims[claim] = value
		return signedToken(t, jwt.SigningMethodHS256, key, claims)
	}
	extended := jwt.NewWithClaims(jwt.SigningMethodHS256, good)
	extended.Header["crit"], extended.Header["once"] = []string{"once"}, true
	critical, err := extended.SignedString(key)
	testbed.Must(t, err)
	undated := jwt.MapClaims{"workflows": good["workflows"], "owner": "ann", "exp": good["exp"]}
	foreign := jwt.MapClaims{"owner": "ann", "aud": "billing", "exp": good["exp"]}

	for token, named := range map[string]string{
		"":                                      "",
		testbed.Token + "x":                     "not valid",
		testbed.Token[1:]:                       "not valid",
		own[0] + "." + own[1] + "." + others[2]: "not valid",
		signedToken(t, jwt.SigningMethodHS256, []byte("another key"), good):               "not valid",
		signedToken(t, jwt.SigningMethodHS256, []byte{}, good):                            "not valid",
		signedToken(t, jwt.SigningMethodHS512, key, good):                                 "not valid",
		signedToken(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, good):     "not valid",
		signedToken(t, jwt.SigningMethodHS256, key, readerClaims(-time.Second, w.ID)):     "expired",
		signedToken(t, jwt.SigningMethodHS256, key, jwt.MapClaims{"workflows": []int{1}}): "no exp",
		signedToken(t, jwt.SigningMethodHS256, key, undated):                              "no iat",
		signedToken(t, jwt.SigningMethodHS256, key, foreign):                              "aud",

		changed("iat", nil):                    "no iat",
		changed("iat", time.Now().UnixMilli()): "future",
		changed("aud", []string{}):             "aud",
		critical:                               "crit",
	} {
		wrong := w.Via(w.With(token))
		for _, call := range calls {
			wantRefusal(t, call.send(wrong, http.StatusUnauthorized), named)
		}
		wantNamed(t, wrong.Subscribe(new(testbed.Copy), "server").Closed(4401), named)
	}
	w.With("").Expect(http.StatusUnauthorized, http.MethodGet, w.Path("/messages?token="+testbed.Token), "")

	for _, call := range baseCalls {
		if call.readers {
			call.send(reader, call.status)
		} else {
			call.send(reader, http.StatusForbidden)
		}
		call.send(w, call.status)
	}
	stranger.Subscribe(new(testbed.Copy), "server").Closed(4404)
	reader.Subscribe(new(testbed.Copy), "server").Next()
	for _, call := range routeCalls {
		// A stranger cannot tell a workflow that exists from one that does not.
		wantJSON(t, call.path, call.send(stranger, http.StatusNotFound).Body,
			call.send(testbed.Workflow{Client: stranger.Client, ID: 99}, http.StatusNotFound).Body)
		if call.readers {
			call.send(reader, call.status)
		} else {
			wantRefusal(t, call.send(reader, http.StatusForbidden), "service token")
		}
		call.send(w, call.status)
	}
}

func TestReaderKeysAreSetAndRotatedApartFromTheServiceToken(t *testing.T) {
	t.Parallel()
	oldToken, newKey, oldKey := rand.Text(), rand.Text(), rand.Text()
	server := testbed.Start(t, testbed.SQLite(t), func(config *node.Config) {
		config.PreviousToken, config.ReaderKey, config.PreviousReaderKey = oldToken, newKey, oldKey
	})
	first, second := server.Create(), server.Create()
	for key, status := range map[string]int{newKey: 200, oldKey: 200, testbed.Token: 401, oldToken: 401} {
		reader := server.With(signedToken(t, jwt.SigningMethodHS256, []byte(key), readerClaims(time.Hour, first.ID, second.ID)))
		reader.Expect(status, http.MethodGet, first.Path("/messages"), "")
		reader.Expect(status, http.MethodGet, second.Path("/messages"), "")
	}
	server.With(oldToken).Create()
	server.With(newKey).Expect(http.StatusUnauthorized, http.MethodGet, "", "")

	before := time.Now()
	issued := server.Expect(http.StatusCreated, http.MethodPost, first.Path("/tokens"), `{"ttl_seconds":600}`)
	claims := jwt.MapClaims{}
	_, err := jwt.ParseWithClaims(issued.Get("token").Str, claims, func(*jwt.Token) (any, error) { return []byte(newKey), nil })
	testbed.Must(t, err)
	expires, _ := claims.GetExpirationTime()
	if !expires.Equal(issued.Get("expires_at").Time()) || expires.Sub(before) < 600*time.Second || time.Until(expires.Time) > 601*time.Second {
		t.Errorf("a token for 600 s, made at %v, has the claims %v and the reply %s", before, claims, issued.Body)
	}
}
