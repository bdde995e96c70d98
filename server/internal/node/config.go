package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/agent"
	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/ingest"
)

// Size is a number of bytes that a flag may give as "8MiB".
type Size int

// UnmarshalText reads a size.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes == 0 || bytes > 1<<40 {
		return fmt.Errorf("%q is not a size such as 8MiB", text)
	}
	*s = Size(bytes)
	return nil
}

// Access is who may do what. Its tags make the command's flags.
type Access struct {
	Token             string `placeholder:"SECRET" help:"The service token, which may do everything. Like each secret, it has at least 24 characters. Without one, it is made and kept in --token-file."`
	PreviousToken     string `placeholder:"SECRET" help:"A service token that still works while it is being replaced."`
	ReaderKey         string `placeholder:"SECRET" help:"The key that signs reader tokens. By default, the service token."`
	PreviousReaderKey string `placeholder:"SECRET" help:"A key whose reader tokens still work while it is being replaced."`
}

func (a Access) check() error {
	if a.Token == "" {
		return errors.New("a service token is required")
	}
	for _, secret := range [][2]string{
		{"the service token (--token, CHATFOLD_TOKEN)", a.Token},
		{"the previous token (--previous-token, CHATFOLD_PREVIOUS_TOKEN)", a.PreviousToken},
		{"the reader key (--reader-key, CHATFOLD_READER_KEY)", a.ReaderKey},
		{"the previous reader key (--previous-reader-key, CHATFOLD_PREVIOUS_READER_KEY)", a.PreviousReaderKey},
	} {
		if err := auth.CheckSecret(secret[0], secret[1]); err != nil && secret[1] != "" {
			return err
		}
	}
	return nil
}

// readerKeys has the key that signs first, which is never the previous one.
func (a Access) readerKeys() []string {
	if a.ReaderKey == "" {
		return []string{a.Token, a.PreviousToken, a.PreviousReaderKey}
	}
	return []string{a.ReaderKey, a.PreviousReaderKey}
}

// Limits bound one write, and the chat that it adds to.
type Limits struct {
	MaxBlob     Size `default:"8MiB" help:"Largest blob, as stored."`
	MaxInflated Size `default:"64MiB" help:"Largest blob or compressed checkpoint, inflated."`
	MaxBody     Size `default:"128MiB" help:"Largest request body."`
	MaxDepth    int  `default:"512" help:"Deepest nesting of JSON."`

	MaxChatEntries int  `default:"1000000" help:"Most entries in one chat's history."`
	MaxChatSize    Size `default:"512MiB" help:"Most bytes in one chat's history, and in one state."`
	MaxChatRows    int  `default:"1000000" help:"Most checkpoints and blobs written to one workflow, and most pending writes."`
}

// Ingest returns the limits as validation takes them.
func (l Limits) Ingest() ingest.Limits {
	return ingest.Limits{
		Blob: int(l.MaxBlob), Inflated: int(l.MaxInflated), Body: int(l.MaxBody), Depth: l.MaxDepth,
		ChatEntries: l.MaxChatEntries, ChatBytes: int(l.MaxChatSize), ChatRows: l.MaxChatRows,
	}
}

// View is what readers see.
type View struct {
	ShowField    []string `placeholder:"NAME" help:"A field of messages to show besides the standard ones."`
	HideCategory []string `placeholder:"NAME" help:"A category of additional_context to hide besides the standard ones."`
}

// Config is everything about a node. Start from Defaults.
type Config struct {
	Database            string        `group:"Storage" default:"chatfold.db" help:"A SQLite file, or a postgres:// URL."`
	DatabaseListen      string        `group:"Storage" placeholder:"URL" help:"A direct URL for LISTEN, when --database is a transaction pooler."`
	DatabaseConnections int           `group:"Storage" default:"16" help:"Most connections to the database, LISTEN aside."`
	Notify              string        `group:"Storage" default:"on" enum:"on,off" help:"Tell other nodes of writes at once. When off, they find them within 2s."`
	Retention           time.Duration `group:"Storage" placeholder:"720h" help:"Delete workflows whose last write is older than this, in hours or less. Reads do not count. Off by default."`
	Cache               string        `group:"Storage" default:"on" enum:"on,off" help:"When off, every read folds from nothing."`
	CacheSize           Size          `group:"Storage" placeholder:"SIZE" help:"Memory for histories and metadata. By default an eighth of --max-memory."`

	Access        `group:"Access"`
	AllowOrigin   []string `group:"Access" placeholder:"ORIGIN" help:"A browser origin that may use the API and sockets, such as https://app.example.com, or *."`
	ReaderChannel []string `group:"Access" default:"status,plan" help:"The channels that a reader token may read. A saver's thread names its own."`
	View          `group:"Access"`

	Agent agent.Config `embed:"" group:"Agent"`

	Limits      `group:"Limits"`
	MaxMemory   Size          `group:"Limits" default:"2GiB" help:"The memory that the node stays within. Requests that would pass it wait or get 503."`
	MaxInflight Size          `group:"Limits" default:"512MiB" help:"Bytes of all writes in flight."`
	MaxSockets  int           `group:"Limits" default:"20000" help:"Open websockets."`
	BodyTimeout time.Duration `group:"Limits" default:"10s" help:"How long a request body may pause, or lag behind 32 KiB a second."`
	RunLease    time.Duration `group:"Limits" default:"20s" help:"How long the writer of a run may be silent before the run counts as lost."`

	Page    string       `kong:"-"` // served at /, unless empty
	Scratch bool         `kong:"-"` // the SQLite file is thrown away, so writes need not wait for the disk
	Log     *slog.Logger `kong:"-"`
	// NoMetrics leaves out /metrics.
	NoMetrics bool `kong:"-"`
	// SubscribeTimeout is how long a new socket may take to subscribe. It is 10s if zero.
	SubscribeTimeout time.Duration `kong:"-"`

	SummarizeOnDemand bool `kong:"-"` // a summary that is behind waits for the list that needs it
	ListSweepOff      bool `kong:"-"` // live lists follow hints alone
}

func (c *Config) check() error {
	c.Log = cmp.Or(c.Log, slog.Default())
	c.SubscribeTimeout = cmp.Or(c.SubscribeTimeout, 10*time.Second)
	switch {
	case min(c.MaxBlob, c.MaxInflated, c.MaxBody, c.MaxMemory, c.MaxInflight) <= 0 || c.CacheSize < 0:
		return errors.New("limits of size must be positive")
	case c.RunLease < time.Second:
		return errors.New("--run-lease must be at least 1s, as writers renew it twice a second")
	case c.MaxDepth < 1 || c.MaxDepth >= rawjson.MaxDepth:
		return fmt.Errorf("--max-depth must be from 1 to %d", rawjson.MaxDepth-1)
	case c.MaxChatEntries < 1 || c.MaxChatRows < 1:
		return errors.New("--max-chat-entries and --max-chat-rows must be positive")
	case c.MaxInflated > maxInflated:
		return fmt.Errorf("--max-inflated must be at most %s, for the module to fold such a blob", humanize.IBytes(maxInflated))
	case c.Retention < 0 || c.BodyTimeout <= 0 || c.MaxSockets < 0 || c.DatabaseConnections < 1:
		return errors.New("--retention and --max-sockets may not be negative, and --body-timeout and --database-connections must be positive")
	}
	return cmp.Or(c.Access.check(), c.Agent.Check())
}

const maxInflated = 256 << 20

// Defaults returns what the flags default to.
func Defaults() Config {
	var config Config
	if err := kong.ApplyDefaults(&config); err != nil {
		panic(err) // a tag above is wrong
	}
	return config
}
