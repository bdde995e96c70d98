// Package visibility says which channels of a workflow a reader's or an owner's token gets. It does no I/O.
//
// A saver stores a graph's whole state, whose channels may have any name. So in a saver's thread the latest
// checkpoint names the channels that readers get. In any other workflow the server's --reader-channel does.
package visibility

import (
	"slices"
	"strings"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/rawjson"
)

// saverFields are where a checkpoint keeps its maker's own object: the server, and the savers for JavaScript and Python.
var saverFields = []string{"chatfold_turn", "chatfold", "chatfold_py"}

// Choice is what a checkpoint says about readers. The zero value is that of a writer that is no saver.
type Choice struct {
	BySaver  bool
	Channels []string
}

// ChoiceIn reads a header's checkpoint object.
func ChoiceIn(checkpoint string) Choice {
	members := rawjson.MembersWhere(checkpoint, func(name string) bool { return slices.Contains(saverFields, name) })
	for _, field := range saverFields {
		if own := members.Get(field); rawjson.IsObject(own) {
			return Choice{BySaver: true, Channels: namesIn(rawjson.Members(own).Get("reader_channels"))}
		}
	}
	return Choice{}
}

// namesIn copies the names, so that keeping them does not keep the header.
func namesIn(list string) (names []string) {
	if !rawjson.IsList(list) {
		return nil
	}
	for _, item := range rawjson.Items(list) {
		if rawjson.IsString(item) {
			names = append(names, strings.Clone(rawjson.Unquote(item)))
		}
	}
	return names
}

// Rule is whether readers get one channel. Summaries store these numbers.
type Rule int

// A summary that was stored without a rule has the first.
const (
	Hidden     Rule = 0
	Shown      Rule = 1
	UpToServer Rule = 2
)

// Rule returns the rule for a channel.
func (c Choice) Rule(channel string) Rule {
	switch {
	case !c.BySaver:
		return UpToServer
	case slices.Contains(c.Channels, channel):
		return Shown
	default:
		return Hidden
	}
}

// Viewer is the holder of a token, on one server.
type Viewer struct {
	Service        bool
	ServerChannels []string // --reader-channel
}

// Gets reports whether the viewer may see the value of a channel that has this rule.
func (v Viewer) Gets(channel string, rule Rule) bool {
	return v.Service || rule == Shown || rule == UpToServer && slices.Contains(v.ServerChannels, channel)
}

// AllShown stands, among the channels that a viewer asks for, for all those that readers get.
const AllShown = "*"

// Expand puts those in its place. The chat is never among them, as it comes in another way.
func (v Viewer) Expand(asked []string, choice Choice) []string {
	shown := v.ServerChannels
	if choice.BySaver {
		shown = choice.Channels
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(asked, shown))))
	return slices.DeleteFunc(all, func(name string) bool { return name == AllShown || name == fold.ChatChannel })
}
