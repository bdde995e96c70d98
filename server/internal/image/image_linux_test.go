package main

import (
	"bufio"
	"bytes"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

func run(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	command.Stderr = t.Output()
	output, err := command.Output()
	testbed.Must(t, err)
	return string(output)
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	testbed.Must(t, err)
	return content
}

// unpack goes from the index to the files, as an engine does.
func unpack(t *testing.T, archive []byte) (root string, image oci.Image) {
	layout, root := t.TempDir(), t.TempDir()
	untar := func(folder string, content []byte, flags string) {
		command := exec.Command("tar", flags, "-", "-C", folder)
		command.Stdin = bytes.NewReader(content)
		run(t, command)
	}
	blob := func(wanted oci.Descriptor) []byte {
		content := read(t, layout, "blobs/sha256", wanted.Digest.Encoded())
		if digest.FromBytes(content) != wanted.Digest || int64(len(content)) != wanted.Size {
			t.Fatalf("the %s is not as described", wanted.MediaType)
		}
		return content
	}
	untar(layout, archive, "-xf")
	var index oci.Index
	var manifest oci.Manifest
	testbed.Must(t, json.Unmarshal(read(t, layout, "index.json"), &index))
	testbed.Must(t, json.Unmarshal(blob(index.Manifests[0]), &manifest))
	testbed.Must(t, json.Unmarshal(blob(manifest.Config), &image))
	untar(root, blob(manifest.Layers[0]), "-xpzf")
	testbed.Must(t, os.Chmod(root, 0o755))
	return root, image
}

// inside runs the entry point as the image's user, with only the image's files and environment.
func inside(t *testing.T, root string, config oci.ImageConfig, args ...string) *exec.Cmd {
	var uid, gid int
	if _, err := fmt.Sscanf(config.User, "%d:%d", &uid, &gid); err != nil || uid == 0 {
		t.Fatalf("the user is %q", config.User)
	}
	command := exec.CommandContext(t.Context(), config.Entrypoint[0], args...)
	command.Dir, command.Env = config.WorkingDir, append(slices.Clone(config.Env), "CHATFOLD_LISTEN=127.0.0.1:0")
	command.SysProcAttr = &syscall.SysProcAttr{Chroot: root}
	if os.Getuid() == 0 {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	} else {
		command.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		command.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Getuid(), Size: 1}}
		command.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: os.Getgid(), Size: 1}}
	}
	return command
}

func TestTheImageKeepsAChatInItsVolume(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "chatfold")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "github.com/chatfold/chatfold")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	run(t, build)
	var archive bytes.Buffer
	testbed.Must(t, writeImage(&archive, read(t, binary), runtime.GOARCH, "1.2.3"))
	root, image := unpack(t, archive.Bytes())
	if !x509.NewCertPool().AppendCertsFromPEM(read(t, root, "etc/ssl/certs/ca-certificates.crt")) {
		t.Error("the image has no root certificates")
	}

	server := inside(t, root, image.Config, image.Config.Cmd...)
	server.Stderr = t.Output()
	output, err := server.StdoutPipe()
	testbed.Must(t, err)
	if err := server.Start(); os.IsPermission(err) && os.Getuid() != 0 {
		t.Skip("changing the root needs root, or user namespaces")
	} else if err != nil {
		t.Fatal(err)
	}
	greeting, err := bufio.NewReader(output).ReadString('\n')
	testbed.Must(t, err)
	token := strings.TrimSpace(string(read(t, root, "data/chatfold.db.token")))
	w := (&testbed.Client{T: t, URL: regexp.MustCompile(`http://\S+`).FindString(greeting), Token: token}).Create()
	w.Write("t1", "", testbed.Delta(`[{"message_type":"user","content":"Hello"}]`))
	if messages := w.Messages(); !strings.Contains(messages, "Hello") {
		t.Errorf("the server has %s", messages)
	}
	testbed.Must(t, server.Process.Signal(syscall.SIGTERM))
	testbed.Must(t, server.Wait())

	// Another container has only the volume in common with the first.
	other, _ := unpack(t, archive.Bytes())
	for volume := range image.Config.Volumes {
		testbed.Must(t, os.Remove(other+volume))
		testbed.Must(t, os.Rename(root+volume, other+volume))
	}
	if transcript := run(t, inside(t, other, image.Config, "messages", fmt.Sprint(w.ID))); !strings.Contains(transcript, "Hello") {
		t.Errorf("the volume has %q", transcript)
	}
}
