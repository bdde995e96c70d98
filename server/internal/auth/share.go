package auth

import (
	"fmt"
	"regexp"
	"strconv"
)

// ShareToken names a stored share, and holds its secret. It is not signed, so a link outlasts a change of keys, and
// Check refuses it: a route or a socket takes one only by asking for it.
type ShareToken struct {
	Workflow   int64
	ID, Secret string
}

var shareToken = regexp.MustCompile(`^share_([1-9][0-9]{0,18})_([0-9a-f]{16})_([A-Z2-7]{26,64})$`)

// ParseShare reports whether a token has the form of a share's. Only the store can tell whether it is one.
func ParseShare(token string) (ShareToken, bool) {
	parts := shareToken.FindStringSubmatch(token)
	if parts == nil {
		return ShareToken{}, false
	}
	workflow, err := strconv.ParseInt(parts[1], 10, 64)
	return ShareToken{workflow, parts[2], parts[3]}, err == nil
}

// Text is the token as its holder sends it.
func (t ShareToken) Text() string { return fmt.Sprintf("share_%d_%s_%s", t.Workflow, t.ID, t.Secret) }
