package api

import (
	"bytes"
	"encoding/base64"
	"io"
	"strings"

	"github.com/klauspost/compress/zlib"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/store"
)

// writeLines writes one write as one line, or as several if it is more than a body may hold. That can happen
// to an accepted write, which may have come compressed, as splices or as whole values. Each further line
// sends the checkpoint again, which adds its blobs and replaces its header.
type writeLines struct {
	out         *reply
	limits      ingest.Limits
	description string // the workflow's, until a line has taken it

	full, brief string // the start of a line: with the whole header, and with as little as a write may have
	fullIsLast  bool   // the last line so far began with full

	size, blobs, inflated int // of the open line; 0 if none is
}

const lineEnd = "]}\n"

// emptyCheckpoint stands for {}, which a write may not have. It implies no channel_keys.
const emptyCheckpoint = `{"channel_values":null}`

func (l *writeLines) begin(header store.Header) {
	checkpoint := header.Checkpoint
	if checkpoint == "{}" {
		checkpoint = emptyCheckpoint
	}
	l.full, l.fullIsLast = lineStart(header, "checkpoint", checkpoint), false
	if len(l.full)+len(lineEnd) > l.limits.Body {
		l.full = lineStart(header, "compressed_checkpoint", compressed(checkpoint))
	}
	header.Metadata, header.ChannelKeys = "{}", nil
	l.brief = lineStart(header, "checkpoint", emptyCheckpoint)
}

// describe puts the description into the start of the file's first line, where a server that is sent that line
// ignores it. Without such a line, or room for so many more bytes, the description gets a line of its own.
func (l *writeLines) describe(start string, more int) string {
	if l.description == "" {
		return start
	}
	field := `{"workflow":` + withoutLineBreaks.Replace(l.description)
	l.description = ""
	if start != "" && len(field)+len(start)+more+len(lineEnd) <= l.limits.Body {
		return field + "," + strings.TrimPrefix(start, "{")
	}
	l.out.put(field, "}\n")
	return start
}

// In valid JSON a line break is only ever white space.
var withoutLineBreaks = strings.NewReplacer("\n", " ", "\r", " ")

func lineStart(header store.Header, field, checkpoint string) string {
	channelKeys := rawjson.Null
	if header.ChannelKeys != nil {
		channelKeys = rawjson.List(quoted(header.ChannelKeys))
	}
	line := headerFields(nil, header).With(field, checkpoint).With("channel_keys", channelKeys).With("channel_blobs", "[]").String()
	return withoutLineBreaks.Replace(strings.TrimSuffix(line, "]}"))
}

func compressed(text string) string {
	var data bytes.Buffer
	writer, _ := zlib.NewWriterLevel(&data, zlib.BestCompression)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return `"` + base64.StdEncoding.EncodeToString(data.Bytes()) + `"`
}

func (l *writeLines) add(item string, inflated int) {
	fitsAfter := func(size int) bool { return size+len(",")+len(item)+len(lineEnd) <= l.limits.Body }
	if !fitsAfter(l.size) || l.blobs == ingest.MaxBlobs || l.inflated+inflated > l.limits.Inflated {
		l.close()
	}
	if l.size == 0 {
		l.open(fitsAfter(len(l.full)), len(item))
	}
	l.out.comma(l.blobs)
	l.out.put(item)
	l.size, l.blobs, l.inflated = l.size+len(",")+len(item), l.blobs+1, l.inflated+inflated
}

// end finishes the write that was begun, if any.
func (l *writeLines) end() {
	l.close()
	if l.full != "" && !l.fullIsLast {
		l.open(true, 0)
		l.close()
	}
}

func (l *writeLines) open(withHeader bool, firstItemSize int) {
	start := l.brief
	if withHeader {
		start = l.full
	}
	start = l.describe(start, firstItemSize)
	l.out.put(start)
	l.size, l.fullIsLast = len(start), withHeader
}

func (l *writeLines) close() {
	if l.size > 0 {
		l.out.put(lineEnd)
	}
	l.size, l.blobs, l.inflated = 0, 0, 0
}
