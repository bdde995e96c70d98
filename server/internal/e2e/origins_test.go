package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestAllowOriginGovernsCORSAndSockets(t *testing.T) {
	t.Parallel()
	const app = "https://app.example.com"
	for _, c := range []struct {
		flag    []string
		origin  string
		allowed bool
	}{
		{nil, app, false},
		{[]string{"https://other.example.com", "HTTPS://App.example.com/"}, app, true},
		{[]string{app}, "http://app.example.com", false},
		{[]string{app}, app + ":8443", false},
		{[]string{app}, app + ".example.org", false},
		{[]string{app}, "null", false},
		{[]string{"*"}, app, true},
		{[]string{app + ":443"}, app, true},
		{[]string{"http://app.example.com:443"}, "http://app.example.com", false},
		{[]string{"http://[0:0::1]:080"}, "http://[::1]", true},
		{[]string{"https://*.example.com"}, "https://a.b.example.com", true},
		{[]string{"https://*.example.com"}, "https://example.com", false},
		{[]string{"https://*.example.com"}, "https://notexample.com", false},
		{[]string{"https://*.example.com"}, app + ":8443", false},
		{[]string{"https://*.example.com"}, "http://app.example.com", false},
	} {
		server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, func(config *node.Config) { config.AllowOrigin = c.flag })
		w := server.Create()
		anonymous := w.With("")
		read := w.Expect(http.StatusOK, http.MethodGet, w.Path("/messages"), "", "Origin", c.origin)
		for what, reply := range map[string]testbed.Reply{
			"a read":    read,
			"a refusal": anonymous.Expect(http.StatusUnauthorized, http.MethodGet, w.Path("/messages"), "", "Origin", c.origin),
			"a preflight": anonymous.Expect(http.StatusNoContent, http.MethodOptions, w.Path("/messages"), "", "Origin", c.origin,
				"Access-Control-Request-Method", "GET", "Access-Control-Request-Headers", "authorization,if-none-match"),
		} {
			if got := reply.Header.Get("Access-Control-Allow-Origin"); (got == c.origin) != c.allowed || !c.allowed && got != "" {
				t.Errorf("%+v: %s allows the origin %q", c, what, got)
			}
		}
		want := http.StatusForbidden
		if c.allowed {
			want = http.StatusSwitchingProtocols
			wantNamed(t, read.Header.Get("Access-Control-Expose-Headers"), "Etag", "X-Next-Page", "X-Next-Cursor", "Retry-After")
		}
		if got := handshakeStatus(w, c.origin); got != want {
			t.Errorf("%+v: a socket got %d, want %d", c, got, want)
		}
		if got := handshakeStatus(w, server.URL); got != http.StatusSwitchingProtocols {
			t.Errorf("%+v: a socket from the server's own page got %d", c, got)
		}
		server.Stop()
	}
}

func TestAnOriginThatCouldNeverMatchIsRefused(t *testing.T) {
	t.Parallel()
	for origin, named := range map[string]string{
		"app.example.com": "not an origin", "https://app.example.com/chat": "not an origin", "https://me@app.example.com": "not an origin",
		"wss://app.example.com": "of the page", "https://bücher.example": "xn--", "https://app-*.example.com": "first label",
		"https://*": "first label", "https://app.example.com:*": "not an origin", "https://app.example.com:70000": "port",
	} {
		config := node.Defaults()
		config.Database, config.Token, config.AllowOrigin = testbed.SQLite(t), testbed.Token, []string{origin}
		_, err := node.Start(t.Context(), config)
		wantNamed(t, fmt.Sprint(err), "--allow-origin", named)
	}
}

func handshakeStatus(w testbed.Workflow, origin string) int {
	conn, response, err := websocket.DefaultDialer.Dial(w.SocketURL(), http.Header{"Origin": {origin}})
	if response == nil {
		w.T.Fatal(err)
	}
	defer response.Body.Close()
	if err == nil {
		_ = conn.Close()
	}
	return response.StatusCode
}
