package node

import (
	"net/http"

	"github.com/gorilla/websocket"
	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"

	"github.com/chatfold/chatfold/server/internal/live"
)

// compressReads compresses what a GET returns, with zstd or gzip as Accept-Encoding allows. Both run at
// their fastest, because HTTP libraries ask unbidden, and next to the server a slow compressor takes
// longer than the bytes that it saves. While compressors hold all of their budget, replies go out as they are.
func compressReads(next http.Handler, memory live.Memory) http.Handler {
	wrap, err := gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed))
	if err != nil {
		panic(err) // the option above is wrong
	}
	compressing := wrap(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || websocket.IsWebSocketUpgrade(r) {
			next.ServeHTTP(w, r)
			return
		}
		if r.Header.Get("Accept-Encoding") != "" {
			if release, ok := memory.HoldCompressor(); ok {
				defer release()
				compressing.ServeHTTP(w, r)
				return
			}
		}
		w.Header().Add("Vary", "Accept-Encoding")
		next.ServeHTTP(w, r)
	})
}
