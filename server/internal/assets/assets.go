// Package assets serves the files that are built into the program: the page, its scripts, the module
// and the API's description.
package assets

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"fmt"
	"mime"
	"net/http"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/chatfold/chatfold/host"
)

// pagePolicy lets the page load nothing from elsewhere, and no image at all but its own icon.
const pagePolicy = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; worker-src 'self' blob:; style-src 'self'; " +
	"connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

//go:embed static openapi.yaml
var files embed.FS

// The files hold no secret and never change, so every server of a process shares them.
var public = sync.OnceValue(func() map[string]*file {
	read := func(name string) func() []byte {
		return func() []byte { content, _ := files.ReadFile(name); return content }
	}
	served := map[string]*file{
		"/fold.wasm":    newFile("application/wasm", host.Module),
		"/openapi.yaml": newFile("application/yaml", read("openapi.yaml")),
	}
	entries, _ := files.ReadDir("static")
	for _, entry := range entries {
		served["/assets/"+entry.Name()] = newFile(mime.TypeByExtension(path.Ext(entry.Name())), read("static/"+entry.Name()))
	}
	return served
})

// Register adds the files to a mux, and the page at / unless it is empty.
func Register(mux *http.ServeMux, page string) {
	for name, f := range public() {
		mux.HandleFunc("GET "+name, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Access-Control-Allow-Origin", "*")
			w.Header().Set("Cross-Origin-Resource-Policy", "cross-origin")
			f.serve(w, r)
		})
	}
	if page != "" {
		f := newFile("text/html; charset=utf-8", func() []byte { return []byte(page) })
		mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", pagePolicy)
			w.Header().Set("Referrer-Policy", "no-referrer")
			f.serve(w, r)
		})
	}
}

// file is hashed and compressed when it is first asked for.
type file struct {
	contentType    string
	hash           func() string
	plain, gzipped func() []byte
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
	}
}

// namedByHash matches the bundle's chunks, which never change under one name.
var namedByHash = regexp.MustCompile(`-[A-Z0-9]{8}\.js$`)

func (f *file) serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Type", f.contentType)
	header.Set("X-Content-Type-Options", "nosniff")
	if header.Set("Cache-Control", "no-cache"); namedByHash.MatchString(r.URL.Path) {
		header.Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	header.Set("ETag", `W/"`+f.hash()+`"`)
	header.Add("Vary", "Accept-Encoding")
	content := f.plain
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		header.Set("Content-Encoding", "gzip")
		content = f.gzipped
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content()))
}
