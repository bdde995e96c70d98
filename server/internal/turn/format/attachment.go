package format

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"
)

// Attach makes the part for a file at an address. A data: URL's bytes are among the files, and the part names them.
func Attach(mimeType, name, address string) (Part, map[string]File) {
	part, files := Part{Type: AttachmentPart, Mark: "file", MIMEType: mimeType, Name: name}, map[string]File{}
	if inURL, data, isData := ParseDataURL(address); isData {
		part.MIMEType = cmp.Or(mimeType, inURL)
		part.Hold(data, files)
	} else if parsed, err := url.Parse(address); err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http") {
		part.URL = address
	}
	if kind, _, _ := strings.Cut(part.MIMEType, "/"); kind == "image" || kind == "audio" || kind == "video" {
		part.Mark = kind
	}
	return part, files
}

// Hold makes an attachment's part name its bytes, if there are any, and puts those among the files.
func (p *Part) Hold(data []byte, files map[string]File) {
	if data == nil {
		return
	}
	digest := sha256.Sum256(data)
	p.Attachment, p.Size, p.MIMEType = hex.EncodeToString(digest[:]), len(data), cmp.Or(p.MIMEType, "application/octet-stream")
	files[p.Attachment] = File{MIMEType: p.MIMEType, Data: data}
}

var plainBase64 = strings.NewReplacer("-", "+", "_", "/", "=", "", " ", "")

// DecodeBase64 takes either alphabet. It returns nil for no bytes, and for what is not base64.
func DecodeBase64(text string) []byte {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		data, err = base64.RawStdEncoding.DecodeString(plainBase64.Replace(text))
	}
	if err != nil || len(data) == 0 {
		return nil
	}
	return data
}

// ParseDataURL is not ok for any other address.
func ParseDataURL(address string) (mimeType string, data []byte, ok bool) {
	head, body, hasBody := strings.Cut(address, ",")
	head, isData := strings.CutPrefix(head, "data:")
	if !hasBody || !isData {
		return "", nil, false
	}
	parameters := strings.Split(head, ";")
	if slices.Contains(parameters[1:], "base64") {
		return parameters[0], DecodeBase64(body), true
	}
	if unescaped, err := url.PathUnescape(body); err == nil {
		body = unescaped
	}
	return parameters[0], []byte(body), true
}
