package testbed

import (
	"bufio"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Process is the chatfold command, serving on a loopback port.
type Process struct {
	*Client
	Flags            []string // for the next start
	binary, database string
	command          *exec.Cmd
}

// StartProcess builds the command and starts it. It stops with the test at the latest.
func StartProcess(t testing.TB, database string) *Process {
	t.Helper()
	p := &Process{Client: &Client{T: t, Token: Token}, binary: filepath.Join(t.TempDir(), "chatfold"), database: database}
	if output, err := exec.Command("go", "build", "-o", p.binary, "github.com/chatfold/chatfold").CombinedOutput(); err != nil {
		t.Fatalf("build: %v\n%s", err, output)
	}
	t.Cleanup(p.Stop)
	p.Restart()
	return p
}

// Restart starts the process anew on the same port, and waits until it serves.
func (p *Process) Restart() {
	p.T.Helper()
	p.Stop()
	address := cmp.Or(strings.TrimPrefix(p.URL, "http://"), "127.0.0.1:0")
	p.command = exec.Command(p.binary, "serve", "--listen", address, "--database", p.database, "--log-level", "warn")
	p.command.Args = append(p.command.Args, p.Flags...)
	p.command.Env, p.command.Stderr = append(os.Environ(), "CHATFOLD_TOKEN="+Token), os.Stderr
	output, err := p.command.StdoutPipe()
	Must(p.T, err)
	Must(p.T, p.command.Start())
	greeting, err := bufio.NewReader(output).ReadString('\n')
	Must(p.T, err)
	p.URL = strings.TrimSpace(greeting[strings.Index(greeting, "http://"):])
}

// Stop ends the process as Ctrl+C does.
func (p *Process) Stop() { p.end(os.Interrupt) }

// Kill ends the process at once, so that it saves nothing.
func (p *Process) Kill() { p.end(os.Kill) }

func (p *Process) end(signal os.Signal) {
	if p.command != nil {
		_ = p.command.Process.Signal(signal)
		_ = p.command.Wait()
		p.command = nil
	}
}
