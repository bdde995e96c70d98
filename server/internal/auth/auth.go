// Package auth checks service tokens, and makes and checks reader tokens.
package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/golang-jwt/jwt/v5"
)

// Authority knows the secrets. Goroutines may share it.
type Authority struct {
	service [][sha256.Size]byte
	signing []byte
	readers jwt.VerificationKeySet
}

// CheckSecret refuses a secret that could be guessed. Any secret may sign reader tokens, and whoever holds one
// of those can try guesses offline. What names the secret in the error.
func CheckSecret(what, secret string) error {
	const shortest = 24
	if utf8.RuneCountInString(strings.TrimSpace(secret)) < shortest {
		return fmt.Errorf("%s must have at least %d characters, or it could be guessed; make one with: openssl rand -hex 32", what, shortest)
	}
	return nil
}

// New takes the service tokens and the reader keys, at least one of each and the current one first. It ignores empty ones.
func New(serviceTokens, readerKeys []string) *Authority {
	given := func(secrets []string) []string {
		return slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return secret == "" })
	}
	serviceTokens, readerKeys = given(serviceTokens), given(readerKeys)
	a := &Authority{signing: []byte(readerKeys[0])}
	for _, token := range serviceTokens {
		a.service = append(a.service, sha256.Sum256([]byte(token)))
	}
	for _, key := range readerKeys {
		a.readers.Keys = append(a.readers.Keys, []byte(key))
	}
	return a
}

type claims struct {
	Workflows []json.Number `json:"workflows,omitempty"`
	Owner     any           `json:"owner,omitempty"` // only a string counts: an application's own claim may have this name
	Act       any           `json:"act,omitempty"`   // only true counts: OAuth has an object of this name
	MadeAt    *int64        `json:"workflow_made_at,omitempty"`
	// Audience hides that of RegisteredClaims, so that it counts even when it is empty.
	Audience json.RawMessage `json:"aud,omitempty"`
	jwt.RegisteredClaims
}

// clockLead is how far the clock of an application that signs may be ahead.
const clockLead = time.Minute

// check refuses a token that was meant for another service, or that could open a later workflow with one of its ids.
func (c claims) check() error {
	switch {
	case c.Audience != nil:
		return errors.New("token has an aud claim, so it is for another service")
	case len(c.Workflows) == 0 || c.MadeAt != nil:
		return nil
	case c.IssuedAt == nil:
		return errors.New("token names workflows, and has no iat claim")
	case time.Until(c.IssuedAt.Time) > clockLead:
		return errors.New("token has an iat claim in the future; it counts seconds since 1970")
	}
	return nil
}

// ErrExpired is why a token that was good no longer is.
var ErrExpired = errors.New("token has expired")

// Check returns a token's grant. Its errors may be shown to the caller.
func (a *Authority) Check(token string) (Grant, error) {
	if token == "" {
		return Grant{}, errors.New("token is missing")
	}
	sum := sha256.Sum256([]byte(token))
	for _, service := range a.service {
		if subtle.ConstantTimeCompare(sum[:], service[:]) == 1 {
			return Grant{Service: true}, nil
		}
	}
	var c claims
	parsed, err := jwt.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) { return a.readers, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithExpirationRequired())
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return Grant{}, ErrExpired
	case errors.Is(err, jwt.ErrTokenRequiredClaimMissing):
		return Grant{}, errors.New("token has no exp claim")
	case err != nil:
		return Grant{}, errors.New("token is not valid")
	}
	if _, found := parsed.Header["crit"]; found {
		return Grant{}, errors.New("token has a crit header, and chatfold knows no extension")
	}
	if err := c.check(); err != nil {
		return Grant{}, err
	}
	owner, _ := c.Owner.(string)
	grant := Grant{Expires: c.ExpiresAt.Time, Owner: owner, Acts: owner != "" && c.Act == true, workflows: c.Workflows, madeAt: c.MadeAt}
	if c.IssuedAt != nil {
		grant.issued = c.IssuedAt.Time
	}
	return grant, nil
}

// Reader signs a reader token for one workflow, and for no other that ever has its id. Expires is cut to whole seconds.
func (a *Authority) Reader(workflow Workflow, expires time.Time) (string, error) {
	return a.sign(claims{Workflows: []json.Number{json.Number(strconv.FormatInt(workflow.ID, 10))}, MadeAt: &workflow.MadeAt}, expires)
}

// Owner signs a token for all of an owner's workflows, also those that are made later.
func (a *Authority) Owner(owner string, expires time.Time) (string, error) {
	return a.sign(claims{Owner: owner}, expires)
}

// Actor is Owner for a token that may also post actions.
func (a *Authority) Actor(owner string, expires time.Time) (string, error) {
	return a.sign(claims{Owner: owner, Act: true}, expires)
}

func (a *Authority) sign(c claims, expires time.Time) (string, error) {
	c.ExpiresAt = jwt.NewNumericDate(expires)
	return jwt.NewWithClaims(jwt.SigningMethodHS256, c).SignedString(a.signing)
}
