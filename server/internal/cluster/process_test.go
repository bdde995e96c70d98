//go:build linux

package cluster

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

var (
	binary string
	// token is this run's own, so that no other package's server takes a request for a port that a node left.
	token = rand.Text()
)

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "chatfold-cluster")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	binary = filepath.Join(folder, "chatfold")
	if output, err := exec.Command("go", "build", "-o", binary, "github.com/chatfold/chatfold").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("build: %v\n%s", err, output))
	}
	m.Run()
}

func run(t testing.TB, program string, args ...string) {
	t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
}

// node is one process of chatfold serve.
type node struct {
	*testbed.Client
	command *exec.Cmd
	stdout  *bufio.Reader
	log     transcript
	exited  func() error
}

// launch starts a node without waiting for it. It logs at debug level, and its whole log is checked
// when the test ends.
func launch(t testing.TB, database string, flags ...string) *node {
	t.Helper()
	n := &node{Client: &testbed.Client{T: t, Token: token}}
	n.command = testbed.Child(binary, append([]string{"serve", "--listen=127.0.0.1:0", "--database", database}, flags...)...)
	n.command.Env = append(os.Environ(), "CHATFOLD_TOKEN="+token, "CHATFOLD_LOG_LEVEL=debug")
	n.command.Stderr, n.exited = &n.log, sync.OnceValue(n.command.Wait)
	stdout, err := n.command.StdoutPipe()
	testbed.Must(t, err)
	n.stdout = bufio.NewReader(stdout)
	testbed.Must(t, n.command.Start())
	t.Cleanup(func() {
		n.kill()
		if n.URL != "" {
			n.checkLog(database)
		}
		if failures := slices.Concat(n.records("request failed"), n.records("could not")); t.Failed() && len(failures) > 0 {
			t.Logf("the node at %s logged %d failures, from %s to %s", n.URL, len(failures), failures[0], failures[len(failures)-1])
		}
	})
	return n
}

func (n *node) await() *node {
	n.T.Helper()
	greeting, _ := n.stdout.ReadString('\n')
	address, serving := strings.CutPrefix(strings.TrimSpace(greeting), "chatfold is listening on ")
	if !serving {
		n.T.Fatalf("the node did not start: %v\n%s", n.exited(), &n.log)
	}
	n.URL = address
	return n
}

func start(t testing.TB, database string, flags ...string) *node {
	t.Helper()
	return launch(t, database, flags...).await()
}

func startTwo(t testing.TB, database string, flags ...string) (a, b *node) {
	t.Helper()
	a, b = launch(t, database, flags...), launch(t, database, flags...)
	return a.await(), b.await()
}

func (n *node) signal(signal syscall.Signal) {
	n.T.Helper()
	testbed.Must(n.T, n.command.Process.Signal(signal))
}

// freeze stops the process until SIGCONT.
func (n *node) freeze() {
	n.T.Helper()
	n.signal(syscall.SIGSTOP)
	_, err := syscall.Wait4(n.command.Process.Pid, nil, syscall.WUNTRACED, nil)
	testbed.Must(n.T, err)
}

func (n *node) kill() {
	_ = n.command.Process.Kill()
	_ = n.exited()
}

// stop sends SIGTERM, and waits for a clean exit.
func (n *node) stop() {
	n.T.Helper()
	n.signal(syscall.SIGTERM)
	testbed.Must(n.T, n.exited())
}

// checkLog holds every line to be a JSON record without a token, a password or testbed.Entries' content.
func (n *node) checkLog(database string) {
	const startOfJWT = "eyJhbGci"
	secrets := []string{token, startOfJWT, "text of "}
	if password := passwordOf(database); password != "" {
		secrets = append(secrets, password)
	}
	for line := range strings.Lines(n.log.String()) {
		var record struct{ Time, Level, Msg string }
		if json.Unmarshal([]byte(line), &record) != nil || record.Time == "" || record.Level == "" || record.Msg == "" {
			n.T.Errorf("the log has a line that is not a record: %s", line)
		}
		for _, secret := range secrets {
			if strings.Contains(line, secret) {
				n.T.Errorf("the log gives away %q: %s", secret, line)
			}
		}
	}
}

// records returns the log's records whose message starts so.
func (n *node) records(message string) (found []gjson.Result) {
	for line := range strings.Lines(n.log.String()) {
		if record := gjson.Parse(line); strings.HasPrefix(record.Get("msg").Str, message) {
			found = append(found, record)
		}
	}
	return found
}

// transcript is output that may be read while it is written.
type transcript struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.text.String()
}
