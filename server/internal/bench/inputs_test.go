package bench

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zlib"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

var (
	inputs = flag.String("inputs", "../../../.cache/workloads",
		"folder of long-chat.jsonl, long-chat-10.jsonl, window-chat.jsonl, wide-state.jsonl and dense.jsonl; missing ones are generated")
	scaled = flag.Bool("scaled", true, "also measure long-chat at scale 10")
)

// input reads a workflow file, which it first generates if there is none.
func input(b *testing.B, name string, generate iter.Seq[workload.Write]) (writes []workload.Write) {
	path := filepath.Join(*inputs, name+".jsonl")
	if _, err := os.Stat(path); err != nil {
		fmt.Println("generating", name)
		var text bytes.Buffer
		for write := range generate {
			text.WriteString(write.String() + "\n")
		}
		testbed.Must(b, os.MkdirAll(*inputs, 0o755))
		testbed.Must(b, os.WriteFile(path+".part", text.Bytes(), 0o644))
		testbed.Must(b, os.Rename(path+".part", path))
	}
	file, err := os.Open(path)
	testbed.Must(b, err)
	defer file.Close()
	for decoder := json.NewDecoder(bufio.NewReader(file)); decoder.More(); {
		var write workload.Write
		testbed.Must(b, decoder.Decode(&write))
		writes = append(writes, write)
	}
	return writes
}

func longChat(b *testing.B, scale int) []workload.Write {
	if scale == 1 {
		return input(b, "long-chat", workload.LongChat(1))
	}
	return input(b, fmt.Sprint("long-chat-", scale), workload.LongChat(scale))
}

func chatBlob(write workload.Write) workload.Blob {
	for _, blob := range write.Blobs {
		if blob.Channel == fold.ChatChannel {
			return blob
		}
	}
	panic("a write without a chat blob")
}

// inflateAll is the baseline I: it inflates every blob and does nothing else.
func inflateAll(b *testing.B, writes []workload.Write) {
	reader, err := zlib.NewReader(bytes.NewReader(writes[0].Blobs[0].Data))
	testbed.Must(b, err)
	for _, write := range writes {
		for _, blob := range write.Blobs {
			testbed.Must(b, reader.(zlib.Resetter).Reset(bytes.NewReader(blob.Data), nil))
			_, err := io.Copy(io.Discard, reader)
			testbed.Must(b, err)
		}
	}
}
