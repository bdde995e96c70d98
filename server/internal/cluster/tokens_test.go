//go:build linux

package cluster

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

func readerToken(t testing.TB, workflow int64, expires time.Time) string {
	t.Helper()
	claims := jwt.MapClaims{"workflows": []int64{workflow}, "iat": time.Now().Unix(), "exp": expires.Unix()}
	signed, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(token))
	testbed.Must(t, err)
	return signed
}

func renewal(token string) string { return `{"type": "token", "token": "` + token + `"}` }

func TestATokenThatExpiresClosesItsSocketUnlessRenewed(t *testing.T) {
	t.Parallel()
	n := start(t, testbed.SQLite(t))
	w, other := n.Create(), n.Create()
	lasting := w.Reader()
	subscribe := func() *testbed.Socket {
		socket := lasting.Subscribe(new(testbed.Copy), "client")
		socket.Next()
		return socket
	}
	expiring, renewed, misled := subscribe(), subscribe(), subscribe()

	expires := time.Now().Add(4 * time.Second).Truncate(time.Second)
	brief := readerToken(t, w.ID, expires)
	first := w.Via(n.With(brief)).Subscribe(new(testbed.Copy), "client")
	renewed.Send(renewal(brief))
	renewed.Send(renewal(lasting.Token))
	expiring.Send(renewal(brief))
	misled.Send(renewal(other.Reader().Token))
	misled.Closed(4404)

	for _, socket := range []*testbed.Socket{first, expiring} {
		if reason := socket.Closed(4401); !strings.Contains(reason, "expired") || time.Now().Before(expires) {
			t.Errorf("closed with %q, %v before the token's end", reason, time.Until(expires))
		}
	}
	say(w, 1, "u1")
	expectNext(t, renewed, 0, "u1")
	renewed.Send(renewal(brief))
	renewed.Closed(4401)
}

func TestSecretsRotateWithoutAGap(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	old := start(t, database, "--token="+token+"old", "--reader-key="+token+"old-key")
	adding := start(t, database, "--token="+token+"old", "--previous-token="+token+"new", "--reader-key="+token+"old-key", "--previous-reader-key="+token+"new-key")
	switched := start(t, database, "--token="+token+"new", "--previous-token="+token+"old", "--reader-key="+token+"new-key", "--previous-reader-key="+token+"old-key")
	done := start(t, database, "--token="+token+"new", "--reader-key="+token+"new-key")
	w := old.With(token + "old").Create()
	oldReader, newReader := w.Via(adding.With(token+"new")).Reader().Token, w.Via(switched.With(token+"old")).Reader().Token
	for n, accepted := range map[*node]string{old: "old", adding: "old new", switched: "old new", done: "new"} {
		for age, secrets := range map[string][]string{"old": {token + "old", oldReader}, "new": {token + "new", newReader}} {
			status := http.StatusUnauthorized
			if strings.Contains(accepted, age) {
				status = http.StatusOK
			}
			for _, secret := range secrets {
				n.With(secret).Expect(status, http.MethodGet, w.Path("/messages"), "")
			}
		}
	}
}

func TestAPreviousReaderKeyAloneNeverSigns(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	plain, adding := start(t, database), start(t, database, "--previous-reader-key="+token+"next")
	w := plain.Create()
	w.Via(adding.With(w.Reader().Token)).Messages()
	w.Via(plain.With(w.Via(adding.Client).Reader().Token)).Messages()
}
