package text

import (
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"sync"
	"unsafe"

	"github.com/klauspost/compress/zstd"

	"github.com/chatfold/chatfold/server/internal/store"
)

// A pack's Index is a random stamp, the hash of each piece, and a CRC-32 that also covers the workflow and the id.
// An erased piece has a hash of zeros. A pack without pieces is the mark that a sweep leaves.
//
// Its Data is a zstd frame of the pieces, each after its length. A piece is a literal, then any number of a
// reference and a literal. A reference is a pack's id (less that of the one before), an index and a size.

// countPieces counts the pieces that a pack's index lists, erased ones too.
func countPieces(pack store.Pack) int { return max(0, len(pack.Index)-stampSize-crcSize) / len(hash{}) }

const (
	stampSize, crcSize = 8, 4
	// A pack is closed at fullPack bytes of pieces, as a reader must decompress all of it for any one.
	fullPack = 64 << 10
	// largestPack is more than the cutting can make, and bounds what a damaged frame can cost.
	largestPack = 1 << 20
)

var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		// The seal checks the text, so the frame needs no checksum. Entropy coding alone takes a quarter off base64.
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(2*fullPack),
			zstd.WithSingleSegment(true), zstd.WithAllLitEntropyCompression(true)) // fails only for bad options
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(largestPack))
		return decoder
	})
)

func newIndex(workflow, id int64, hashes []hash) []byte {
	index := binary.BigEndian.AppendUint64(make([]byte, 0, stampSize+len(hashes)*len(hash{})+crcSize), rand.Uint64())
	for _, name := range hashes {
		index = append(index, name[:]...)
	}
	return binary.BigEndian.AppendUint32(index, indexCRC(workflow, id, index))
}

func indexCRC(workflow, id int64, index []byte) uint32 {
	place := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(workflow)), uint64(id))
	return crc32.Update(crc32.ChecksumIEEE(place), crc32.IEEETable, index)
}

// hashesOf returns the hashes in a pack's index, or false if it is damaged.
func hashesOf(workflow int64, pack store.Pack) (hashes []hash, intact bool) {
	end := len(pack.Index) - crcSize
	if end < stampSize || binary.BigEndian.Uint32(pack.Index[end:]) != indexCRC(workflow, pack.ID, pack.Index[:end]) {
		return nil, false
	}
	for at := stampSize; at+len(hash{}) <= end; at += len(hash{}) {
		hashes = append(hashes, hash(pack.Index[at:]))
	}
	return hashes, true
}

// unpackedSize is what a pack's frame says that it holds.
func unpackedSize(data []byte) int {
	var header zstd.Header
	if header.Decode(data) != nil {
		return 0
	}
	return int(min(header.FrameContentSize, largestPack))
}

// piecesOf decompresses a pack's data, which it does not keep.
func piecesOf(data []byte) (pieces []string, err error) {
	plain, err := decompressor().DecodeAll(data, nil)
	if err != nil {
		return nil, ErrDamaged
	}
	// Nothing else has these bytes, so they can be a string without a copy.
	in := input{rest: unsafe.String(unsafe.SliceData(plain), len(plain))}
	for in.rest != "" {
		pieces = append(pieces, in.sized())
	}
	return pieces, in.err
}

// input takes encoded bytes apart. After a fault it is empty, and yields zeros.
type input struct {
	rest string
	err  error
}

func (in *input) fail() { in.rest, in.err = "", ErrDamaged }

func (in *input) number() int64 {
	const longest = 8 // bytes, so that no sum of a few numbers overflows
	number := int64(0)
	for i := range min(len(in.rest), longest) {
		number |= int64(in.rest[i]&0x7f) << (7 * i)
		if in.rest[i] < 0x80 {
			in.rest = in.rest[i+1:]
			return number
		}
	}
	in.fail()
	return 0
}

// signed reads what binary.AppendVarint wrote.
func (in *input) signed() int64 {
	zigzag := in.number()
	return zigzag>>1 ^ -(zigzag & 1)
}

func (in *input) sized() string {
	size := in.number()
	if size > int64(len(in.rest)) {
		in.fail()
		return ""
	}
	text := in.rest[:size]
	in.rest = in.rest[size:]
	return text
}
