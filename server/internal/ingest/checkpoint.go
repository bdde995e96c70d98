package ingest

import (
	"context"
	"fmt"
	"slices"

	"github.com/chatfold/chatfold/internal/inflate"
	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
)

// Checkpoint is a write that has passed validation.
type Checkpoint struct {
	header   store.Header
	expected store.Expected
	blobs    []text.NewBlob
	uploads  []upload // of the first blobs, which came as channel_blobs
	// For a writer that sends whole states: its live values, and its channel_versions.
	values, versions rawjson.Object
}

// Checkpoint reads the body of a write to a workflow, and checks every blob. Release the result.
func (v *Validator) Checkpoint(ctx context.Context, workflow int64, f Fields) (*Checkpoint, error) {
	c := &Checkpoint{header: store.Header{
		ThreadTS:    f.name("thread_ts"),
		ParentTS:    f.optionalName("parent_ts", MaxName),
		Namespace:   f.optionalName("checkpoint_ns", maxNamespace),
		Group:       f.Integer("current_thread"),
		ChannelKeys: f.channelKeys(),
		Metadata:    f.raw("metadata", "an object", rawjson.IsObject),
	}}
	f.require("metadata")
	c.expected = f.expected()
	items := f.list("channel_blobs", MaxBlobs)
	for i := 0; i < len(items) && f.Err() == nil; i++ {
		v.readBlob(c, f.item("channel_blobs", i, items[i]))
	}
	if f.Err() != nil {
		return nil, f.Err()
	}
	c.splitValues(Fields{members: f.split("checkpoint", v.checkpointText(ctx, f)), path: "checkpoint.", fault: f.fault})
	if f.Err() == nil {
		f.fail(v.checkBlobs(ctx, workflow, c))
	}
	return c, f.Err()
}

func (f Fields) channelKeys() []string {
	names := f.list("channel_keys", MaxChannels)
	for i, item := range names {
		names[i] = rawjson.Unquote(item)
		f.fail(checkChannel(fmt.Sprintf("channel_keys[%d]", i), names[i]))
	}
	return names
}

func checkChannel(field, name string) error {
	if name == "" {
		return refusal.Invalid("%s must be a string that is not empty", field)
	}
	return CheckName(field, name, MaxName)
}

// version also takes a number, as LangGraph's versions often are.
func (f Fields) version(name string) string {
	if value := f.members.Get(name); isNumber(value) {
		f.fail(CheckName(f.path+name, value, MaxName))
		return value
	}
	return f.optionalName(name, MaxName)
}

func isNumber(value string) bool { return value[0] == '-' || '0' <= value[0] && value[0] <= '9' }

// checkpointText returns the checkpoint, whether it was sent plain or compressed.
func (v *Validator) checkpointText(ctx context.Context, f Fields) string {
	const field = "compressed_checkpoint"
	text := f.raw("checkpoint", "an object", rawjson.IsObject)
	if rawjson.Inside(text) == "" && f.Has(field) {
		inflated, err := inflate.Reserved(f.base64(field, v.limits.Body, "--max-body"), v.limits.Inflated, reserveOnce(ctx))
		f.fail(v.inflateFault(field, err))
		text, err = v.limits.clean(field, inflated, 0)
		f.fail(err)
		if !rawjson.IsObject(text) {
			f.invalid(field, "must inflate to an object")
		}
	}
	if rawjson.Inside(text) == "" {
		f.invalid("checkpoint", "is missing or empty, and so is %s", field)
	}
	return text
}

// splitValues keeps inline values out of the header.
func (c *Checkpoint) splitValues(checkpoint Fields) {
	if values := checkpoint.raw("channel_values", "an object", rawjson.IsObject); values != "" {
		c.values = checkpoint.split("checkpoint.channel_values", values)
		c.versions = checkpoint.split("checkpoint.channel_versions", checkpoint.members.Get("channel_versions"))
	}
	if c.header.ChannelKeys == nil && c.values != nil {
		if len(c.values) > MaxChannels {
			checkpoint.invalid("channel_values", "has more than the limit of %d channels", MaxChannels)
			return
		}
		c.header.ChannelKeys = []string{}
		for _, value := range c.values {
			checkpoint.fail(checkChannel("each key of checkpoint.channel_values", value.Name))
			c.header.ChannelKeys = append(c.header.ChannelKeys, value.Name)
		}
	}
	c.values = slices.DeleteFunc(c.values, func(value rawjson.Member) bool { return !slices.Contains(c.header.ChannelKeys, value.Name) })
	c.header.Checkpoint = checkpoint.members.Without("channel_values").String()
}
