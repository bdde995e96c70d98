package deflate

import (
	"bytes"
	"compress/zlib"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/server/internal/workload"
)

func TestEveryStreamInflatesToItsText(t *testing.T) {
	random, author := rand.New(rand.NewPCG(1, 0)), workload.NewAuthor(1)
	var pieces []string
	for _, size := range []int{0, 1, 120, 130, 5000, stretchSize, 2*stretchSize + 7} {
		pieces = append(pieces, author.Text(size + 2)[:size])
	}
	for _, streams := range []int{1, 30} {
		series := NewSeries(streams)
		for range streams {
			var data bytes.Buffer
			var want strings.Builder
			series.Begin(&data)
			for range random.IntN(8) {
				piece := pieces[random.IntN(len(pieces))]
				want.WriteString(piece)
				if random.IntN(2) == 0 {
					series.Cut()
				}
				series.Add(piece)
			}
			series.End()
			reader, err := zlib.NewReader(&data)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := io.ReadAll(reader); err != nil || string(got) != want.String() {
				t.Fatalf("got %d bytes and %v, want %d", len(got), err, want.Len())
			}
		}
		series.Close()
	}
}

func TestTextThatStreamsShareIsCompressedOnce(t *testing.T) {
	text := workload.NewAuthor(1).Text(4*stretchSize + 5000)
	series := NewSeries(20)
	defer series.Close()
	compressed := map[*stretch]bool{}
	for i := range 20 {
		series.Begin(io.Discard)
		series.Add(strings.Repeat("x", i))
		series.Cut()
		series.Add(text[:len(text)-100*i])
		series.End()
		for _, made := range series.current {
			compressed[made] = true
		}
	}
	if len(compressed) != 4+20 {
		t.Errorf("compressed %d stretches, want the 4 shared ones and each stream's end", len(compressed))
	}
}
