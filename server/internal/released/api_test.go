package released

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

const (
	module         = "github.com/chatfold/chatfold"
	apidiffVersion = "v0.0.0-20261121134650-e1094eeca1b5"
)

// output runs a program in a folder, and returns what it printed.
func output(t *testing.T, folder, program string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	command := exec.Command(program, args...)
	command.Dir, command.Stderr = folder, &complaints
	printed, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &complaints)
	}
	return strings.TrimSpace(string(printed))
}

func TestTheReleasedGoAPIStillCompiles(t *testing.T) {
	repository, err := filepath.Abs("../../..")
	testbed.Must(t, err)
	source := output(t, repository, filepath.Join(repository, "scripts/released-source"))
	if source == "" {
		t.Skip("SKIPPED: this clone lacks the released commit")
	}
	tools := filepath.Join(repository, ".cache", "apidiff-"+apidiffVersion)
	apidiff := filepath.Join(tools, "apidiff")
	if _, err := os.Stat(apidiff); err != nil {
		t.Setenv("GOBIN", tools)
		output(t, repository, "go", "install", "golang.org/x/exp/cmd/apidiff@"+apidiffVersion)
	}
	releasedAPI := filepath.Join(t.TempDir(), "released.api")
	output(t, source, apidiff, "-m", "-w", releasedAPI, module)
	if changes := output(t, repository, apidiff, "-m", "-incompatible", releasedAPI, module); changes != "" {
		t.Errorf("these changes break programs written against the released commit:\n%s", changes)
	}
}
