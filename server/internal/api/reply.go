package api

import (
	"bufio"
	"net/http"
	"sync"
	"time"

	"github.com/chatfold/chatfold/internal/rawjson"
)

// reply streams a JSON body. A failed write is not reported to the handler: it means that the caller
// is gone, and long loops stop on the failed flag.
type reply struct {
	response http.ResponseWriter
	body     *bufio.Writer // nil until begin
	status   int
	sent     int
	failed   bool
}

var buffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

func newReply(w http.ResponseWriter) *reply { return &reply{response: w} }

func setReplyHeaders(header http.Header) {
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
}

func (r *reply) begin(status int) {
	r.status, r.body = status, buffers.Get().(*bufio.Writer)
	r.body.Reset((*network)(r))
	setReplyHeaders(r.response.Header())
}

// retract takes back a reply that was begun, unless some of it has been sent.
func (r *reply) retract() (done bool) {
	if r.sent > 0 || r.failed {
		return false
	}
	if r.body != nil {
		r.body.Reset(nil)
		buffers.Put(r.body)
		r.body = nil
		r.response.Header().Del("ETag")
	}
	return true
}

func (r *reply) put(parts ...string) {
	for _, part := range parts {
		_, _ = r.body.WriteString(part)
	}
}

// comma separates the items of a list, given how many came before.
func (r *reply) comma(before int) {
	if before > 0 {
		r.put(",")
	}
}

// open writes an object without its closing brace, ready for one more key.
func (r *reply) open(object rawjson.Object) {
	r.put("{")
	for _, member := range object {
		r.put(member.Key, ":", member.Value, ",")
	}
}

// send writes a whole reply.
func (r *reply) send(status int, object rawjson.Object) error {
	r.begin(status)
	r.put(object.String())
	return nil
}

func (r *reply) finish() {
	if r.body == nil {
		return
	}
	_ = r.body.Flush()
	if r.sent == 0 {
		r.response.WriteHeader(r.status)
	}
	r.body.Reset(nil)
	buffers.Put(r.body)
}

// network is a reply as its buffer sees it.
type network reply

func (n *network) Write(data []byte) (int, error) {
	if n.sent == 0 {
		n.response.WriteHeader(n.status)
	}
	// A caller that stops reading must not hold a page for ever.
	_ = http.NewResponseController(n.response).SetWriteDeadline(time.Now().Add(time.Minute))
	written, err := n.response.Write(data)
	n.sent, n.failed = n.sent+len(data), err != nil
	return written, err
}
