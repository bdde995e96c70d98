package gitlab_test

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

const gatewayFields = `statusName archived stalled incrementalCheckpointsEnabled mcpEnabled webSearchEnabled allowAgentToRequestUser
	agentPrivilegesNames preApprovedAgentPrivilegesNames projectId namespaceId
	namespace { id name description webUrl aiSettings { promptInjectionProtectionLevel } }
	project { id name description webUrl httpUrlToRepo languages { name share } statisticsDetailsPaths { repository }
		duoContextExclusionSettings { exclusionRules } duoWorkflowStatusCheck { foundationalFlowsEnabled enabledFoundationalFlows }
		namespace { aiSettings { promptInjectionProtectionLevel } } }
	latestCheckpoint { threadTs parentTs metadata checkpoint compressedCheckpoint }`

func start(t *testing.T, options ...func(*node.Config)) *testbed.Server {
	t.Parallel()
	return testbed.Start(t, testbed.SQLite(t), append(options, testbed.Scratch)...)
}

func write(w testbed.Workflow, threadTS, parentTS, values string) {
	w.T.Helper()
	w.Post(http.StatusCreated, fmt.Sprintf(`{"thread_ts":%q,"parent_ts":%s,"metadata":{"step":"secret"},"checkpoint":{"v":4,"channel_values":%s}}`,
		threadTS, rawjson.QuoteOrNull(parentTS), values))
}

func said(text string) string {
	return `{"ui_chat_log":[{"message_id":"u","message_type":"user","content":"` + text + `"}]}`
}

func answer(c *testbed.Client, query, variables string) gjson.Result {
	c.T.Helper()
	reply := c.GraphQL(query, variables)
	if reply.Status != http.StatusOK || reply.Get("errors").Exists() {
		c.T.Fatalf("status %d: %.500s", reply.Status, reply.Body)
	}
	return reply.Get("data.duoWorkflowWorkflows")
}

func nodeOf(w testbed.Workflow, fields string) gjson.Result {
	w.T.Helper()
	query := `query($workflowId: AiDuoWorkflowsWorkflowID) { duoWorkflowWorkflows(workflowId: $workflowId) { nodes {` + fields + `} } }`
	return answer(w.Client, query, w.Variables()).Get("nodes.0")
}

func want(t *testing.T, got gjson.Result, json string) {
	t.Helper()
	if !got.Exists() || !rawjson.Same(got.Raw, json) {
		t.Errorf("got  %s\nwant %s", got.Raw, json)
	}
}

func TestThePanelGetsTheMessagesOfTheView(t *testing.T) {
	w := start(t).CreateWith(`{"goal":"Fix it"}`)
	const question = `{"message_id":"u","message_type":"user","content":"<Hi>","hidden":"secret","additional_context":[
		{"category":"file","id":"a.go","content":"x","metadata":{"n":12345678901234567890},"other":1},{"category":"orbit_context","content":"secret"}]}`
	write(w, "t1", "", `{"status":"Execution","ui_chat_log":[`+question+`]}`)
	write(w, "t2", "t1", `{"status":"input_required","ui_chat_log":[`+question+`,{"message_type":"tool","content":["a"],"tool_info":{"name":"ls"}}]}`)
	for _, viewer := range []testbed.Workflow{w, w.Reader()} {
		node := answer(viewer.Client, testbed.PanelQuery, w.Variables()).Get("nodes.0")
		want(t, node.Get("[id,status,latestCheckpoint.workflowGoal,latestCheckpoint.workflowStatus,latestCheckpoint.errors]"),
			`["`+w.GlobalID()+`","INPUT_REQUIRED","Fix it","INPUT_REQUIRED",[]]`)
		want(t, node.Get("latestCheckpoint.duoMessages.#.[content,toolInfo,threadTs,parentTs,alternativeCount,additionalContext]"), `[
			["<Hi>",null,"t1",null,0,[{"__typename":"AiAdditionalContext","id":"a.go","category":"FILE","content":"x","metadata":{"n":12345678901234567890}}]],
			["[\"a\"]","{\"name\":\"ls\"}","t2","t1",null,null]]`)
		want(t, nodeOf(viewer, `title firstCheckpoint { threadTs parentTs duoMessages { content } lastDuoMessage { content } } latestCheckpoint { lastDuoMessage { messageType } }`),
			`{"title":"<Hi>","firstCheckpoint":{"threadTs":"t1","parentTs":null,"duoMessages":[{"content":"<Hi>"}],"lastDuoMessage":{"content":"<Hi>"}},
			"latestCheckpoint":{"lastDuoMessage":{"messageType":"tool"}}}`)
	}
}

