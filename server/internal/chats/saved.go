package chats

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"unsafe"

	"github.com/klauspost/compress/zstd"

	"github.com/chatfold/chatfold/internal/fold"
	"github.com/chatfold/chatfold/internal/history"
	"github.com/chatfold/chatfold/internal/packed"
)

// A saved history is one zstd frame, checksum included, of this line, its cursor as a line of JSON,
// and its steps as the module encodes them. With any other first line it is a miss.
const savedFormat = "chatfold history 1\n"

// smallestSave is the cost below which folding again is about as cheap as reading a saved history.
const smallestSave = 64 << 10

// refoldCost is what reading and folding a blob again costs, in bytes of a saved history.
func refoldCost(storedSize int) int { return storedSize + 8<<10 }

var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
		return encoder
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(1<<30))
		return decoder
	})
)

func encodeHistory(h *History) []byte {
	cursor, _ := json.Marshal(h.cursor)
	text := append(append(append(make([]byte, 0, h.weight()/2), savedFormat...), cursor...), '\n')
	for _, step := range h.steps {
		text = packed.AppendStep(text, step)
	}
	return encoder().EncodeAll(text, nil)
}

func decodeHistory(data []byte) (cursor fold.Cursor, steps []history.Step, err error) {
	text, err := decoder().DecodeAll(data, nil)
	if err != nil {
		return cursor, nil, err
	}
	text, known := bytes.CutPrefix(text, []byte(savedFormat))
	if !known {
		return cursor, nil, errors.New("unknown format")
	}
	line, text, _ := bytes.Cut(text, []byte("\n"))
	if err := json.Unmarshal(line, &cursor); err != nil {
		return cursor, nil, err
	}
	// Nothing writes to the text again, and the steps are nearly all of it.
	steps, err = packed.ReadSteps(unsafe.String(unsafe.SliceData(text), len(text)))
	return cursor, steps, err
}

// startFromSaved moves jobs onto their saved history where that gets them further than memory does.
func (s *Service) startFromSaved(ctx context.Context, jobs []*job) error {
	var ids []int64
	byID := map[int64]*job{}
	for _, j := range jobs {
		cost := 0
		for _, blob := range j.chain.Blobs[j.keep:] {
			cost += refoldCost(blob.StoredSize)
		}
		// With a history in memory, only another node that folded far ahead makes the query worth it.
		if nothingHeld := len(j.base.steps) == 0; !s.options.CacheOff && (nothingHeld || cost > 2*foldAheadCost+j.base.weight()) {
			ids, byID[j.chat.ID] = append(ids, j.chat.ID), j
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return s.options.Store.SavedHistories(ctx, ids, func(id int64, data []byte) {
		cursor, steps, err := decodeHistory(data)
		if err != nil {
			s.options.Log.Warn("ignoring a damaged saved history", "workflow", id)
			return
		}
		j := byID[id]
		keep := j.chat.Keep(cursor, j.chain)
		if keep <= j.keep || !stepsAreOf(steps, j.chain.Blobs[:keep]) {
			return
		}
		saved := &History{cursor: cursor, serial: j.base.serial, steps: steps[:0], shown: make([]shownStep, 0, cap(steps))}
		for _, step := range steps {
			saved.push(s.options.View, step)
		}
		saved.savedWeight = saved.weight()
		j.base, j.keep = saved, keep
	})
}

func stepsAreOf(steps []history.Step, blobs []*fold.Blob) bool {
	for i, blob := range blobs {
		if i >= len(steps) || steps[i].BlobID != blob.ID {
			return false
		}
	}
	return true
}
