package fold

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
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
	t.refresh()
	n := t.nodes[cursor.ThreadTS]
	if n == nil {
		return 0
	}
	covered := n.blobsUpTo(cursor.MaxBlobID)
	if covered.count != cursor.BlobCount || covered.digest(t.salt) != cursor.Digest {
		return 0
	}
	keep, rest := t.stepsBeside(n, chain, cursor.MaxBlobID)
	for _, step := range rest {
		if keep == len(chain.Blobs) || chain.Blobs[keep].ID != step.ID {
			break
		}
		keep++
	}
	return keep
}

// blobsUpTo sums up the chat blobs on a node's chain with ids up to maxID.
func (n *node) blobsUpTo(maxID int64) (sum blobSum) {
	for ; n != nil && n.blobs.maxID > maxID; n = n.parent {
		n.sumBlobs(&sum, maxID)
	}
	if n != nil {
		sum.merge(n.blobs)
	}
	return sum
}

type digest = [sha256.Size]byte

// blobSum sums up a set of blobs, in any order and one at a time, so that one more extends a digest in constant time.
// It guards against accidents, not against a writer who wants a collision.
type blobSum struct {
	count int
	maxID int64
	hash  [sha256.Size / 8]uint64
}

func (s *blobSum) add(blob *Blob) {
	var buffer [256]byte
	text := binary.AppendVarint(append(buffer[:0], blob.SHA256[:]...), blob.ID)
	hash := sha256.Sum256(appendAll(text, blob.ThreadTS, blob.ParentTS, blob.Version, string(blob.Action)))
	one := blobSum{count: 1, maxID: blob.ID}
	for i := range one.hash {
		one.hash[i] = binary.BigEndian.Uint64(hash[8*i:])
	}
	s.merge(one)
}

func (s *blobSum) merge(other blobSum) {
	for i := range s.hash {
		s.hash[i] += other.hash[i]
	}
	s.count, s.maxID = s.count+other.count, max(s.maxID, other.maxID)
}

func (s *blobSum) digest(salt digest) string {
	text := salt[:]
	for _, part := range s.hash {
		text = binary.BigEndian.AppendUint64(text, part)
	}
	hash := sha256.Sum256(text)
	return hex.EncodeToString(hash[:16])
}

func (s *blobSum) cursor(salt digest, threadTS string) Cursor {
	return Cursor{ThreadTS: threadTS, MaxBlobID: s.maxID, BlobCount: s.count, Digest: s.digest(salt)}
}

// saltOf stands for everything besides the blobs that decides what a reader holds.
func saltOf(view *View, epoch int64) digest {
	text := binary.AppendUvarint(nil, Version)
	if view != nil {
		fields, hidden := view.Lists()
		text = appendAll(appendAll(text, fields...), hidden...)
	}
	if epoch != 0 { // cursors from before there were epochs stay good
		text = binary.AppendVarint(text, epoch)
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