func TestTheGatewayStartsWithNothingGranted(t *testing.T) {
	w := start(t).Create()
	want(t, nodeOf(w, "project { id webUrl }"), `{"project":{"id":null,"webUrl":"https://gitlab.invalid"}}`)
	want(t, nodeOf(w, gatewayFields), `{"statusName":"created","archived":false,"stalled":false,"incrementalCheckpointsEnabled":true,
		"mcpEnabled":false,"webSearchEnabled":false,"allowAgentToRequestUser":false,"agentPrivilegesNames":[],"preApprovedAgentPrivilegesNames":[],
		"projectId":null,"namespaceId":null,"project":null,"latestCheckpoint":null,
		"namespace":{"id":null,"name":"","description":"","webUrl":"https://gitlab.invalid","aiSettings":{"promptInjectionProtectionLevel":"INTERRUPT"}}}`)
}

func TestOnlyTheServiceGetsStatesAndMetadata(t *testing.T) {
	server := start(t, func(config *node.Config) { config.ReaderChannel = []string{"plan"} })
	w := server.CreateWith(`{"owner":"ann","metadata":{"agentPrivilegesNames":["secret"],"workflowDefinition":"secret","archived":true,
		"project":{"id":"gid://gitlab/Project/7","name":"secret"},"namespace":{"name":"secret"}}}`)
	write(w, "t1", "", `{"notes":["secret"]}`)
	write(w, "t2", "t1", `{"notes":["secret",2],"status":"Error"}`)
	const fields = gatewayFields + ` status workflowDefinition firstCheckpoint { metadata checkpoint workflowStatus }`

	node := nodeOf(w, fields)
	want(t, node.Get("[statusName,archived,agentPrivilegesNames,projectId,project.name,project.duoContextExclusionSettings]"),
		`["failed",true,["secret"],"gid://gitlab/Project/7","secret",{"exclusionRules":[]}]`)
	packed, err := base64.StdEncoding.DecodeString(node.Get("latestCheckpoint.compressedCheckpoint").Str)
	testbed.Must(t, err)
	reader, err := zlib.NewReader(bytes.NewReader(packed))
	testbed.Must(t, err)
	inflated, err := io.ReadAll(reader)
	testbed.Must(t, err)
	for _, text := range []string{string(inflated), node.Get("latestCheckpoint.checkpoint").Str} {
		want(t, gjson.Parse(text), `{"v":4,"channel_values":{"notes":["secret",2],"status":"Error"}}`)
	}
	want(t, gjson.Parse(node.Get("latestCheckpoint.metadata").Str), `{"step":"secret"}`)

	for _, viewer := range []testbed.Workflow{w.Reader(), w.Via(server.With(server.OwnerToken("ann")))} {
		node := nodeOf(viewer, fields)
		want(t, node.Get("[statusName,status,archived,latestCheckpoint,firstCheckpoint]"), `[null,null,false,
			{"threadTs":"t2","parentTs":"t1","metadata":null,"checkpoint":null,"compressedCheckpoint":null},{"metadata":null,"checkpoint":null,"workflowStatus":null}]`)
		if strings.Contains(node.Raw, "secret") {
			t.Errorf("a reader got %s", node.Raw)
		}
	}
}

func TestATokenPagesThroughItsOwnWorkflows(t *testing.T) {
	const key = "the-key-that-signs-readers-tokens-in-this-test"
	for _, kind := range testbed.Stores {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			server := testbed.Start(t, kind.New(t), testbed.Scratch, func(config *node.Config) { config.ReaderKey = key })
			var all []testbed.Workflow
			for i, owner := range []string{"ann", "bob", "ann", "bob", "ann"} {
				all = append(all, server.CreateWith(fmt.Sprintf(`{"owner":%q,"goal":"%d"}`, owner, i)))
			}
			signed := func(issued time.Time) string {
				token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{
					"workflows": []int64{all[0].ID, all[3].ID, all[4].ID, 999}, "iat": issued.Unix(), "exp": time.Now().Add(time.Hour).Unix(),
				}).SignedString([]byte(key))
				testbed.Must(t, err)
				return token
			}
			for token, goals := range map[string]string{
				server.Token: "43210", server.OwnerToken("ann"): "420", server.OwnerToken("eve"): "", all[1].Reader().Token: "1",
				signed(time.Now()): "430", signed(time.Now().Add(-time.Hour)): "",
			} {
				listed, opened := goalsListed(server.With(token), 2), ""
				for _, w := range slices.Backward(all) {
					opened += nodeOf(w.Via(server.With(token)), "goal").Get("goal").Str
				}
				if listed != goals || opened != goals {
					t.Errorf("listed %q and opened %q, want %q", listed, opened, goals)
				}
			}
			if reply := server.With("wrong").GraphQL(testbed.PanelQuery, all[0].Variables()); reply.Status != http.StatusUnauthorized {
				t.Errorf("a wrong token got %d", reply.Status)
			}
		})
	}
}

