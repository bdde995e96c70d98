package store

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/chatfold/chatfold/server/internal/summary"
)

// A summary's last message is rewritten with every write. PostgreSQL reuses the old version's space at once only
// if both fit one page, so a long message is kept compressed.

var (
	messageEncoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(64<<10),
			zstd.WithAllLitEntropyCompression(true)) // valid options
		return encoder
	})
	messageDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(1<<20))
		return decoder
	})
)

// zstdMagic starts a compressed message, and no JSON.
var zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}

func packMessage(text string) []byte {
	const worthCompressing = 512
	if len(text) < worthCompressing {
		return []byte(text)
	}
	return messageEncoder().EncodeAll([]byte(text), nil)
}

// unpackMessage takes a damaged message for one that was not kept, which a list then reads from the chat.
func unpackMessage(stored []byte) string {
	if !bytes.HasPrefix(stored, zstdMagic) {
		return string(stored)
	}
	text, err := messageDecoder().DecodeAll(stored, nil)
	if err != nil {
		return summary.NotKept
	}
	return string(text)
}
