package released

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/server"
	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

const repository = "../../../"

// releasedText returns the released commit's files that match a pattern, joined.
func releasedText(t *testing.T, pattern string) string {
	t.Helper()
	printed, err := exec.Command(repository + "scripts/released-source").Output()
	testbed.Must(t, err)
	if len(printed) == 0 {
		t.Skip("SKIPPED: this clone lacks the released commit")
	}
	names, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(printed)), pattern))
	if len(names) == 0 {
		t.Fatalf("the released commit has no %s", pattern)
	}
	var text strings.Builder
	for _, name := range names {
		content, err := os.ReadFile(name)
		testbed.Must(t, err)
		text.Write(content)
	}
	return text.String()
}

// runShellExample runs the first shell block of a released page against a new server, and returns its workflow 1.
func runShellExample(t *testing.T, page, before string) testbed.Workflow {
	if _, err := exec.LookPath("curl"); err != nil {
		testbed.Missing(t, "curl")
	}
	node := testbed.Start(t, testbed.SQLite(t))
	script := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(releasedText(t, page))[1]
	const failOnRefusals = `set -e; curl() { command curl --noproxy '*' --fail-with-body "$@"; }; `
	command := exec.Command("bash", "-c", failOnRefusals+before+strings.ReplaceAll(script, "http://127.0.0.1:8080", node.URL))
	command.Env = append(os.Environ(), "CHATFOLD_TOKEN="+node.Token, "BASE="+node.URL+api.Base)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return testbed.Workflow{Client: node.Client, ID: 1}
}

func TestTheReleasedExampleOfTheAPIWorks(t *testing.T) {
	const want = `[{"message_type":"user","content":"Hello","thread_ts":"t1","parent_ts":null,"alternative_count":0}]`
	if got := runShellExample(t, "docs/api.md", "").Messages(); got != want {
		t.Errorf("messages = %s, want %s", got, want)
	}
}

func TestTheReleasedExampleOfARunWorks(t *testing.T) {
	w := runShellExample(t, "docs/runs.md", `curl -s -H "Authorization: Bearer $CHATFOLD_TOKEN" -d {} "$BASE"; `)
	got := w.Get("/run").Get("[run.id,run.state,drafts.#]").Raw + w.Get("/messages").Get("messages.#.content").Raw
	if want := `["turn-1","finished",0]["Hello"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheReleasedRoutesAreServed(t *testing.T) {
	parameter := regexp.MustCompile(`\{\w+\}`)
	served := parameter.ReplaceAllString(strings.Join(api.Patterns(), "\n")+"\n", "{}")
	path, checked := "", 0
	for line := range strings.Lines(releasedText(t, "server/internal/assets/openapi.yaml")) {
		name := strings.TrimSuffix(strings.TrimSpace(line), ":")
		if strings.HasPrefix(line, "  /") {
			path = parameter.ReplaceAllString(name, "{}")
		} else if slices.Contains([]string{"get", "post", "patch", "delete"}, name) && strings.HasPrefix(path, api.Base) {
			checked++
			if route := strings.ToUpper(name) + " " + path; !strings.Contains(served, route+"\n") {
				t.Errorf("%s is gone", route)
			}
		}
	}
	if checked != 26 {
		t.Errorf("checked %d routes", checked)
	}
}

// wantKeptOrAnnounced holds that each name in the released docs is among the current ones, or else in the changelog.
func wantKeptOrAnnounced(t *testing.T, name *regexp.Regexp, docs, current string) {
	changelog, err := os.ReadFile(repository + "CHANGELOG.md")
	testbed.Must(t, err)
	known, shown := name.FindAllString(current+" "+string(changelog), -1), name.FindAllString(docs, -1)
	for _, released := range shown {
		if !slices.Contains(known, released) {
			t.Errorf("%s is gone, and the changelog does not say so", released)
		}
	}
	if len(shown) < 10 {
		t.Errorf("the docs show only %q", shown)
	}
}

func TestTheReleasedCommandsFlagsAndMetricsExist(t *testing.T) {
	help := ""
	for _, command := range []string{"serve", "demo", "import", "export", "messages", "redact", "compact", "token", "version"} {
		help += chatfold(t, command, "--help")
	}
	ofOtherPrograms := regexp.MustCompile(`--(chatfold-[a-z-]+|clean|dbname|file|format|port|prefix|single-transaction)\b`)
	docs := ofOtherPrograms.ReplaceAllString(releasedText(t, "docs/*.md"), "")
	wantKeptOrAnnounced(t, regexp.MustCompile(`--[a-z][a-z-]*`), docs, strings.ReplaceAll(help, "[no-]", "no-"))

	metrics := testbed.Start(t, testbed.SQLite(t)).Page("/metrics").Body
	wantKeptOrAnnounced(t, regexp.MustCompile(`\bchatfold_[a-z_]+`), releasedText(t, "docs/operations.md"), metrics)
}

// The released example mounts the server through these.
var (
	_ func(context.Context, server.Config) (*server.Server, error) = server.New
	_ interface {
		http.Handler
		Close() error
	} = (*server.Server)(nil)
)

func TestConfigHasItsReleasedFields(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "", releasedText(t, "server/config.go"), 0)
	testbed.Must(t, err)
	checked := 0
	for node := range ast.Preorder(file) {
		spec, isType := node.(*ast.TypeSpec)
		if !isType || spec.Name.Name != "Config" {
			continue
		}
		for _, released := range spec.Type.(*ast.StructType).Fields.List {
			for _, name := range released.Names {
				checked++
				field, found := reflect.TypeFor[server.Config]().FieldByName(name.Name)
				if want := types.ExprString(released.Type); !found || field.Type.String() != want {
					t.Errorf("Config has no %s of type %s", name, want)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("found no released field")
	}
}