func TestATokenWithAnOwnerAndWorkflowsPagesPastPinnedChats(t *testing.T) {
	server := start(t)
	var named []int64
	for i, fields := range []string{
		`"ann","pinned":true`, `"ann"`, `"bob"`, `"ann","pinned":true`, `"ann"`, `"bob","pinned":true`, `"ann"`, `"ann"`,
	} {
		if w := server.CreateWith(fmt.Sprintf(`{"goal":"%d","owner":%s}`, i, fields)); i < 6 && i != 1 {
			named = append(named, w.ID)
		}
	}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{
		"owner": "ann", "workflows": named, "iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix(),
	}).SignedString([]byte(testbed.Token))
	testbed.Must(t, err)
	for _, size := range []int{1, 2, 3, 8} {
		if listed := goalsListed(server.With(token), size); listed != "30765421" {
			t.Errorf("in pages of %d, listed %q", size, listed)
		}
	}
}

func goalsListed(c *testbed.Client, size int) (listed string) {
	c.T.Helper()
	for after, more := rawjson.Null, true; more && len(listed) < 100; {
		page := answer(c, `query($first: Int, $after: String) { duoWorkflowWorkflows(first: $first, after: $after) {
			edges { node { goal } } pageInfo { hasNextPage endCursor } } }`, fmt.Sprintf(`{"first":%d,"after":%s}`, size, after))
		for _, goal := range page.Get("edges.#.node.goal").Array() {
			listed += goal.Str
		}
		after, more = page.Get("pageInfo.endCursor").Raw, page.Get("pageInfo.hasNextPage").Bool()
	}
	return listed
}

func TestAPageCostsTheSameAtAnySizeAndLoadsOnlyWhatIsSelected(t *testing.T) {
	server := start(t, testbed.CacheOff)
	for i := range 12 {
		write(server.Create(), "t1", "", said(fmt.Sprint("chat ", i)))
	}
	cost := func(size int, fields string) testbed.Cost {
		return server.Cost(func() {
			page := answer(server.Client, fmt.Sprintf(`{ duoWorkflowWorkflows(first: %d) { nodes { %s } } }`, size, fields), "{}")
			want(t, page.Get("nodes.#"), fmt.Sprint(size))
		})
	}
	const light = `id title status latestCheckpoint { threadTs parentTs lastDuoMessage { content } } firstCheckpoint { threadTs }`
	for fields, blobsEach := range map[string]int{"id": 0, light: 0, "latestCheckpoint { duoMessages { content } }": 1} {
		if few, many := cost(3, fields), cost(12, fields); few.Queries != many.Queries || many.Blobs != 12*blobsEach {
			t.Errorf("%s: 3 cost %+v, and 12 cost %+v", fields, few, many)
		}
	}
}

func TestAQuerysFaultsAreNamed(t *testing.T) {
	server := start(t)
	server.CreateWith(`{"metadata":{"project":"the application's own"}}`)
	aliases := func(n int, field string) (all string) {
		for i := range n {
			all += fmt.Sprintf("a%d: %s ", i, field)
		}
		return all
	}
	nodes := func(fields string) string { return "{ duoWorkflowWorkflows { nodes { " + fields + " } } }" }
	for query, cause := range map[string]string{
		nodes("unknown"):        "unknown",
		nodes("project { id }"): "metadata.project has a JSON string",
		`{ duoWorkflowWorkflows(workflowId: "42") { nodes { id } } }`:                                                                     "workflowId must be like",
		`{ duoWorkflowWorkflows(after: "x") { nodes { id } } }`:                                                                           "after must be",
		`{ duoWorkflowWorkflows(first: -1) { nodes { id } } }`:                                                                            "first must not",
		"{" + aliases(9, "duoWorkflowWorkflows { __typename }") + "}":                                                                     "aliases",
		nodes(aliases(3, "latestCheckpoint { ...c }")) + "fragment c on DuoWorkflowEvent {" + aliases(3, "duoMessages { content }") + "}": "aliases",
		nodes(aliases(501, "id")):                 "selections",
		nodes("id" + strings.Repeat(" ", 16<<10)): "length",
		"{ __schema { types {" + strings.Repeat("ofType {", 20) + "name" + strings.Repeat("}", 23): "depth",
	} {
		reply := server.GraphQL(query, "null")
		if message := reply.Get("errors.0.message"); reply.Status != http.StatusOK || !message.Exists() || !strings.Contains(message.Str, cause) {
			t.Errorf("%.80s: status %d, %.300s", query, reply.Status, reply.Body)
		}
	}
	want(t, answer(server.Client, nodes("archived "+aliases(8, "id")), "null").Get("nodes.0.archived"), "false")
	want(t, server.GraphQL(`{ __type(name: "PageInfo") { kind } }`, "null").Get("data"), `{"__type":{"kind":"OBJECT"}}`)
	for query, status := range map[string]int{"": http.StatusBadRequest, strings.Repeat(" ", 64<<10): http.StatusRequestEntityTooLarge} {
		if reply := server.GraphQL(query, "null"); reply.Status != status {
			t.Errorf("a query of %d bytes got %d", len(query), reply.Status)
		}
	}
}
