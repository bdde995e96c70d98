package main

import (
	"archive/tar"
	"bytes"
	_ "crypto/sha256" // for digest
	"encoding/json"
	"errors"
	"io"
	"path"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// file is a directory if its name ends with a slash.
type file struct {
	name    string
	mode    int64
	owner   int
	content []byte
}

func writeTar(out io.Writer, files []file) error {
	archive := tar.NewWriter(out)
	for _, f := range files {
		header := &tar.Header{Name: f.name, Mode: f.mode, Uid: f.owner, Gid: f.owner, Size: int64(len(f.content)), ModTime: time.Unix(0, 0)}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}

// layout is the files of an image's archive.
type layout struct{ files []file }

func (l *layout) add(name string, content []byte) {
	l.files = append(l.files, file{name: name, mode: 0o644, content: content})
}

func (l *layout) addBlob(mediaType string, content []byte) oci.Descriptor {
	blob := oci.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(content), Size: int64(len(content))}
	l.add(pathOf(blob), content)
	return blob
}

func pathOf(blob oci.Descriptor) string {
	return path.Join(oci.ImageBlobsDir, blob.Digest.Algorithm().String(), blob.Digest.Encoded())
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // no value here has a type that could fail
	return text
}

func writeImage(out io.Writer, binary []byte, arch, version string) error {
	var packed bytes.Buffer
	compressor, unpacked := gzip.NewWriter(&packed), digest.Canonical.Digester()
	if err := errors.Join(writeTar(io.MultiWriter(compressor, unpacked.Hash()), rootFiles(binary)), compressor.Close()); err != nil {
		return err
	}
	l := &layout{files: []file{{name: "blobs/", mode: 0o755}, {name: "blobs/sha256/", mode: 0o755}}}
	name, platform, versioned := "chatfold:"+version, oci.Platform{OS: "linux", Architecture: arch}, specs.Versioned{SchemaVersion: 2}
	layer := l.addBlob(oci.MediaTypeImageLayerGzip, packed.Bytes())
	config := l.addBlob(oci.MediaTypeImageConfig, encode(oci.Image{
		Platform: platform, Config: settings(version), RootFS: oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{unpacked.Digest()}},
	}))
	manifest := l.addBlob(oci.MediaTypeImageManifest, encode(oci.Manifest{
		Versioned: versioned, MediaType: oci.MediaTypeImageManifest, Config: config, Layers: []oci.Descriptor{layer},
	}))
	manifest.Platform, manifest.Annotations = &platform, map[string]string{oci.AnnotationRefName: name}
	l.add(oci.ImageIndexFile, encode(oci.Index{Versioned: versioned, MediaType: oci.MediaTypeImageIndex, Manifests: []oci.Descriptor{manifest}}))
	l.add(oci.ImageLayoutFile, encode(oci.ImageLayout{Version: oci.ImageLayoutVersion}))
	l.add("manifest.json", encode([]map[string]any{{"Config": pathOf(config), "RepoTags": []string{name}, "Layers": []string{pathOf(layer)}}}))
	return writeTar(out, l.files)
}
