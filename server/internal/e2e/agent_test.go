package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

const (
	agentStarts   = `{"type":"RUN_STARTED"}`
	agentSaysHi   = `{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"Hi"}`
	agentFinishes = `{"type":"RUN_FINISHED"}`
)

func withAgent(t *testing.T, handler http.HandlerFunc) func(*node.Config) {
	agent := httptest.NewServer(handler)
	t.Cleanup(agent.Close)
	return func(config *node.Config) { config.Agent.Agent, config.Agent.AgentFormat = agent.URL, "ag-ui" }
}

func emit(w http.ResponseWriter, events ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		_, _ = fmt.Fprintf(w, "data: %s\n\n", event)
	}
	_ = http.NewResponseController(w).Flush()
}

// lastSaid reads a request, after which its context ends when the caller hangs up.
func lastSaid(r *http.Request) string {
	input, _ := io.ReadAll(r.Body)
	return gjson.GetBytes(input, "messages.@reverse.0.content").Str
}

func answering(w http.ResponseWriter, _ *http.Request) {
	emit(w, agentStarts, agentSaysHi, agentFinishes)
}

func lingering(w http.ResponseWriter, r *http.Request) {
	lastSaid(r)
	emit(w, agentStarts, agentSaysHi)
	<-r.Context().Done()
}

func sending(w testbed.Workflow, text string) string {
	return fmt.Sprintf(`{"type":"send","workflow":%d,"id":"%x","text":%q}`, w.ID, text, text)
}

func act(w testbed.Workflow, status int, action string) testbed.Reply {
	w.T.Helper()
	return w.Expect(status, http.MethodPost, "/actions", action)
}

func actor(server *testbed.Server, owner string) *testbed.Client {
	return server.With(server.Expect(http.StatusCreated, http.MethodPost, "/tokens", fmt.Sprintf(`{"owner":%q,"act":true}`, owner)).Get("token").Str)
}

func newChat(client *testbed.Client, id string) testbed.Workflow {
	return testbed.Workflow{Client: client, ID: client.Expect(http.StatusOK, http.MethodPost, "/actions", `{"type":"create","id":"`+id+`"}`).Get("workflow").Int()}
}

func ended(w testbed.Workflow) (run gjson.Result) {
	w.T.Helper()
	testbed.Eventually(w.T, "the run has ended", func() bool {
		run = w.Get("/run").Get("run")
		return run.Get("state").Str != "running"
	})
	return run
}

func wantChat(t *testing.T, w testbed.Workflow, want string) {
	t.Helper()
	var lines []string
	for _, entry := range gjson.Parse(w.Messages()).Array() {
		lines = append(lines, fmt.Sprintf("%.20s (%s)", entry.Get("content").Str, entry.Get("status").Str))
	}
	if got := strings.Join(lines, ", "); got != want {
		t.Errorf("the chat is %q, want %q", got, want)
	}
}

