// Package assets serves the files that are built into the program: the page, its scripts, the module
// and the API's description.
package assets

import (
	"embed"
	"mime"
	"net/http"
	"path"
	"sync"

	"github.com/chatfold/chatfold/host"
)

// pagePolicy lets the page load nothing from elsewhere, and no image but its own icon and attachments that it has fetched.
const pagePolicy = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; worker-src 'self' blob:; style-src 'self'; " +
	"connect-src 'self'; img-src data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

//go:embed static openapi.yaml fold.wasm.br
var files embed.FS

// The files hold no secret and never change, so every server of a process shares them.
var public = sync.OnceValue(func() map[string]*file {
	read := func(name string) func() []byte {
		return func() []byte { content, _ := files.ReadFile(name); return content }
	}
	served := map[string]*file{
		"/fold.wasm":    newFile("application/wasm", host.Module).withBrotli(read("fold.wasm.br")),
		"/openapi.yaml": newFile("application/yaml", read("openapi.yaml")),
	}
	entries, _ := files.ReadDir("static")
	for _, entry := range entries {
		name := entry.Name()
		if extension := path.Ext(name); extension != ".br" {
			served["/assets/"+name] = newFile(mime.TypeByExtension(extension), read("static/"+name)).withBrotli(read("static/" + name + ".br"))
		}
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
