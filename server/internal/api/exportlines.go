package api

import (
	"slices"
	"strings"

	"github.com/klauspost/compress/zlib"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/store"
)

// fileLines writes the lines of a workflow file, none longer than a body may be. A line holds one write. The file's
// other fields share a write's line where they fit, so that the line is still a body for that write's route, which
// ignores them.
type fileLines struct {
	out   *reply
	limit int
	count int

	size  int      // of the open line
	kinds []string // what the open line holds: the names of fields, and aWrite
}

const (
	aWrite  = ""
	lineEnd = "}\n"
)

// add writes some fields of one kind, where so many more bytes can follow them.
func (l *fileLines) add(kind, fields string, more int) {
	l.makeRoom(kind, len(fields)+more)
	l.put(fields)
}

func (l *fileLines) field(name, value string) {
	l.add(name, rawjson.Quote(name)+":"+withoutLineBreaks.Replace(value), 0)
}

// In valid JSON a line break is only ever white space.
var withoutLineBreaks = strings.NewReplacer("\n", " ", "\r", " ")

func (l *fileLines) makeRoom(kind string, bytes int) {
	if l.count > 0 && !slices.Contains(l.kinds, kind) && l.fits(len(",")+bytes) {
		l.put(",")
	} else {
		if l.count > 0 {
			l.out.put(lineEnd)
		}
		l.count, l.size, l.kinds = l.count+1, 0, l.kinds[:0]
		l.put("{")
	}
	l.kinds = append(l.kinds, kind)
}

func (l *fileLines) fits(bytes int) bool { return l.size+bytes+len(lineEnd) <= l.limit }

func (l *fileLines) put(text string) {
	l.out.put(text)
	l.size += len(text)
}

// end marks the file as whole. With the count, an import also notices lines that were lost before it.
func (l *fileLines) end() {
	l.makeRoom("end", len(`"end":{"lines":1000000000}`))
	l.out.put(`"end":{"lines":`, number(int64(l.count)), "}", lineEnd)
}

// writeLines writes one checkpoint as one line, or as several if it is more than a body may hold. That can happen
// to an accepted write, which may have come compressed, as splices or as whole values. Each further line
// sends the checkpoint again, which adds its blobs and replaces its header.
type writeLines struct {
	lines  *fileLines
	limits ingest.Limits

	full, brief string // a line's fields before its blobs: with the whole header, and with as little as a write may have
	fullIsLast  bool   // the last line so far had full

	isOpen          bool // its list of blobs is
	blobs, inflated int  // of that list
}

// emptyCheckpoint stands for {}, which a write may not have. It implies no channel_keys.
const emptyCheckpoint = `{"channel_values":null}`

func (w *writeLines) begin(header store.Header) {
	checkpoint := header.Checkpoint
	if checkpoint == "{}" {
		checkpoint = emptyCheckpoint
	}
	w.full, w.fullIsLast = beforeBlobs(header, "checkpoint", checkpoint), false
	if !w.fitsWithHeader("") {
		hardest, _ := zlib.NewWriterLevel(nil, zlib.BestCompression) // fails only for an unknown level
		w.full = beforeBlobs(header, "compressed_checkpoint", inBase64(compress(hardest, checkpoint)))
	}
	header.Metadata, header.ChannelKeys = "{}", nil
	w.brief = beforeBlobs(header, "checkpoint", emptyCheckpoint)
}

func beforeBlobs(header store.Header, field, checkpoint string) string {
	channelKeys := rawjson.Null
	if header.ChannelKeys != nil {
		channelKeys = rawjson.List(quoted(header.ChannelKeys))
	}
	fields := headerFields(nil, header).With(field, checkpoint).With("channel_keys", channelKeys).With("channel_blobs", "[").String()
	return withoutLineBreaks.Replace(fields[len("{") : len(fields)-len("}")])
}

func (w *writeLines) fitsWithHeader(item string) bool {
	return len("{")+len(w.full)+len(item)+len("]"+lineEnd) <= w.limits.Body
}

func (w *writeLines) add(item string, inflated int) {
	if !w.lines.fits(len(",]")+len(item)) || w.blobs == ingest.MaxBlobs || w.inflated+inflated > w.limits.Inflated {
		w.close()
	}
	if w.isOpen {
		w.lines.put(",")
	} else {
		w.open(item)
	}
	w.lines.put(item)
	w.blobs, w.inflated = w.blobs+1, w.inflated+inflated
}

// end finishes the write that was begun, if any.
func (w *writeLines) end() {
	w.close()
	if w.full != "" && !w.fullIsLast {
		w.open("")
		w.close()
	}
}

func (w *writeLines) open(firstItem string) {
	fields := w.brief
	if w.fullIsLast = firstItem == "" || w.fitsWithHeader(firstItem); w.fullIsLast {
		fields = w.full
	}
	w.lines.add(aWrite, fields, len(firstItem)+len("]"))
	w.isOpen = true
}

func (w *writeLines) close() {
	if w.isOpen {
		w.lines.put("]")
	}
	w.isOpen, w.blobs, w.inflated = false, 0, 0
}