func TestOnlyATokenThatActsReachesTheAgentAndOnlyForItsOwner(t *testing.T) {
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		headers := make(chan http.Header, 10)
		server := testbed.Start(t, database, withAgent(t, func(w http.ResponseWriter, r *http.Request) {
			headers <- r.Header
			answering(w, r)
		}), func(config *node.Config) { config.Agent.AgentToken = "for-the-agent" })
		w := newChat(actor(server, " ann|é"), "1")
		claims := func(more jwt.MapClaims) string {
			more["exp"], more["iat"] = time.Now().Add(time.Hour).Unix(), time.Now().Unix()
			return signedToken(t, jwt.SigningMethodHS256, []byte(testbed.Token), more)
		}
		for _, token := range []string{
			server.OwnerToken(" ann|é"), w.Via(server.Client).Reader().Token,
			claims(jwt.MapClaims{"workflows": []int64{w.ID}, "act": true}), claims(jwt.MapClaims{"owner": " ann|é", "act": map[string]string{"sub": "x"}}),
		} {
			act(w.Via(w.With(token)), http.StatusForbidden, sending(w, "no"))
		}
		bob := w.Via(w.With(claims(jwt.MapClaims{"owner": "bob", "workflows": []int64{w.ID}, "act": true})))
		for _, rest := range []string{`"send","id":"1","text":"no"`, `"stop"`, `"rename","title":"no"`, `"delete"`} {
			act(bob, http.StatusNotFound, fmt.Sprintf(`{"workflow":%d,"type":%s}`, w.ID, rest))
		}
		server.Expect(http.StatusBadRequest, http.MethodPost, "/tokens", `{"owner":"ann","act":"yes"}`)
		server.Expect(http.StatusBadRequest, http.MethodPost, w.Path("/tokens"), `{"act":true}`)

		for _, as := range []testbed.Workflow{w, w.Via(server.Client)} {
			as.Expect(http.StatusOK, http.MethodPost, "/actions", sending(w, as.Token[:3]), "X-Chatfold-Owner", "bob", "Cookie", "a=b")
			got := <-headers
			if got.Get("Authorization") != "Bearer for-the-agent" || got.Get("X-Chatfold-Owner") != "%20ann|%C3%A9" || got.Get("Cookie") != "" {
				t.Errorf("the agent got %v", got)
			}
			ended(w)
		}
		act(w, http.StatusOK, fmt.Sprintf(`{"workflow":%d,"type":"rename","title":"Mine"}`, w.ID))
		wantJSON(t, "title", w.Get("").Get("title").Raw, `"Mine"`)
		act(w, http.StatusOK, fmt.Sprintf(`{"workflow":%d,"type":"delete"}`, w.ID))
		if act(w, http.StatusNotFound, sending(w, "gone")); len(headers) > 0 {
			t.Error("a refused action reached the agent")
		}
	})
}

func TestAnActionThatTheAgentRefusesSavesNothing(t *testing.T) {
	t.Parallel()
	var status atomic.Int64
	var text atomic.Value
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, withAgent(t, func(w http.ResponseWriter, r *http.Request) {
		switch lastSaid(r); {
		case r.URL.Path != "/":
			t.Error("a redirect was followed")
		case status.Load() == 0:
			panic(http.ErrAbortHandler)
		case status.Load() == http.StatusOK:
			answering(w, r)
		default:
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(int(status.Load()))
			_, _ = io.WriteString(w, text.Load().(string))
		}
	}))
	w := newChat(server.Client, "1")
	for _, c := range []struct {
		status, want int
		text, named  string
	}{
		{429, 429, "Your quota is spent.", "Your quota is spent."},
		{402, 402, `{"error":"Pay first."}`, "Pay first."},
		{422, 422, `{"detail":[{"input":"private"}]}`, "status 422"},
		{401, 502, "private", "status 401"},
		{403, 502, "private", "status 403"},
		{404, 502, "private", "status 404"},
		{500, 502, "private", "status 500"},
		{307, 502, "private", "status 307"},
		{0, 502, "", "cannot be reached"},
	} {
		status.Store(int64(c.status))
		text.Store(c.text)
		if message := act(w, c.want, sending(w, "Hello")).Get("message").Str; !strings.Contains(message, c.named) || strings.Contains(message, "private") {
			t.Errorf("for %d, the message is %q", c.status, message)
		}
		wantChat(t, w, "")
	}
	status.Store(http.StatusOK)
	for range 2 {
		act(w, http.StatusOK, sending(w, "Hello"))
		ended(w)
	}
	wantChat(t, w, "Hello (success), Hi (success)")
}

