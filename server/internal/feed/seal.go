package feed

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
)

// sealer encrypts the deltas in a payload. Any role that can connect to a database may LISTEN there, whatever
// its rights to the tables, and so do the nodes of other schemas. The database may also log or spool a payload.
type sealer struct{ secret string }

const (
	saltSize = 16
	// sealSize is what sealing adds, before base64: the salt, and GCM's nonce and tag.
	sealSize = saltSize + 12 + 16
)

// cipher has a key for one payload, as a busy fleet would pass the number of messages that is safe for one key of GCM.
func (s sealer) cipher(salt []byte) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, []byte(s.secret), salt, "chatfold deltas", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// seal binds deltas to the hints that they go with. It returns nothing if it has no secret.
func (s sealer) seal(deltas []byte, hints string) string {
	salt := make([]byte, saltSize, sealSize+len(deltas))
	_, _ = rand.Read(salt) // which never fails
	aead, err := s.cipher(salt)
	if err != nil || s.secret == "" {
		return ""
	}
	return base64.RawStdEncoding.EncodeToString(aead.Seal(salt, nil, deltas, []byte(hints)))
}

// open returns nothing unless the same secret sealed the text, for these hints.
func (s sealer) open(text, hints string) []byte {
	sealed, err := base64.RawStdEncoding.DecodeString(text)
	if err != nil || len(sealed) < sealSize || s.secret == "" {
		return nil
	}
	aead, err := s.cipher(sealed[:saltSize])
	if err != nil {
		return nil
	}
	deltas, _ := aead.Open(nil, nil, sealed[saltSize:], []byte(hints))
	return deltas
}
