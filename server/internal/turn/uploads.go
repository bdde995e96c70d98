package turn

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

const (
	maxUploads = 10
	// A step's messages go into one blob, which may have 8 MiB by default.
	maxUploadBytes = 5 << 20
	pdfType        = "application/pdf"
)

var (
	imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}
	mimeType   = regexp.MustCompile(`^[\w.+-]{1,100}/[\w.+-]{1,100}$`)
)

func parseUploads(list gjson.Result, anyFile bool) (files []format.Upload, err error) {
	if list.Type != gjson.Null && !list.IsArray() {
		return nil, invalid("Attachments must be a list.")
	} else if list.Get("#").Int() > maxUploads {
		return nil, refuse(http.StatusRequestEntityTooLarge, "A message may have at most %d attachments.", maxUploads)
	}
	size := 0
	for _, item := range list.Array() {
		f := &actionFields{fields: item.Map()}
		encoded, claimed := f.fields["data"].Str, cmp.Or(f.fields["mime_type"].String(), "application/octet-stream")
		if size += base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(encoded, "="))); size > maxUploadBytes {
			return nil, refuse(http.StatusRequestEntityTooLarge, "A message's attachments may have at most 5 MiB in all.")
		}
		data, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(data) == 0 {
			return nil, invalid("An attachment needs its data, in base64.")
		} else if !mimeType.MatchString(claimed) {
			return nil, invalid("An attachment's mime_type must be such as image/png.")
		}
		file := uploadOf(f.name("name"), strings.ToLower(claimed), data)
		if f.err != nil {
			return nil, f.err
		} else if !anyFile && !file.IsImage && !file.IsText && file.MIMEType != pdfType {
			return nil, unreadable(file)
		}
		files = append(files, file)
	}
	return files, nil
}

// uploadOf goes by the bytes, since a browser takes the type from the name. A provider refuses a file under the wrong
// type, and would do so in every later turn too.
func uploadOf(name, claimed string, data []byte) format.Upload {
	const pdfMayStartAfter = 1024
	found, _, _ := strings.Cut(http.DetectContentType(data), ";")
	if claimed == pdfType && bytes.Contains(data[:min(len(data), pdfMayStartAfter)], []byte("%PDF-")) {
		found = pdfType
	}
	file := format.Upload{Name: name, File: format.File{MIMEType: claimed, Data: data}, IsImage: slices.Contains(imageTypes, found)}
	file.IsText = !file.IsImage && found != pdfType && utf8.Valid(data) && !slices.Contains(data, 0)
	if file.IsImage || found == pdfType || claimed == pdfType || slices.Contains(imageTypes, claimed) {
		file.MIMEType = found
	}
	if file.IsText {
		file.Data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	}
	return file
}

func unreadable(file format.Upload) error {
	if strings.HasPrefix(http.DetectContentType(file.Data), "text/") {
		return refuse(http.StatusUnsupportedMediaType,
			"%s is text in another encoding than UTF-8, such as Windows-1252 or UTF-16. Save it as UTF-8, and attach it again.", file.Name)
	}
	return refuse(http.StatusUnsupportedMediaType, "Only images (PNG, JPEG, GIF, WebP), PDFs and text files can be attached, and %s is none.", file.Name)
}
