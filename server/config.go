package server

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/chatfold/chatfold/server/internal/node"
)

// Config is what a mounted server can be told. A field that is left zero is as the command's flag of
// that name defaults, and so is everything that has no field.
type Config struct {
	// Database is the path of a SQLite file, or a postgres:// URL. It is "chatfold.db" if empty.
	Database string
	// Token is the service token, which may do everything. It is required. Like each secret that
	// is set, it must have at least 24 characters.
	Token string
	// ReaderKey signs reader tokens. It is the service token if empty.
	ReaderKey string
	// AllowOrigins are the browser origins that may use the API and sockets, besides the server's own.
	AllowOrigins []string
	// Log is slog's default logger if nil.
	Log *slog.Logger

	// PreviousToken and PreviousReaderKey still work while Token and ReaderKey replace them.
	PreviousToken, PreviousReaderKey string

	// ShowFields are fields of messages that readers see besides the standard ones.
	ShowFields []string
	// HideCategories are categories of additional_context to hide from readers besides the standard ones.
	HideCategories []string
	// ReaderChannels are the channels that a reader token may follow: status and plan if nil, and none if empty.
	// They do not apply to a saver's thread, which names its own.
	ReaderChannels []string

	// MaxBlob, MaxInflated and MaxBody are the bytes of the largest blob as stored, of the largest once
	// inflated, and of the largest request body.
	MaxBlob, MaxInflated, MaxBody int
	// MaxDepth is the deepest nesting of JSON.
	MaxDepth int
	// MaxChatEntries and MaxChatSize are the most entries and bytes in one chat's history, and MaxChatRows
	// the most checkpoints and blobs written to one workflow.
	MaxChatEntries, MaxChatSize, MaxChatRows int
	// MaxMemory is the bytes that the server stays within. The collector is the program's own, so give
	// that a limit too, with GOMEMLIMIT.
	MaxMemory int
	// MaxInflight and CacheSize are the bytes of all writes in flight, and of cached histories.
	MaxInflight, CacheSize int
	// MaxSockets is the most open websockets.
	MaxSockets int
	// BodyTimeout is how long a request body may pause.
	BodyTimeout time.Duration

	// NoMetrics leaves out /metrics, which needs no token.
	NoMetrics bool
}

func (c Config) forNode() node.Config {
	full := node.Defaults()
	full.Database, full.AllowOrigin, full.Log = cmp.Or(c.Database, full.Database), c.AllowOrigins, c.Log
	full.Access = node.Access{Token: c.Token, PreviousToken: c.PreviousToken, ReaderKey: c.ReaderKey, PreviousReaderKey: c.PreviousReaderKey}
	full.View = node.View{ShowField: c.ShowFields, HideCategory: c.HideCategories}
	if c.ReaderChannels != nil {
		full.ReaderChannel = c.ReaderChannels
	}
	full.MaxBlob = cmp.Or(node.Size(c.MaxBlob), full.MaxBlob)
	full.MaxInflated = cmp.Or(node.Size(c.MaxInflated), full.MaxInflated)
	full.MaxBody = cmp.Or(node.Size(c.MaxBody), full.MaxBody)
	full.MaxDepth = cmp.Or(c.MaxDepth, full.MaxDepth)
	full.MaxChatEntries = cmp.Or(c.MaxChatEntries, full.MaxChatEntries)
	full.MaxChatSize = cmp.Or(node.Size(c.MaxChatSize), full.MaxChatSize)
	full.MaxChatRows = cmp.Or(c.MaxChatRows, full.MaxChatRows)
	full.MaxMemory = cmp.Or(node.Size(c.MaxMemory), full.MaxMemory)
	full.MaxInflight = cmp.Or(node.Size(c.MaxInflight), full.MaxInflight)
	full.CacheSize = cmp.Or(node.Size(c.CacheSize), full.CacheSize)
	full.MaxSockets = cmp.Or(c.MaxSockets, full.MaxSockets)
	full.BodyTimeout = cmp.Or(c.BodyTimeout, full.BodyTimeout)
	full.NoMetrics = c.NoMetrics
	return full
}
