package langchain

import (
	"cmp"
	"maps"
	"strings"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// marks are the types of blocks that hold a file, in each provider's spelling, with the word for it in plain text.
var marks = map[string]string{
	"image": "image", "image_url": "image", "input_image": "image",
	"audio": "audio", "input_audio": "audio",
	"video": "video", "video_url": "video",
	"file": "file", "input_file": "file", "document": "file", "text-plain": "file", "media": "file", "inlineData": "file",
	"fileData": "file", "container_upload": "file", "resource": "file", "resource_link": "file",
}

var addressFields = []string{"url", "image_url", "file_url", "uri", "fileUri", "file_uri"}

// attached is a file in a message. Its data is nil if the block only points at it.
type attached struct {
	part format.Part
	data []byte
}

func attachedIn(block fields) (file attached, ok bool) {
	mark := marks[block.kind()]
	if mark == "" {
		return file, false
	}
	flat := flatten(block)
	address, data, text := flat.text(addressFields...), flat.text("data", "base64", "file_data", "blob", "bytes"), flat.text("text")
	if flat.text("source_type") == "text" {
		text = cmp.Or(data, text)
	}
	mimeType := flat.text("mimeType", "mime_type", "media_type")
	if inURL, bytes, isData := format.ParseDataURL(cmp.Or(address, data)); isData {
		address, mimeType, file.data = "", cmp.Or(inURL, mimeType), bytes
	} else if text != "" {
		file.data = []byte(text)
	} else {
		file.data = format.DecodeBase64(data)
	}
	switch subtype := flat.text("format"); {
	case mimeType != "":
	case subtype != "" && mark == "file":
		mimeType = "application/" + subtype
	case subtype != "":
		mimeType = mark + "/" + subtype
	case text != "":
		mimeType = "text/plain"
	case mark == "image":
		mimeType = "image/*"
	}
	file.part = format.Part{Type: format.AttachmentPart, Mark: mark, MIMEType: mimeType, Name: flat.text("filename", "name", "title")}
	if webURL(address) == "" {
		file.part.Name = cmp.Or(file.part.Name, address)
	} else if file.data == nil {
		file.part.URL = address
	}
	return file, true
}

// attachedText is for a text file that the model was given as text under a heading. It returns the file again.
func attachedText(block, message fields) fields {
	for _, file := range objectsIn(message.object("response_metadata")[filesField]) {
		if text, found := strings.CutPrefix(block.text("text"), file.text("heading")); found && file.text("heading") != "" {
			file["type"], file["text"] = str("text-plain"), str(text)
			return file
		}
	}
	return nil
}

// flatten is for providers that nest the same few fields under the block's type, its source or its metadata.
func flatten(block fields) fields {
	inner, flat := block.object(block.kind()), fields{}
	source := block.object("source")
	if source == nil {
		source = inner.object("source")
	}
	for _, layer := range []fields{block.object("metadata"), block.object("extras"), block, inner, source} {
		maps.Copy(flat, layer)
	}
	if source.has("type") {
		flat["source_type"] = source["type"]
	}
	return flat
}
