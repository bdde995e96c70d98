package chats

import (
	"reflect"
	"testing"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/history"
)

func sampleHistory() *History {
	h := &History{cursor: fold.Cursor{ThreadTS: "b", MaxBlobID: 2, BlobCount: 2, Digest: "d"}}
	h.push(nil, history.Step{BlobID: 1, ThreadTS: "a", Clears: true})
	h.push(nil, history.Step{BlobID: 2, ThreadTS: "b", ParentTS: "a", Entries: []history.Entry{history.NewEntry(`{"message_id":"\u0000"}`), {Text: "{}"}}})
	return h
}

func TestNoFlippedBitChangesASavedHistoryUnnoticed(t *testing.T) {
	h := sampleHistory()
	data := encodeHistory(h)
	for bit := -1; bit < 8*len(data); bit++ {
		flip := func() {
			if bit >= 0 {
				data[bit/8] ^= 1 << (bit % 8)
			}
		}
		flip()
		cursor, steps, err := decodeHistory(data)
		if flip(); (err == nil || bit < 0) && (cursor != h.cursor || !reflect.DeepEqual(steps, h.steps)) {
			t.Errorf("with bit %d flipped it reads as %v, %v, %v", bit, cursor, steps, err)
		}
	}
}

func TestSavedStepsMustBeThoseOfTheChain(t *testing.T) {
	steps := sampleHistory().steps
	if !stepsAreOf(steps, []*fold.Blob{{ID: 1}}) || stepsAreOf(steps, []*fold.Blob{{ID: 2}}) || stepsAreOf(steps, []*fold.Blob{{ID: 1}, {ID: 2}, {ID: 3}}) {
		t.Error("steps must start with the given blobs")
	}
}

// The input is also tried inside a sound frame, since the checksum would stop nearly all of it.
func FuzzSavedHistory(f *testing.F) {
	data := encodeHistory(sampleHistory())
	text, _ := decoder().DecodeAll(data, nil)
	f.Add(data)
	f.Add(text)
	view := fold.NewView(nil, nil)
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, data := range [][]byte{input, encoder().EncodeAll(input, nil)} {
			cursor, steps, err := decodeHistory(data)
			if err != nil {
				continue
			}
			h := &History{cursor: cursor}
			for _, step := range steps {
				h.push(view, step)
			}
			shown := 0
			for range h.Newest(h.Total()) {
				shown++
			}
			if again, same, err := decodeHistory(encodeHistory(h)); err != nil || again != cursor || !reflect.DeepEqual(same, steps) || shown != h.Total() {
				t.Fatalf("%v reads back as %v, %v, and shows %d of %d", steps, same, err, shown, h.Total())
			}
		}
	})
}
