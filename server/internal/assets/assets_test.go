package assets_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/andybalholm/brotli"

	"github.com/chatfold/chatfold/host"
	"github.com/chatfold/chatfold/server/internal/assets"
)

func getModule(acceptEncoding string) *httptest.ResponseRecorder {
	return get("/fold.wasm", acceptEncoding)
}

func get(path, acceptEncoding string) *httptest.ResponseRecorder {
	mux, reply := http.NewServeMux(), httptest.NewRecorder()
	assets.Register(mux, "")
	request := httptest.NewRequest(http.MethodGet, path, nil)
	request.Header.Set("Accept-Encoding", acceptEncoding)
	mux.ServeHTTP(reply, request)
	return reply
}

func TestABrowserGetsTheModuleInAtMost500KB(t *testing.T) {
	reply := getModule("gzip, deflate, br, zstd")
	if size := reply.Body.Len(); size > 500_000 {
		t.Errorf("the module takes %d bytes as %s; if that is not br, run make module", size, reply.Header().Get("Content-Encoding"))
	}
	unpacked, err := io.ReadAll(brotli.NewReader(reply.Body))
	if err != nil || !bytes.Equal(unpacked, host.Module()) {
		t.Errorf("the reply does not unpack to the module: %v", err)
	}
}

func TestScriptsAreServedAsTheBuildCompressedThem(t *testing.T) {
	for _, name := range []string{"client.js", "list.js", "page.js", "panel.js"} {
		packed, err := os.ReadFile("static/" + name + ".br")
		if reply := get("/assets/"+name, "gzip, br"); err != nil || !bytes.Equal(reply.Body.Bytes(), packed) {
			t.Errorf("%s comes as %q, and not as its copy: %v", name, reply.Header().Get("Content-Encoding"), err)
		}
	}
}

func TestTheEncodingFollowsAcceptEncoding(t *testing.T) {
	for accepted, want := range map[string]string{
		"": "", "identity": "", "gzip": "gzip", "GZIP;q=0.5": "gzip", "gzip;q=0": "", "br; q=0, gzip": "gzip", "gzip, br;q=0.1": "br", "brx": "",
	} {
		if got := getModule(accepted).Header().Get("Content-Encoding"); got != want {
			t.Errorf("with Accept-Encoding %q the encoding is %q, want %q", accepted, got, want)
		}
	}
}
