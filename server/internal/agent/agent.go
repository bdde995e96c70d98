// Package agent makes the server the adapter of one stateless agent, which its operator names. It does an action as any
// adapter would, calls the agent, and passes its events on to the turn.
package agent

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/turn"
)

// Config names the agent. Its tags make the command's flags.
type Config struct {
	Agent          string        `placeholder:"URL" help:"An AI SDK route or an AG-UI endpoint, which the server calls for the actions that browsers post."`
	AgentFormat    string        `placeholder:"ai-sdk|ag-ui" help:"What the agent speaks."`
	AgentToken     string        `placeholder:"SECRET" help:"A bearer token for the agent."`
	AgentReasoning bool          `help:"Show the agent's reasoning to readers."`
	AgentErrors    bool          `help:"Show readers the message of an AG-UI agent's RUN_ERROR, which may be an exception's text."`
	AgentNoSharing bool          `help:"Refuse the action that makes a link which anyone can read. Users can still stop sharing."`
	AgentRuns      int           `default:"1000" help:"Runs at once on this node."`
	AgentOwnerRuns int           `default:"10" help:"Runs at once of one owner, on this node."`
	AgentSilence   time.Duration `default:"10m" help:"How long the agent may send nothing before its run fails."`
	AgentDrain     time.Duration `default:"8s" help:"After SIGTERM, how long runs may go on before they end as lost."`
}

// Check says what is wrong with the flags.
func (c Config) Check() error {
	address, err := url.Parse(c.Agent)
	switch {
	case c.Agent == "" && (c.AgentFormat != "" || c.AgentToken != "" || c.AgentReasoning || c.AgentErrors || c.AgentNoSharing):
		return errors.New("--agent-format, --agent-token, --agent-reasoning, --agent-errors and --agent-no-sharing need --agent")
	case c.Agent == "":
		return nil
	case err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "":
		return errors.New("--agent must be a URL such as http://127.0.0.1:3000/api/chat")
	case c.AgentFormat != "ai-sdk" && c.AgentFormat != "ag-ui":
		return errors.New("--agent needs --agent-format ai-sdk or --agent-format ag-ui")
	case !isPrintable.MatchString(c.AgentToken):
		return errors.New("--agent-token may have only printable ASCII characters")
	case c.AgentRuns < 1 || c.AgentOwnerRuns < 1 || c.AgentSilence <= 0 || c.AgentDrain < 0:
		return errors.New("--agent-runs, --agent-owner-runs and --agent-silence must be positive, and --agent-drain may not be negative")
	}
	return nil
}

// Options are an Adapter's parts.
type Options struct {
	Config
	Turns *turn.Service
	// Budget is for the events that are not saved yet.
	Budget   *budget.Budget
	MaxDepth int
	Log      *slog.Logger
}

// Adapter holds this node's runs. Goroutines may share it.
type Adapter struct {
	Options
	client  *http.Client
	actions singleflight.Group
	// life ends, with errDraining, when the runs have had their time to drain.
	life    context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup

	mutex      sync.Mutex
	runs       int
	runsOf     map[string]int
	isDraining bool
}

// New takes options whose Config has passed Check.
func New(options Options) *Adapter {
	a := &Adapter{Options: options, client: newClient(), runsOf: map[string]int{}}
	a.life, a.end = context.WithCancelCause(context.Background())
	return a
}

var errDraining = refusal.New(http.StatusServiceUnavailable, "The server is shutting down. Try again in a moment.")

// Act does an action, which must be valid JSON, on a chat of an owner's or, without one, on any. It returns once the
// agent has taken the action, and the run goes on.
func (a *Adapter) Act(ctx context.Context, owner, action string) (turn.Begun, error) {
	// A browser that has lost its connection posts the action again, and must learn how the first try came out.
	begun, err, _ := a.actions.Do(fmt.Sprintf("%x %s", sha256.Sum256([]byte(action)), owner), func() (any, error) {
		return a.act(context.WithoutCancel(ctx), owner, action)
	})
	return begun.(turn.Begun), err
}

func (a *Adapter) act(ctx context.Context, owner, action string) (turn.Begun, error) {
	var started *run
	direct := turn.Direct{Dialect: a.dialect(), Owner: owner, Action: action, Holder: rand.Text(), NoSharing: a.AgentNoSharing}
	begun, err := a.Turns.BeginDirect(ctx, direct, func(begun turn.Begun) error {
		if err := a.admit(begun.Owner); err != nil {
			return err
		}
		started = a.newRun(begun)
		return started.call()
	})
	if started != nil && err != nil {
		started.hangUp()
		started.close()
	} else if started != nil {
		go started.relay()
	}
	return begun, err
}

func (a *Adapter) dialect() turn.Dialect {
	return turn.Dialect{Format: a.AgentFormat, Reasoning: a.AgentReasoning}
}

func (a *Adapter) admit(owner string) error {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	switch {
	case a.isDraining:
		return errDraining
	case owner != "" && a.runsOf[owner] >= a.AgentOwnerRuns:
		return refusal.New(http.StatusTooManyRequests, "You have %d answers under way, which is the limit. Wait for one, or stop it.", a.AgentOwnerRuns)
	case a.runs >= a.AgentRuns:
		return refusal.New(http.StatusServiceUnavailable, "The server is at its limit of %d answers at once. Try again in a moment.", a.AgentRuns)
	}
	a.runs++
	a.runsOf[owner]++
	a.running.Add(1)
	return nil
}

func (a *Adapter) release(owner string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.runs--
	if a.runsOf[owner]--; a.runsOf[owner] == 0 {
		delete(a.runsOf, owner)
	}
}

// Drain refuses new runs from now on, and ends the others as lost once their time is up.
func (a *Adapter) Drain() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if !a.isDraining {
		time.AfterFunc(a.AgentDrain, func() { a.end(errDraining) })
	}
	a.isDraining = true
}

// Close drains, and returns when every run has ended.
func (a *Adapter) Close() {
	a.Drain()
	a.running.Wait()
	a.client.CloseIdleConnections()
}
