package saved_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/server/internal/saved"
)

var sample = saved.History{
	Cursor: fold.Cursor{ThreadTS: "b", MaxBlobID: 3, BlobCount: 3, Digest: "d"},
	Steps: []history.Step{
		{BlobID: 1, ThreadTS: "a", Clears: true},
		{BlobID: 2, ThreadTS: "a", Entries: []history.Entry{{Key: "of a step without texts"}}},
		{BlobID: 3, ThreadTS: "b", ParentTS: "a", Entries: []history.Entry{history.NewEntry(`{"message_id":"\u0000"}`), {Text: "{}"}}},
	},
	Sizes: []int{0, 1000, 25},
}

var sampleData, sampleEntries = sample.Encode()

var packer, _ = zstd.NewWriter(nil)

func TestNoFlippedBitChangesAHistoryUnnoticed(t *testing.T) {
	if got, err := saved.Decode(sample.Encode()); err != nil || !reflect.DeepEqual(got, sample) {
		t.Fatalf("it reads as %v, %v", got, err)
	}
	for bit := range 8 * len(sampleData) {
		data := bytes.Clone(sampleData)
		data[bit/8] ^= 1 << (bit % 8)
		if got, err := saved.Decode(data, sampleEntries); err == nil && !reflect.DeepEqual(got, sample) {
			t.Errorf("with bit %d flipped it reads as %v", bit, got)
		}
	}
}

func TestFormat1StillReads(t *testing.T) {
	got, err := saved.Decode(packer.EncodeAll([]byte("chatfold history 1\n{\"blob_count\":1}\n\x07\x01a\x00\x02\x00\x02{}"), nil), "")
	want := saved.History{
		Cursor: fold.Cursor{BlobCount: 1}, Steps: []history.Step{{BlobID: 7, ThreadTS: "a", Entries: []history.Entry{{Text: "{}"}}}}, Sizes: []int{2},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("it reads as %v, %v", got, err)
	}
}

// The input is also tried inside a sound frame, since the checksum would stop nearly all of it.
func FuzzDecode(f *testing.F) {
	unpacker, _ := zstd.NewReader(nil)
	text, _ := unpacker.DecodeAll(sampleData, nil)
	f.Add(sampleData)
	f.Add(text)
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, data := range [][]byte{input, packer.EncodeAll(input, nil)} {
			if saved.InflatedSize(data) > 1<<20 {
				continue
			}
			h, err := saved.Decode(data, sampleEntries)
			if err != nil {
				continue
			}
			if again, err := saved.Decode(h.Encode()); err != nil || !reflect.DeepEqual(again, h) || len(h.Sizes) != len(h.Steps) {
				t.Fatalf("%v reads back as %v, %v", h, again, err)
			}
		}
	})
}
