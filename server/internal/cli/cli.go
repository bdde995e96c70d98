// Package cli is the chatfold command.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/chatfold/chatfold/fold"
)

type commands struct {
	Serve      serveCommand      `cmd:"" help:"Run the server."`
	Demo       demoCommand       `cmd:"" help:"Run a server on a scratch database, with a scripted agent to watch and talk to."`
	Import     importCommand     `cmd:"" help:"Store a workflow file, and print each workflow's id."`
	Export     exportCommand     `cmd:"" help:"Print a workflow as a workflow file."`
	Messages   messagesCommand   `cmd:"" help:"Print the chat of a workflow file or a stored workflow."`
	Feedback   feedbackCommand   `cmd:"" help:"Print users' feedback as JSON Lines, each with the conversation up to its answer."`
	Redact     redactCommand     `cmd:"" help:"Take a text, such as a pasted key, out of a workflow for good."`
	Compact    compactCommand    `cmd:"" help:"Convert chats of an earlier release so that they hold each text once. Nodes may serve meanwhile."`
	Distribute distributeCommand `cmd:"" help:"Spread a database over a Citus cluster, with each workflow on one shard."`
	Token      tokenCommand      `cmd:"" help:"Print a reader token for a workflow."`
	Version    versionCommand    `cmd:"" help:"Print the version."`
}

// process is what a command runs in. Its context ends on SIGINT and SIGTERM.
type process struct {
	context.Context
	page           string
	stdin          io.Reader
	stdout, stderr io.Writer
}

// Main runs the command that the process's arguments name, and returns the exit code.
func Main(page string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return run(&process{ctx, page, os.Stdin, os.Stdout, os.Stderr}, os.Args[1:])
}

func run(p *process, args []string) int {
	parser := kong.Must(&commands{}, kong.Name("chatfold"), kong.DefaultEnvars("CHATFOLD"), kong.Writers(p.stdout, p.stderr),
		kong.Vars{"tokenFileHelp": tokenFileHelp},
		kong.Description("A store that makes long AI-agent chats open at once."), kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		if args[0] == "redact" && (strings.HasPrefix(err.Error(), "unknown flag") || strings.HasPrefix(err.Error(), "unexpected argument")) {
			// The parser would quote what may be the very text.
			err = errors.New("an unknown flag, or one argument too many; quote the text and put -- before it, or give it on standard input")
		}
		_, _ = fmt.Fprintf(p.stderr, "chatfold: %s\nRun it with --help for its commands and flags.\n", printable(err.Error()))
		return 2
	}
	err = command.Run(p)
	if err == nil {
		return 0
	} else if p.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	_, _ = fmt.Fprintf(p.stderr, "chatfold: %s\n", printable(err.Error()))
	return 1
}

// releaseVersion is set by the linker, in the binaries of make dist.
var releaseVersion string

type versionCommand struct{}

func (versionCommand) Run(p *process) error {
	version := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		version = info.Main.Version
	}
	_, err := fmt.Fprintf(p.stdout, "chatfold %s, fold version %d, %s\n", cmp.Or(releaseVersion, version), fold.Version, runtime.Version())
	return err
}
