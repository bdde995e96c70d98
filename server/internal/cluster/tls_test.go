//go:build linux

package cluster

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

// certify writes a certificate for 127.0.0.1 and its key, and returns what trusts it.
func certify(t *testing.T) (certificateFile, keyFile string, trusting *tls.Config) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	testbed.Must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	testbed.Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	testbed.Must(t, err)
	trusting = &tls.Config{RootCAs: x509.NewCertPool()}
	write := func(kind string, data []byte) string {
		file, text := filepath.Join(t.TempDir(), "file.pem"), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data})
		trusting.RootCAs.AppendCertsFromPEM(text)
		testbed.Must(t, os.WriteFile(file, text, 0o600))
		return file
	}
	return write("CERTIFICATE", certificate), write("PRIVATE KEY", key), trusting
}

func TestTLSFlagsServeHTTPSAndSecureSockets(t *testing.T) {
	t.Parallel()
	database := testbed.SQLite(t)
	certificate, key, trusting := certify(t)
	w := start(t, database).Create()
	say(w, 1, "u1")
	n := start(t, database, "--tls-cert", certificate, "--tls-key", key)
	host := parseURL(t, n.URL).Host

	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: trusting}}).Get(n.URL + "/readyz")
	testbed.Must(t, err)
	_ = response.Body.Close()
	if response.StatusCode != http.StatusOK || response.TLS == nil {
		t.Errorf("%s/readyz: %d", n.URL, response.StatusCode)
	}
	if reply := (&testbed.Client{T: t, URL: "http://" + host}).Page("/readyz"); reply.Status != http.StatusBadRequest {
		t.Errorf("plain HTTP got %d", reply.Status)
	}
	outdated := trusting.Clone()
	outdated.MinVersion, outdated.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	if _, err := tls.Dial("tcp", host, outdated); err == nil || !strings.Contains(err.Error(), "protocol version") {
		t.Errorf("TLS 1.1 got %v", err)
	}

	socket := subscribeWith(&websocket.Dialer{TLSClientConfig: trusting}, w.Via(n.Client))
	expectNext(t, socket, 0, "u1")
	n.signal(syscall.SIGTERM)
	socket.Closed(websocket.CloseServiceRestart)
	testbed.Must(t, n.exited())
}

func TestANodeThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	certificate, _, _ := certify(t)
	_, otherKey, _ := certify(t)
	file := testbed.SQLite(t)
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Must(t, err)
	defer mute.Close()
	for cause, args := range map[string][]string{
		"must be used together": {file, "--tls-cert", certificate},
		"does not match":        {file, "--tls-cert", certificate, "--tls-key", otherKey},
		"no such file":          {file, "--tls-cert", certificate, "--tls-key", otherKey + ".missing"},
		"--retention":           {file, "--retention=-1h"},
		"failed to connect":     {"postgres://chatfold:hunter2@" + mute.Addr().String() + "/chatfold?sslmode=disable"},
		"cannot parse":          {"postgres://chatfold:hunter2@127.0.0.1:port/chatfold"},
	} {
		n := launch(t, args[0], args[1:]...)
		if err, said := n.exited(), n.log.String(); err == nil || !strings.Contains(said, cause) || strings.Contains(said, "hunter2") {
			t.Errorf("%q ended with %v and %q, want %q and no password", args, err, said, cause)
		}
	}
}
