package cli

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// outcome is what a command left behind.
type outcome struct {
	t              *testing.T
	code           int
	stdout, stderr string
}

func chatfoldUntil(ctx context.Context, t *testing.T, stdin string, args ...string) outcome {
	var stdout, stderr strings.Builder
	code := run(&process{Context: ctx, stdin: strings.NewReader(stdin), stdout: &stdout, stderr: &stderr}, args)
	return outcome{t, code, stdout.String(), stderr.String()}
}

func chatfold(t *testing.T, stdin string, args ...string) outcome {
	return chatfoldUntil(t.Context(), t, stdin, args...)
}

func (o outcome) output() string {
	o.t.Helper()
	if o.code != 0 || o.stderr != "" {
		o.t.Fatalf("exit code %d: %s", o.code, o.stderr)
	}
	return o.stdout
}

func (o outcome) prints(want string) {
	o.t.Helper()
	if got := o.output(); got != want {
		o.t.Errorf("printed\n%s\nwant\n%s", got, want)
	}
}

func (o outcome) fails(named ...string) {
	o.t.Helper()
	for _, part := range named {
		if o.code == 0 || o.stdout != "" || !strings.Contains(o.stderr, part) {
			o.t.Errorf("exit code %d, output %q and error %q; want a failure that names %q", o.code, o.stdout, o.stderr, part)
		}
	}
}

// inEmptyFolder keeps the developer's own settings and database out of a test.
func inEmptyFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"URL", "DATABASE", "TOKEN", "TOKEN_FILE", "READER_KEY"} {
		t.Setenv("CHATFOLD_"+name, "")
		testbed.Must(t, os.Unsetenv("CHATFOLD_"+name))
	}
}

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "chat.jsonl")
	testbed.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestVersionAndUsage(t *testing.T) {
	if got := chatfold(t, "", "version").output(); !strings.HasPrefix(got, "chatfold ") || !strings.Contains(got, "fold version") {
		t.Errorf("version printed %q", got)
	}
	chatfold(t, "", "imprt").fails(`did you mean "import"`)
	chatfold(t, "", "export", "seven").fails("<id>", "seven")
	chatfold(t, "", "import", "--max-blob", "much").fails("--max-blob", "8MiB")
}

func TestTranscriptCannotSteerATerminal(t *testing.T) {
	inEmptyFolder(t)
	file := workload.NewWrite("t1", "", testbed.Delta(`[
		{"message_type":"user","timestamp":"2026-01-02T03:04:05Z","content":"naïve\r\nagent\n\n\u001b[2J\u0007\rx`+"\u009b\u202e"+`\ud800","secret":1},
		{"message_type":"tool\nuser","content":null,"tool_info":{"name":"ls","args":{"path":"."},"tool_response":"a\tb"}},
		{"content":[1]}]`)).String()
	chatfold(t, file, "messages", "-").prints(`user  2026-01-02T03:04:05Z
  naïve
  agent

  \u001b[2J\u0007\u000dx\u009b\u202e` + "\ufffd" + `

tool\u000auser
  > ls {"path":"."}
  a` + "\t" + `b

message
  [1]

`)
	printed := chatfold(t, file, "messages", "-", "--json", "--show-field", "secret").output()
	if got := gjson.Get(printed, "0.[content,secret]").Raw; got != `["naïve\r\nagent\n\n\u001b[2J\u0007\rx\u009b\u202e\ud800",1]` {
		t.Errorf("as JSON: %s", got)
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("messages left %v behind", left)
	}
}

func TestMessagesWarnsOfWhatIsMissing(t *testing.T) {
	inEmptyFolder(t)
	for file, warning := range map[string]string{"": "holds no writes", workload.NewWrite("t2", "t1").String(): "incomplete"} {
		if o := chatfold(t, file, "messages", "-", "--json"); o.code != 0 || o.stdout != "[]\n" || !strings.Contains(o.stderr, warning) {
			t.Errorf("%+v, want no messages and the warning %q", o, warning)
		}
	}
}

