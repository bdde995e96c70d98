package cli

import (
	"crypto/rand"
	"crypto/subtle"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/chatfold/chatfold/server/internal/api"
)

const signInLinkLife = 15 * time.Minute

// signInLink lets the page sign in by a link that is worthless afterwards. A browser's history keeps every link
// that was opened, so the link holds a code, which the page trades for a token.
type signInLink struct {
	code, token string
	expires     time.Time
	used        atomic.Bool
}

func newSignInLink(token string) *signInLink {
	// The page knows a code by its start.
	return &signInLink{code: "once." + rand.Text(), token: token, expires: time.Now().Add(signInLinkLife)}
}

// before answers POST /sign-in, and leaves the rest to next.
func (l *signInLink) before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || r.URL.Path != "/sign-in" {
			next.ServeHTTP(w, r)
			return
		}
		code, _ := io.ReadAll(io.LimitReader(r.Body, int64(len(l.code))+1))
		if !l.redeem(code) {
			api.Refuse(w, http.StatusUnauthorized, "the link is wrong, has been used or has expired")
			return
		}
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("Cache-Control", "no-store")
		_, _ = io.WriteString(w, l.token)
	})
}

func (l *signInLink) redeem(code []byte) bool {
	return subtle.ConstantTimeCompare(code, []byte(l.code)) == 1 && time.Now().Before(l.expires) && !l.used.Swap(true)
}
