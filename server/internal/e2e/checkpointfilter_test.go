package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/chatfold/chatfold/server/internal/testbed"
)

func TestCheckpointsAreFilteredOnTheServer(t *testing.T) {
	t.Parallel()
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		w := testbed.Start(t, database, testbed.Scratch).Create()
		for step := range 230 {
			w.Post(http.StatusCreated, fmt.Sprintf(
				`{"thread_ts":"t%03d","checkpoint_ns":%q,"checkpoint":{"v":1},"metadata":{"step":%[1]d,"tag":{"a":%[3]d,"é":true}}}`,
				step, []string{"", "sub"}[step%2], step%100))
		}
		w.Post(http.StatusCreated, checkpointBody("t229", "", `"checkpoint_ns":"sub"`, `"metadata":{"step":229,"large":"`+noise(300_000)+`"}`))
		with := func(metadata string) string { return "metadata=" + url.QueryEscape(metadata) }
		tag := with(`{"tag":{"\u00e9":true,"a":7.0}}`)
		for query, want := range map[string]string{
			"before=t003":                        `["t002","t001","t000"] of 3`,
			"before=t003&checkpoint_ns=":         `["t002","t000"] of 2`,
			"before=t100&per_page=1&count=false": `["t099"] of `,
			tag:                                  `["t207","t107","t007"] of 3`,
			tag + "&per_page=2&page=2":           `["t007"] of 3`,
			tag + "&before=t207&per_page=1":      `["t107"] of 2`,
			tag + "&checkpoint_ns=":              `[] of 0`,
			with(`{"step":229}`):                 `["t229"] of 1`,
			with(`{"step":5,"absent":null}`):     `["t005"] of 1`,
		} {
			reply := w.Get("/checkpoints?" + query)
			if got := reply.Get("#.thread_ts").Raw + " of " + reply.Header.Get("X-Total"); got != want {
				t.Errorf("%s: %s, want %s", query, got, want)
			}
		}
		wantRefusal(t, w.Expect(http.StatusBadRequest, http.MethodGet, w.Path("/checkpoints?"+with("[1]")), ""), "metadata must be a JSON object")
	})
}
