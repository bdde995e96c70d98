package cli

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// exportsOfTwoOwners returns the exports of ann's chat, of an empty one, and of bob's. The chats' checkpoints have the
// same names.
func exportsOfTwoOwners(t *testing.T) (ann, empty, bob string) {
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch)
	chat := func(description, words string) string {
		w := server.CreateWith(description)
		w.Write("t1", "", testbed.Delta(testbed.Entries("u-"+words)))
		w.Write("t2", "t1", testbed.Delta(testbed.Entries("a-"+words)))
		w.Write("t3", "t2")
		w.StartRun("r").End("waiting", `"interrupts":[{"id":"i","value":"`+words+`"}]`)
		return w.Get("/export").Body
	}
	return chat(`{"owner":"ann"}`, "ann"), server.CreateWith(`{"owner":"eve"}`).Get("/export").Body, chat(`{"owner":"bob","key":"b"}`, "bob")
}

// inFormat2 is an export as the release before wrote it.
func inFormat2(export string) string {
	return regexp.MustCompile(`"format":3,|,"latest_run":.*\]},"end":{.*?}|,"end":{.*?}`).ReplaceAllString(export, "")
}

func startTarget(t *testing.T) *testbed.Server {
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch)
	t.Setenv("CHATFOLD_URL", server.URL)
	t.Setenv("CHATFOLD_TOKEN", testbed.Token)
	return server
}

func TestJoinedExportsGiveAWorkflowEach(t *testing.T) {
	inEmptyFolder(t)
	ann, empty, bob := exportsOfTwoOwners(t)
	for file, runs := range map[string]string{
		ann + empty + bob:                                                 `["waiting",null,"waiting"]`,
		inFormat2(ann + empty + bob):                                      `[null,null,null]`,
		inFormat2(ann) + empty + bob + inFormat2(bob):                     `[null,null,"waiting"]`,
		"[" + strings.ReplaceAll(ann+empty, "\n", ",") + "\n" + bob + "]": `["waiting",null,"waiting"]`,
	} {
		server := startTarget(t)
		for range 2 {
			chatfold(t, file, "import").prints("1\n2\n3\n")
		}
		listed := server.Expect(http.StatusOK, http.MethodGet, "?include=messages", "").Get("@reverse")
		const want = `[["ann",["u-ann","a-ann"]],["eve",[]],["bob",["u-bob","a-bob"]]]`
		if got := listed.Get("#.[owner,messages.#.message_id]").Raw; got != want || listed.Get("#.run").Raw != runs {
			t.Errorf("the workflows are %s, with the runs %s", got, listed.Get("#.run"))
		}
	}
}

func TestAJoinedFileIsImportedWholeOrNotAtAll(t *testing.T) {
	inEmptyFolder(t)
	ann, _, bob := exportsOfTwoOwners(t)
	server := startTarget(t)
	chatfold(t, ann+bob, "import", "--key", "k").fails("holds 2 workflows, and --key names one")
	chatfold(t, ann+bob, "messages", "-").fails("holds 2 workflows")
	anotherBob := regexp.MustCompile(`"created_at":"\d+`).ReplaceAllString(bob, `"created_at":"2001`)
	chatfold(t, ann+bob+anotherBob, "import").fails("lines 4 and 7: two chats have the same key", "nothing was imported")
	chatfold(t, ann+bob+workload.NewWrite("t3", "t1").String(), "import").fails("line 7: parent_ts differs", "nothing was imported")
	if listed := server.Expect(http.StatusOK, http.MethodGet, "", "").Body; listed != "[]" {
		t.Errorf("failed imports left %s", listed)
	}
}

func TestWritesAfterAnExportJoinItOnlyIfTheyGoOnFromIt(t *testing.T) {
	inEmptyFolder(t)
	ann, _, _ := exportsOfTwoOwners(t)
	chatfold(t, ann+sample, "import").prints("1\n2\n")
	chatfold(t, sample+ann, "import").prints("2\n1\n")
	chatfold(t, ann+workload.NewWrite("t4", "t3").String(), "import").prints("3\n")
	if unmarked := chatfold(t, sample+workload.NewWrite("x1", "").String(), "import"); !strings.Contains(unmarked.stderr, "joined from several files") {
		t.Errorf("two files that name no workflow gave %+v", unmarked)
	}
}

func TestAnExportThatIsCutAnywhereIsRefused(t *testing.T) {
	inEmptyFolder(t)
	ann, empty, bob := exportsOfTwoOwners(t)
	for _, export := range []string{ann, empty} {
		for size := len(export) - len("}\n"); size > 0; size -= 5 {
			chatfold(t, export[:size], "import").fails("cut off", "nothing was imported")
			chatfold(t, export[:size]+bob, "import").fails("nothing was imported")
		}
	}
	lines := slices.Collect(strings.Lines(ann))
	chatfold(t, lines[0]+lines[1]+bob, "import").fails("line 3: another export starts here, but at line 1: the export that starts on this line was cut off")
	chatfold(t, lines[0]+lines[2], "import").fails("has 2 lines, but was written with 3")
	chatfold(t, lines[1]+lines[2], "import").fails("first line is missing")
	chatfold(t, lines[0], "messages", "-").fails("cut off")
	chatfold(t, strings.Replace(ann, `"format":3`, `"format":4`, 1), "import").fails("needs a newer chatfold")
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("refused files left %v behind", left)
	}
}
