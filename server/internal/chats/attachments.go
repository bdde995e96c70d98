package chats

import (
	"context"
	"encoding/base64"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/refusal"
)

var errNoAttachment = refusal.NotFound("attachment_not_found", "this workflow has no such attachment")

// Attachment is a file that an entry names.
type Attachment struct {
	MIMEType string // as its writer gave it
	Data     []byte
}

// Attachment loads a file of the top-level lineage.
func (c *Chat) Attachment(ctx context.Context, id string) (Attachment, error) {
	var blob *fold.Blob
	c.withTree(func(tree *fold.Tree) { blob = tree.Attachment(id) })
	return c.attachmentIn(ctx, blob)
}

func (c *Chat) attachmentIn(ctx context.Context, blob *fold.Blob) (Attachment, error) {
	if blob == nil {
		return Attachment{}, errNoAttachment
	}
	texts, err := c.Texts(ctx, []*fold.Blob{blob})
	if err != nil {
		return Attachment{}, err
	}
	fields := rawjson.MembersWhere(texts[blob.ID], func(name string) bool { return name == "mime_type" || name == "data" })
	data, err := base64.StdEncoding.DecodeString(rawjson.Unquote(fields.Get("data")))
	if err != nil || !rawjson.IsString(fields.Get("data")) {
		return Attachment{}, refusal.NotFound("attachment_not_found", "the attachment's data is not base64")
	}
	return Attachment{rawjson.Unquote(fields.Get("mime_type")), data}, nil
}