func TestAnActionThatIsPostedAgainSharesTheFirstOnesFate(t *testing.T) {
	t.Parallel()
	database, asked, refuse := testbed.SQLite(t), make(chan struct{}, 2), make(chan struct{})
	agent := withAgent(t, func(w http.ResponseWriter, _ *http.Request) {
		asked <- struct{}{}
		<-refuse
		w.WriteHeader(http.StatusPaymentRequired)
	})
	w, otherNode := newChat(testbed.Start(t, database, agent).Client, "1"), testbed.Start(t, database, agent)
	var posts sync.WaitGroup
	for range 2 {
		posts.Go(func() {
			if reply, err := w.Try(http.MethodPost, "/actions", sending(w, "Hello")); reply.Status != http.StatusPaymentRequired {
				t.Errorf("status %d, %v", reply.Status, err)
			}
		})
	}
	<-asked
	act(w.Via(otherNode.Client), http.StatusConflict, sending(w, "Hello"))
	close(refuse)
	posts.Wait()
}

func TestABadStreamFailsItsRunAndKeepsWhatWasSaid(t *testing.T) {
	t.Parallel()
	endless := func(w http.ResponseWriter, text string) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, text)
		}
	}
	long := strings.Repeat("x", 50_000)
	streams := map[string]func(http.ResponseWriter, *http.Request){
		"was cut off.":        func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"before RUN_FINISHED": func(http.ResponseWriter, *http.Request) {},
		"silent":              func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"is not valid JSON":   func(w http.ResponseWriter, _ *http.Request) { emit(w, `{"type":`) },
		"nests too deep":      func(w http.ResponseWriter, _ *http.Request) { emit(w, strings.Repeat("[", 1e6)) },
		"has no type":         func(w http.ResponseWriter, _ *http.Request) { emit(w, `7`) },
		"TOOL_CALL_ARGS names what": func(w http.ResponseWriter, _ *http.Request) {
			emit(w, `{"type":"TOOL_CALL_ARGS","toolCallId":"c","delta":""}`)
		},
		"No credit":   func(w http.ResponseWriter, _ *http.Request) { emit(w, `{"type":"RUN_ERROR","message":"No credit"}`) },
		"32 MiB":      func(w http.ResponseWriter, _ *http.Request) { endless(w, ": "+long+"\n\n") },
		"limit of 32": func(w http.ResponseWriter, _ *http.Request) { endless(w, long) },
		"longer than the limit of 3": func(w http.ResponseWriter, _ *http.Request) {
			endless(w, `data: {"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":"`+long+"\"}\n\n")
		},
	}
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, withAgent(t, func(w http.ResponseWriter, r *http.Request) {
		switch said := lastSaid(r); said {
		case "page":
			_, _ = io.WriteString(w, "<!doctype html><title>Sign in</title>")
		case "fine":
			_, _ = io.WriteString(w, "\uFEFFdata: "+agentStarts+"\r\n\r\n: ping\r\n\r\nevent: x\r\ndata: {\"type\":\r\ndata: \"NEW\"}\r\n\r\ndata:"+agentSaysHi+"\n\ndata: "+agentFinishes)
		default:
			emit(w, agentStarts, `{"type":"TEXT_MESSAGE_START","messageId":"m"}`, `{"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":"So far, and then on and on"}`)
			streams[said](w, r)
		}
	}), func(config *node.Config) { config.Agent.AgentSilence, config.Agent.AgentErrors = 2*time.Second, true })
	for named := range streams {
		w := server.Create()
		act(w, http.StatusOK, sending(w, named))
		if run := ended(w); run.Get("state").Str != "failed" || !strings.Contains(run.Get("error").Str, named) {
			t.Errorf("for %q, the run is %s", named, run.Raw)
		}
		wantChat(t, w, fmt.Sprintf("%.20s (success), So far, and then on  (stopped)", named))
	}
	w := server.Create()
	act(w, http.StatusOK, sending(w, "page"))
	wantNamed(t, ended(w).Get("error").Str, "no server-sent events. Its type is text/html")
	act(w, http.StatusOK, sending(w, "fine"))
	wantJSON(t, "state", ended(w).Get("state").Raw, `"finished"`)
	wantChat(t, w, "page (success), fine (success), Hi (success)")
}

