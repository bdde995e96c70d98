package api

import (
	"mime"
	"net/http"
	"slices"
	"strconv"

	"github.com/chatfold/chatfold/server/internal/chats"
)

// rasterImages are the types that a browser may show. None of them can run a script.
var rasterImages = []string{"image/png", "image/jpeg", "image/gif", "image/webp", "image/avif", "image/bmp"}

func (a *API) getAttachment(c *call) error {
	chat, err := a.Chats.Open(c.Context(), c.workflow)
	if err != nil {
		return err
	}
	var file chats.Attachment
	if id := c.PathValue("attachment"); c.chatShare != nil {
		file, err = chat.SharedAttachment(c.Context(), *c.chatShare, id)
	} else {
		file, err = chat.Attachment(c.Context(), id)
	}
	if err != nil {
		return err
	}
	c.begin(http.StatusOK)
	header := c.response.Header()
	if kind, _, _ := mime.ParseMediaType(file.MIMEType); slices.Contains(rasterImages, kind) {
		header.Set("Content-Type", kind)
		// An id is the hash of its file. Vary keeps a browser from showing it to the next token. Other files are
		// not cached, as a redaction may change them.
		header.Set("Cache-Control", "private, max-age=86400, immutable")
		header.Add("Vary", "Authorization")
	} else {
		// Not its own type: a page that made a blob: URL of HTML or SVG would run it in the page's origin.
		header.Set("Content-Type", "application/octet-stream")
		header.Set("Content-Disposition", "attachment")
	}
	header.Set("Content-Length", strconv.Itoa(len(file.Data)))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	for part := range slices.Chunk(file.Data, 256<<10) { // each has its own time to be sent
		_, _ = c.body.Write(part)
	}
	return nil
}
