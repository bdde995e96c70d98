package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/chatfold/chatfold/server/internal/node"
	"github.com/chatfold/chatfold/server/internal/remote"
	"github.com/chatfold/chatfold/server/internal/store"
)

// target is where a command finds workflows: at a server, or else straight in a database. The second
// runs a server inside the command, so both have the same rules, and is safe beside a running one.
type target struct {
	URL       string    `help:"A running server, such as http://127.0.0.1:8080. Without it, the command opens --database itself."`
	Database  string    `default:"chatfold.db" help:"A SQLite file, or a postgres:// URL."`
	Token     string    `placeholder:"SECRET" help:"The service token."`
	TokenFile tokenFile `placeholder:"FILE" help:"${tokenFileHelp}"`
}

// connect returns a client, and the function that ends it. The config is for a server in the command.
func (t target) connect(p *process, config node.Config) (*remote.Client, func(), error) {
	if t.URL != "" {
		token, err := t.serviceToken()
		if !strings.HasPrefix(t.URL, "http://") && !strings.HasPrefix(t.URL, "https://") {
			err = fmt.Errorf("--url %q must start with http:// or https://", t.URL)
		}
		// A redirect would turn a write into a read that succeeds.
		direct := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		return &remote.Client{HTTP: direct, URL: t.URL, Token: token}, func() {}, err
	}
	config.Database, config.Token, config.Log = t.Database, cmp.Or(config.Token, rand.Text()), quietLog(p)
	config.SummarizeOnDemand = true // or it would remake all summaries that the serving nodes made through another view
	server, err := node.Start(p, config)
	if err != nil {
		return nil, nil, err
	}
	client, stop := remote.Local(server, config.Token)
	return client, func() { stop(); _ = server.Close() }, nil
}

// withExisting connects, but never leaves an empty database behind for a mistyped name.
func (t target) withExisting(p *process, config node.Config, use func(*remote.Client) error) error {
	if t.URL == "" && !store.IsPostgres(t.Database) {
		if _, err := os.Stat(t.Database); err != nil {
			return fmt.Errorf("%w; name the database with --database, or a server with --url", err)
		}
	}
	client, disconnect, err := t.connect(p, config)
	if err != nil {
		return err
	}
	defer disconnect()
	return use(client)
}

func (t target) serviceToken() (string, error) {
	if t.Token != "" {
		return t.Token, nil
	}
	return readToken(t.TokenFile.path(t.Database))
}

type exportCommand struct {
	ID int64 `arg:"" help:"The workflow's id."`
	target
}

func (c *exportCommand) Run(p *process) error {
	return c.withExisting(p, node.Defaults(), func(client *remote.Client) error {
		return client.Stream(p, http.MethodGet, fmt.Sprintf("/%d/export", c.ID), "", p.stdout)
	})
}

type tokenCommand struct {
	ID        int64         `arg:"" help:"The workflow's id."`
	TTL       time.Duration `default:"1h" help:"How long the token works."`
	ReaderKey string        `placeholder:"SECRET" help:"Without --url: the server's reader key, if it has one."`
	target
}

func (c *tokenCommand) Run(p *process) (err error) {
	if c.TTL < time.Second {
		return errors.New("--ttl must be at least 1s")
	}
	config := node.Defaults()
	config.ReaderKey = c.ReaderKey
	if c.ReaderKey == "" {
		if c.Token, err = c.serviceToken(); err != nil {
			return err
		}
		config.Token = c.Token // which then signs
	}
	return c.withExisting(p, config, func(client *remote.Client) error {
		var reply struct{ Token string }
		body := fmt.Sprintf(`{"ttl_seconds":%d}`, c.TTL/time.Second)
		if err := client.Call(p, http.MethodPost, fmt.Sprintf("/%d/tokens", c.ID), body, &reply); err != nil {
			return err
		}
		_, err := fmt.Fprintln(p.stdout, printable(reply.Token))
		return err
	})
}