func TestRunsAreLimitedAndAStopFromAnyNodeAbortsTheAgent(t *testing.T) {
	testbed.OnBothStores(t, func(t *testing.T, database string) {
		aborted := make(chan struct{}, 10)
		options := []func(*node.Config){withAgent(t, func(w http.ResponseWriter, r *http.Request) {
			lingering(w, r)
			aborted <- struct{}{}
		}), func(config *node.Config) {
			config.Agent.AgentRuns, config.Agent.AgentOwnerRuns, config.Agent.AgentDrain = 2, 1, 0
		}}
		server, other := testbed.Start(t, database, options...), testbed.Start(t, database, options...)
		first, second := newChat(actor(server, "ann"), "1"), newChat(actor(server, "ann"), "2")
		bobs, cys := newChat(actor(server, "bob"), "1"), newChat(actor(server, "cy"), "1")
		act(first, http.StatusOK, sending(first, "one"))
		act(first, http.StatusOK, sending(first, "one"))
		act(first, http.StatusConflict, sending(first, "two"))
		act(second, http.StatusTooManyRequests, sending(second, "two"))
		act(bobs, http.StatusOK, sending(bobs, "three"))
		act(cys, http.StatusServiceUnavailable, sending(cys, "four"))

		viewer := first.Via(other.Client).View()
		viewer.Until("a draft shows", func() bool { return len(viewer.Drafts) > 0 })
		act(first.Via(other.Client), http.StatusOK, fmt.Sprintf(`{"type":"stop","workflow":%d}`, first.ID))
		<-aborted
		viewer.Sees("stopped")
		wantChat(t, first, "one (success), Hi (stopped)")
		act(second, http.StatusOK, sending(second, "two"))
		server.Expect(http.StatusNoContent, http.MethodDelete, second.Path(""), "")
		<-aborted
	})
}

func TestANodeThatStopsDrainsItsRuns(t *testing.T) {
	t.Parallel()
	database, draining := testbed.SQLite(t), make(chan struct{})
	agent := withAgent(t, func(w http.ResponseWriter, r *http.Request) {
		if lastSaid(r) == "slow" {
			lingering(w, r)
			return
		}
		emit(w, agentStarts, agentSaysHi)
		<-draining
		emit(w, agentFinishes)
	})
	server := testbed.Start(t, database, agent, func(config *node.Config) { config.Agent.AgentDrain = 2 * time.Second })
	quick, slow, late := server.Create(), server.Create(), server.Create()
	act(quick, http.StatusOK, sending(quick, "quick"))
	act(slow, http.StatusOK, sending(slow, "slow"))
	server.Node.Drain()
	act(late, http.StatusServiceUnavailable, sending(late, "late"))
	close(draining)
	server.Stop()

	next := testbed.Start(t, database).Client
	wantChat(t, quick.Via(next), "quick (success), Hi (success)")
	wantChat(t, slow.Via(next), "slow (success), Hi (stopped)")
	wantChat(t, late.Via(next), "")
	wantJSON(t, "state", ended(slow.Via(next)).Get("state").Raw, `"lost"`)
	wantRefusal(t, act(late.Via(next), http.StatusNotFound, sending(late, "late")), "--agent")
}

func TestReadersGetTheTextOfAnAgentsExceptionOnlyIfTheOperatorSaysSo(t *testing.T) {
	t.Parallel()
	agent := withAgent(t, func(w http.ResponseWriter, _ *http.Request) {
		emit(w, agentStarts, agentSaysHi, `{"type":"RUN_ERROR","message":"postgres://app:hunter2@db refused"}`)
	})
	for shows, want := range map[bool]string{false: "null", true: `"postgres://app:hunter2@db refused"`} {
		server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, agent, func(config *node.Config) { config.Agent.AgentErrors = shows })
		w := newChat(actor(server, "ann"), "1")
		act(w, http.StatusOK, sending(w, "Go"))
		wantJSON(t, "run", ended(w).Get("[state,error]").Raw, `["failed",`+want+"]")
		wantChat(t, w, "Go (success), Hi (stopped)")
	}
}

