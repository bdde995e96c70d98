// Package auth checks service tokens, and makes and checks reader tokens.
package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Authority knows the secrets. Goroutines may share it.
type Authority struct {
	service [][sha256.Size]byte
	signing []byte
	readers jwt.VerificationKeySet
}

// New takes the service tokens and the reader keys, the current one first. It ignores empty ones.
// Without a reader key, the service tokens are the keys.
func New(serviceTokens, readerKeys []string) (*Authority, error) {
	given := func(secrets []string) []string {
		return slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return secret == "" })
	}
	serviceTokens, readerKeys = given(serviceTokens), given(readerKeys)
	if len(serviceTokens) == 0 {
		return nil, errors.New("a service token is required")
	}
	if len(readerKeys) == 0 {
		readerKeys = serviceTokens
	}
	a := &Authority{signing: []byte(readerKeys[0])}
	for _, token := range serviceTokens {
		a.service = append(a.service, sha256.Sum256([]byte(token)))
	}
	for _, key := range readerKeys {
		a.readers.Keys = append(a.readers.Keys, []byte(key))
	}
	return a, nil
}

type claims struct {
	Workflows []json.Number `json:"workflows,omitempty"`
	Owner     any           `json:"owner,omitempty"` // only a string counts: an application's own claim may have this name
	MadeAt    *int64        `json:"workflow_made_at,omitempty"`
	jwt.RegisteredClaims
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
	_, err := jwt.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) { return a.readers, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithExpirationRequired())
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return Grant{}, ErrExpired
	case errors.Is(err, jwt.ErrTokenRequiredClaimMissing):
		return Grant{}, errors.New("token has no exp claim")
	case err != nil:
		return Grant{}, errors.New("token is not valid")
	}
	owner, _ := c.Owner.(string)
	grant := Grant{Expires: c.ExpiresAt.Time, Owner: owner, workflows: c.Workflows, madeAt: c.MadeAt}
	if c.IssuedAt != nil {
		grant.issued = c.IssuedAt.Time
	}
	return grant, nil
}

// Reader signs a reader token for one workflow, and for no other that ever has its id. Expires is cut to whole seconds.
func (a *Authority) Reader(workflow Workflow, expires time.Time) (string, error) {
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims{
		Workflows:        []json.Number{json.Number(strconv.FormatInt(workflow.ID, 10))},
		MadeAt:           &workflow.MadeAt,
		RegisteredClaims: jwt.RegisteredClaims{ExpiresAt: jwt.NewNumericDate(expires)},
	}).SignedString(a.signing)
}

// Owner signs a token for all of an owner's workflows, also those that are made later.
func (a *Authority) Owner(owner string, expires time.Time) (string, error) {
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims{
		Owner:            owner,
		RegisteredClaims: jwt.RegisteredClaims{ExpiresAt: jwt.NewNumericDate(expires)},
	}).SignedString(a.signing)
}
