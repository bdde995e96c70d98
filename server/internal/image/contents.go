package main

import (
	"encoding/pem"
	"fmt"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is a number, so that Kubernetes can tell that it is not root.
const user = 65532

func settings(version string) oci.ImageConfig {
	return oci.ImageConfig{
		User:         fmt.Sprintf("%d:%d", user, user),
		Entrypoint:   []string{"/usr/bin/chatfold"},
		Cmd:          []string{"serve"},
		Env:          []string{"PATH=/usr/bin", "HOME=/home/chatfold", "CHATFOLD_LISTEN=:8080", "CHATFOLD_DATABASE=/data/chatfold.db"},
		WorkingDir:   "/data",
		Volumes:      map[string]struct{}{"/data": {}},
		ExposedPorts: map[string]struct{}{"8080/tcp": {}},
		Labels:       map[string]string{oci.AnnotationTitle: "chatfold", oci.AnnotationVersion: version},
	}
}

func rootFiles(binary []byte) []file {
	return []file{
		{name: "data/", mode: 0o750, owner: user},
		{name: "etc/", mode: 0o755},
		{name: "etc/group", mode: 0o644, content: fmt.Appendf(nil, "chatfold:x:%d:\n", user)},
		{name: "etc/passwd", mode: 0o644, content: fmt.Appendf(nil, "chatfold:x:%d:%d::/home/chatfold:/sbin/nologin\n", user, user)},
		{name: "etc/ssl/", mode: 0o755},
		{name: "etc/ssl/certs/", mode: 0o755},
		{name: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, content: rootCertificates()},
		{name: "home/", mode: 0o755},
		{name: "home/chatfold/", mode: 0o700, owner: user}, // for the compiled module
		{name: "tmp/", mode: 0o1777},                       // for import, and SQLite's VACUUM
		{name: "usr/", mode: 0o755},
		{name: "usr/bin/", mode: 0o755},
		{name: "usr/bin/chatfold", mode: 0o755, content: binary},
	}
}

// rootCertificates are Mozilla's, and not those of the machine that builds, which may trust a private authority.
// A root that is trusted only up to a date is left out, since a PEM file cannot say so.
func rootCertificates() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
