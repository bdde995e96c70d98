package gitlab_test

import (
	"net/http"
	"testing"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

func wantStatus(t *testing.T, w testbed.Workflow, overREST, overGraphQL string) {
	t.Helper()
	want(t, w.Get("").Get("status"), overREST)
	want(t, nodeOf(w, "statusName").Get("statusName"), overGraphQL)
}

func TestEventsMoveTheStatus(t *testing.T) {
	for _, kind := range testbed.Stores {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			w := testbed.Start(t, kind.New(t), testbed.Scratch).Create()
			wantStatus(t, w, "null", `"created"`)
			write(w, "t1", "", `{"status":"Not Started"}`)
			wantStatus(t, w, `"Not Started"`, `"running"`)
			for _, step := range [][2]string{
				{"start", `"running"`}, {"require_input", `"input_required"`}, {"resume", `"running"`},
				{"require_plan_approval", `"plan_approval_required"`}, {"require_tool_call_approval", `"tool_call_approval_required"`},
				{"pause", `"paused"`}, {"stop", `"stopped"`}, {"retry", `"running"`}, {"drop", `"failed"`}, {"finish", `"finished"`},
			} {
				want(t, w.Describe(`{"status_event":"`+step[0]+`"}`).Get("status"), step[1])
				wantStatus(t, w, step[1], step[1])
			}
			for _, event := range []string{`"finished"`, `""`, "1"} {
				w.Expect(http.StatusBadRequest, http.MethodPatch, w.Path(""), `{"title":"Refused too","status_event":`+event+"}")
			}
			want(t, w.Describe(`{"status_event":null,"goal":"g"}`).Get("title"), "null")
			write(w, "t2", "t1", `{"status":"Execution"}`)
			wantStatus(t, w.Reader(), `"finished"`, `"finished"`)
		})
	}
}

func TestTheStatusIsHiddenWithItsChannel(t *testing.T) {
	w := start(t, func(config *node.Config) { config.ReaderChannel = []string{"plan"} }).Create()
	w.Describe(`{"status_event":"drop"}`)
	wantStatus(t, w.Reader(), "null", "null")
}