func TestAChatWithoutAKeyHasAThreadOfItsOwn(t *testing.T) {
	t.Parallel()
	threads := make(chan string, 3)
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, withAgent(t, func(w http.ResponseWriter, r *http.Request) {
		input, _ := io.ReadAll(r.Body)
		threads <- gjson.GetBytes(input, "threadId").Str
		answering(w, r)
	}))
	anns := server.CreateWith(`{"owner":"ann"}`)
	for i, w := range []testbed.Workflow{anns, anns, server.CreateWith(fmt.Sprintf(`{"owner":"bob","key":"%d"}`, anns.ID))} {
		act(w, http.StatusOK, sending(w, fmt.Sprint(i)))
		ended(w)
	}
	if first, second, bobs := <-threads, <-threads, <-threads; first != second || first == bobs {
		t.Errorf("ann's threads are %q and %q, and bob's is %q", first, second, bobs)
	}
}

func TestAnAnswerStreamsAfterAnEventThatIsTooLargeForDrafts(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("x", 300_000)
	for format, events := range map[string][]string{
		"ag-ui": {
			`{"type":"RUN_STARTED","input":{"state":"` + large + `"}}`, agentSaysHi,
			`{"type":"TEXT_MESSAGE_CHUNK","delta":"!"}`,
		},
		"ai-sdk": {
			`{"type":"start-step"}`, `{"type":"text-start","id":"t"}`, `{"type":"data-map","data":"` + large + `"}`,
			`{"type":"text-delta","id":"t","delta":"Hi"}`, `{"type":"text-delta","id":"t","delta":"!"}`,
		},
	} {
		t.Run(format, func(t *testing.T) {
			goOn := make(chan struct{})
			server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, withAgent(t, func(w http.ResponseWriter, r *http.Request) {
				lastSaid(r)
				for emit(w, events[:len(events)-1]...); ; emit(w, events[len(events)-1]) {
					select {
					case <-goOn:
					case <-r.Context().Done():
						return
					}
				}
			}), func(config *node.Config) { config.Agent.AgentFormat, config.Agent.AgentDrain = format, 0 })
			w := server.Create()
			act(w, http.StatusOK, sending(w, "Go"))
			viewer := w.View()
			shows := func(text string) bool { return strings.Contains(fmt.Sprint(viewer.Drafts), text) }
			viewer.Until("the answer begins", func() bool { return shows("Hi") })
			const tokens = 30
			cost := server.Cost(func() {
				for i := range tokens {
					goOn <- struct{}{}
					viewer.Until("it goes on", func() bool { return shows("Hi" + strings.Repeat("!", i+1)) })
				}
			})
			if cost.Queries > 6*tokens { // 3 each, and the heartbeats
				t.Errorf("%d tokens took %d queries", tokens, cost.Queries)
			}
		})
	}
}

func TestARedactionReachesTheLineThatAToolsResultFoldsTo(t *testing.T) {
	t.Parallel()
	const secret = "sk-live-0123456789abcdefghijklmnopqrstuv"
	server := testbed.Start(t, testbed.SQLite(t), testbed.Scratch, withAgent(t, func(w http.ResponseWriter, _ *http.Request) {
		emit(w, agentStarts, `{"type":"TOOL_CALL_CHUNK","toolCallId":"c","toolCallName":"env"}`,
			`{"type":"TOOL_CALL_RESULT","messageId":"r","toolCallId":"c","content":"KEY=`+secret+`"}`, agentFinishes)
	}))
	w := server.Create()
	act(w, http.StatusOK, sending(w, "Go"))
	ended(w)
	w.Expect(http.StatusOK, http.MethodPost, w.Path("/redactions"), `{"text":"`+secret+`"}`)
	wantJSON(t, "result", gjson.Get(w.Messages(), "2.[content,tool_info.tool_response]").Raw, `["KEY=[redacted]…","KEY=[redacted]"]`)
}