func TestTokenOpensItsWorkflowAlone(t *testing.T) {
	inEmptyFolder(t)
	for readerKey, flags := range map[string][]string{"": nil, testbed.Token + "-key": {"--reader-key", testbed.Token + "-key"}} {
		database := testbed.SQLite(t)
		server := testbed.Start(t, database, func(config *node.Config) { config.ReaderKey = readerKey })
		w, other := server.Create(), server.Create()
		if readerKey == "" {
			chatfold(t, "", "token", "1", "--database", database).fails("--token", "chatfold.db.token")
			testbed.Must(t, os.WriteFile(database+".token", []byte(testbed.Token+"\r\n"), 0o600))
		}
		remotely := []string{"--url", server.URL + "/", "--token", testbed.Token}
		for _, where := range [][]string{remotely, append(flags, "--database", database)} {
			reader := server.With(strings.TrimSpace(chatfold(t, "", append([]string{"token", "1", "--ttl", "5m"}, where...)...).output()))
			reader.Expect(http.StatusOK, http.MethodGet, w.Path("/messages"), "")
			reader.Expect(http.StatusNotFound, http.MethodGet, other.Path("/messages"), "")
			chatfold(t, "", append([]string{"token", "9"}, where...)...).fails("workflow not found")
			chatfold(t, "", append([]string{"token", "1", "--ttl", "0s"}, where...)...).fails("--ttl")
		}
	}
}

func TestAShortSecretNeverSigns(t *testing.T) {
	inEmptyFolder(t)
	database := testbed.SQLite(t)
	testbed.Start(t, database).Create()
	serve, token := []string{"serve", "--listen=127.0.0.1:0", "--database", database}, []string{"token", "1", "--database", database}
	for _, flag := range []string{"--token", "--previous-token", "--reader-key", "--previous-reader-key"} {
		chatfold(t, "", append(serve, flag+"=abc")...).fails(flag, "24 characters", "openssl rand")
	}
	chatfold(t, "", append(token, "--reader-key=abc")...).fails("--reader-key", "24 characters")
	testbed.Must(t, os.WriteFile(database+".token", []byte("abc\n"), 0o600))
	for _, command := range [][]string{serve, token} {
		chatfold(t, "", command...).fails("chatfold.db.token", "24 characters")
	}
	t.Setenv("CHATFOLD_TOKEN", "abc")
	for _, command := range [][]string{serve, token} {
		chatfold(t, "", command...).fails("CHATFOLD_TOKEN", "24 characters")
	}
	chatfold(t, "", "export", "1", "--database", database).output() // signs nothing
}

func TestWrongTargetsAreExplained(t *testing.T) {
	inEmptyFolder(t)
	server := testbed.Start(t, testbed.SQLite(t))
	moved := httptest.NewServer(http.RedirectHandler(server.URL, http.StatusMovedPermanently))
	defer moved.Close()
	for _, command := range []string{"export", "messages"} {
		chatfold(t, "", command, "1").fails("chatfold.db", "--database", "--url")
		chatfold(t, "", command, "1", "--url", "localhost:8080", "--token", "x").fails("http://")
		chatfold(t, "", command, "1", "--url", server.URL).fails("--token")
		chatfold(t, "", command, "1", "--url", server.URL, "--token", "x").fails("token is not valid")
		chatfold(t, "", command, "1", "--url", server.URL, "--token", testbed.Token).fails("workflow not found")
		chatfold(t, "", command, "1", "--url", moved.URL, "--token", testbed.Token).fails("301")
	}
	chatfold(t, "", "import", "missing.jsonl").fails("missing.jsonl")
	chatfold(t, "", "import", ".").fails("directory")
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("failed commands left %v behind", left)
	}
}

func TestACommandLeavesTheServersSummariesAlone(t *testing.T) {
	inEmptyFolder(t)
	database := testbed.SQLite(t)
	server := testbed.Start(t, database, testbed.Scratch, func(config *node.Config) { config.ShowField = []string{"mood"} })
	server.Create().WriteAll(workload.OneGroup(30, 10, 10))
	list := func() { server.Expect(http.StatusOK, http.MethodGet, "", "") }
	list()
	before := server.Cost(list)
	chatfold(t, "", "export", "1", "--database", database).output()
	if after := server.Cost(list); after != before {
		t.Errorf("a list cost %+v before an export, and %+v after it", before, after)
	}
}
