package fold

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
)

// Cursor says what a history was folded from: the chat blobs on a checkpoint's chain with ids up to
// MaxBlobID, dropped snapshots included. The zero value stands for no history.
type Cursor struct {
	ThreadTS  string `json:"thread_ts"`
	MaxBlobID int64  `json:"max_blob_id"`
	BlobCount int    `json:"blob_count"`
	Digest    string `json:"digest"`
}

// Keep returns how many steps of the history that a cursor stands for are also the first steps of the
// chain's history. It is 0 if the cursor covers other blobs today than when it was made.
func (t *Tree) Keep(cursor Cursor, chain *Chain) int {
	if cursor == chain.Cursor {
		return len(chain.Blobs)
	}
	if i := slices.IndexFunc(chain.recent, func(p prefix) bool { return p.cursor == cursor }); i >= 0 {
		return chain.recent[i].steps
	}
	var covered cover
	order := historyOrder(t.pathOf(cursor.ThreadTS), cursor.MaxBlobID, &covered)
	if covered.count != cursor.BlobCount || covered.digest(t.salt) != cursor.Digest {
		return 0
	}
	keep := 0
	for keep < len(order) && keep < len(chain.Blobs) && order[keep] == chain.Blobs[keep] {
		keep++
	}
	return keep
}

type digest = [sha256.Size]byte

// cover sums up a set of blobs, in any order and one at a time.
type cover struct {
	count int
	maxID int64
	sum   [sha256.Size / 8]uint64
}

func (c *cover) add(blob *Blob) {
	var buffer [256]byte
	text := binary.AppendVarint(append(buffer[:0], blob.SHA256[:]...), blob.ID)
	hash := sha256.Sum256(appendAll(text, blob.ThreadTS, blob.ParentTS, blob.Version, string(blob.Action)))
	for i := range c.sum {
		c.sum[i] += binary.BigEndian.Uint64(hash[8*i:])
	}
	c.count, c.maxID = c.count+1, max(c.maxID, blob.ID)
}

func (c *cover) digest(salt digest) string {
	text := salt[:]
	for _, part := range c.sum {
		text = binary.BigEndian.AppendUint64(text, part)
	}
	hash := sha256.Sum256(text)
	return hex.EncodeToString(hash[:16])
}

func (c *cover) cursor(salt digest, threadTS string) Cursor {
	return Cursor{ThreadTS: threadTS, MaxBlobID: c.maxID, BlobCount: c.count, Digest: c.digest(salt)}
}

// salt stands for everything besides the blobs that decides what a reader holds.
func (v *View) salt() digest {
	text := binary.AppendUvarint(nil, Version)
	if v != nil {
		text = appendAll(appendAll(text, v.fields...), v.hidden...)
	}
	return sha256.Sum256(text)
}

func appendAll(text []byte, parts ...string) []byte {
	text = binary.AppendUvarint(text, uint64(len(parts)))
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	return text
}
