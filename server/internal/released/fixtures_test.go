package released

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

const fixtures = repository + "testdata/released/"

// formats are the folders of what each released commit wrote.
var formats = []string{"format1", "format2"}

// chatfold runs the command, and returns what it printed.
func chatfold(t *testing.T, args ...string) string {
	t.Helper()
	command := exec.Command("go", append([]string{"run", "github.com/chatfold/chatfold"}, args...)...)
	command.Stderr = t.Output()
	printed, err := command.Output()
	testbed.Must(t, err)
	return strings.TrimSpace(string(printed))
}

// answers is what the released server said about a database that it had written.
type answers struct {
	Format    string `json:"-"`
	List      string
	Deleted   int64 // the highest id, whose workflow is gone
	Workflows []struct {
		ID      int64
		Replies map[string]string // by route
		Cursor  json.RawMessage
		Steps   int
	}
}

func unzipped(t *testing.T, name string) []byte {
	t.Helper()
	file, err := os.Open(fixtures + name)
	testbed.Must(t, err)
	defer file.Close()
	reader, err := gzip.NewReader(file)
	testbed.Must(t, err)
	data, err := io.ReadAll(reader)
	testbed.Must(t, err)
	return data
}

func answersFrom(t *testing.T, format, store string) (recorded answers) {
	t.Helper()
	recorded.Format = format
	testbed.Must(t, json.Unmarshal(unzipped(t, format+"/"+store+"-answers.json.gz"), &recorded))
	return recorded
}

// onReleasedDatabases runs a test on a new copy of each released database.
func onReleasedDatabases(t *testing.T, test func(t *testing.T, database string, recorded answers)) {
	for _, format := range formats {
		t.Run(format+"/sqlite", func(t *testing.T) {
			database := testbed.SQLite(t)
			testbed.Must(t, os.WriteFile(database, unzipped(t, format+"/sqlite.db.gz"), 0o600))
			test(t, database, answersFrom(t, format, "sqlite"))
		})
		t.Run(format+"/postgres", func(t *testing.T) {
			database := testbed.Postgres(t)
			psqlCommands := regexp.MustCompile(`(?m)^\\.*$`)
			testbed.Exec(t, database, psqlCommands.ReplaceAllString(string(unzipped(t, format+"/postgres.sql.gz")), ""))
			test(t, database, answersFrom(t, format, "postgres"))
		})
	}
}

// wantReply compares a reply with the released one. The reply, or each of its rows, may have gained fields.
// All that lies deeper must be equal, numbers to the digit.
func wantReply(t *testing.T, route, got, want string) {
	t.Helper()
	if got == want { // which an attachment must be
		return
	}
	released := decoded(t, want)
	if !reflect.DeepEqual(withoutNewFields(decoded(t, got), released), released) {
		t.Errorf("GET %s:\n got %s\nwant %s", route, got, want)
	}
}

func decoded(t *testing.T, text string) (value any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	testbed.Must(t, decoder.Decode(&value))
	return value
}

func withoutNewFields(value, released any) any {
	switch value := value.(type) {
	case []any:
		rows, _ := released.([]any)
		for i := range min(len(value), len(rows)) {
			value[i] = withoutNewFields(value[i], rows[i])
		}
	case map[string]any:
		fields, _ := released.(map[string]any)
		for name := range value {
			if _, known := fields[name]; !known {
				delete(value, name)
			}
		}
	}
	return value
}
