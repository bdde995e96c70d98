package assets

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/andybalholm/brotli"
)

// quickBrotli is the best level that a first request does not notice. The next is many times slower.
const quickBrotli = 9

// file is hashed and compressed when it is first asked for.
type file struct {
	contentType    string
	hash           func() string
	plain, gzipped func() []byte
	brotli         func() []byte // returns nil if the copy that was made beforehand is stale
}

func newFile(contentType string, read func() []byte) *file {
	return &file{
		contentType: contentType,
		plain:       read,
		hash:        sync.OnceValue(func() string { return fmt.Sprintf("%x", sha256.Sum256(read())) }),
		gzipped: sync.OnceValue(func() []byte {
			var packed bytes.Buffer
			writer := gzip.NewWriter(&packed)
			_, _ = writer.Write(read()) // a buffer takes everything
			_ = writer.Close()
			return packed.Bytes()
		}),
		brotli: sync.OnceValue(func() []byte {
			var packed bytes.Buffer
			writer := brotli.NewWriterLevel(&packed, quickBrotli)
			_, _ = writer.Write(read())
			_ = writer.Close()
			return packed.Bytes()
		}),
	}
}

// withBrotli gives a file a copy that was compressed beforehand. A stale copy is never served: with
// the module's, browsers would fold with other rules than the server's.
func (f *file) withBrotli(read func() []byte) *file {
	f.brotli = sync.OnceValue(func() []byte {
		packed := read()
		unpacked, err := io.ReadAll(brotli.NewReader(bytes.NewReader(packed)))
		if err != nil || !bytes.Equal(unpacked, f.plain()) {
			return nil
		}
		return packed
	})
	return f
}

// namedByHash matches the bundle's chunks, which never change under one name.
var namedByHash = regexp.MustCompile(`-[A-Z0-9]{8}\.js$`)

func (f *file) serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Type", f.contentType)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-cache")
	if namedByHash.MatchString(r.URL.Path) {
		header.Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	header.Set("ETag", `W/"`+f.hash()+`"`)
	header.Add("Vary", "Accept-Encoding")
	content := f.plain
	switch {
	case accepts(r, "br") && f.brotli() != nil:
		header.Set("Content-Encoding", "br")
		content = f.brotli
	case accepts(r, "gzip"):
		header.Set("Content-Encoding", "gzip")
		content = f.gzipped
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content()))
}

// accepts reports whether Accept-Encoding names a coding, other than to refuse it with q=0.
func accepts(r *http.Request, coding string) bool {
	for item := range strings.SplitSeq(strings.ToLower(strings.Join(r.Header.Values("Accept-Encoding"), ",")), ",") {
		name, parameter, _ := strings.Cut(item, ";")
		if strings.TrimSpace(name) == coding {
			weight, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(parameter), "q="), 64)
			return err != nil || weight > 0
		}
	}
	return false
}
