package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"

	"github.com/chatfold/chatfold/server/internal/budget"
	"github.com/chatfold/chatfold/server/internal/text/phrases"
	"github.com/chatfold/chatfold/server/internal/visibility"
)

// Header is a checkpoint without its channels' values.
type Header struct {
	ID                   int64 // the revision that first wrote it
	ThreadTS, ParentTS   string
	Namespace            string
	Group                int64
	ChannelKeys          []string // nil if it has none, so that every channel is live
	Metadata, Checkpoint string   // JSON objects; a read leaves large ones empty, for WithText to load
	Epoch                int64    // the workflow's when the header was read; a write ignores it

	unloaded int // the stored size of texts that were left empty
}

// Place names a checkpoint.
type Place struct {
	Workflow int64  `json:"w"`
	ThreadTS string `json:"ts"`
}

// A header of over 256 KiB comes with the size of its texts in their place, as a hundred of the largest would
// outweigh any memory.
const (
	headerSize   = "length(metadata) + length(checkpoint)"
	ifSmall      = "CASE WHEN " + headerSize + " <= 262144 THEN "
	unloadedSize = ifSmall + "0 ELSE " + headerSize + " END"
)

// headerColumns takes the workflow's id as the statement spells it, so that the epoch is read once for all rows.
func headerColumns(workflow string) string {
	return "id, thread_ts, parent_ts, checkpoint_ns, current_thread, channel_keys, " +
		ifSmall + "metadata END, " + ifSmall + "checkpoint END, " + unloadedSize +
		", coalesce((SELECT epoch FROM chatfold_workflows WHERE chatfold_workflows.id = " + workflow + "), 0)"
}

const headerByPlace = " FROM chatfold_checkpoints WHERE workflow_id = $1 AND thread_ts = $2"

var headerByName = "SELECT " + headerColumns("$1") + headerByPlace

// shorten gives one of a header's texts as its row holds it.
func (h *Header) shorten(text string) []byte { return phrases.ShortenHeader(text, h.ThreadTS) }

// setTexts takes them from the row. It needs the ThreadTS.
func (h *Header) setTexts(metadata, checkpoint []byte) (err error) {
	if h.Metadata, err = phrases.LengthenHeader(metadata, h.ThreadTS); err == nil {
		h.Checkpoint, err = phrases.LengthenHeader(checkpoint, h.ThreadTS)
	}
	return err
}

func (h *Header) setKeys(stored []byte) error {
	names, err := phrases.LengthenHeader(stored, h.ThreadTS)
	return cmp.Or(err, unavailable(json.Unmarshal([]byte(names), &h.ChannelKeys)))
}

func collectHeaders(ctx context.Context, headers *[]Header) func(scanner) error {
	return func(rows scanner) error {
		var h Header
		var names, metadata, checkpoint sql.RawBytes
		err := rows.Scan(&h.ID, &h.ThreadTS, &h.ParentTS, &h.Namespace, &h.Group, &names, &metadata, &checkpoint, &h.unloaded, &h.Epoch)
		if err = cmp.Or(unavailable(err), h.setKeys(names), h.setTexts(metadata, checkpoint)); err != nil {
			return err
		}
		*headers = append(*headers, h)
		return budget.From(ctx).Take(len(h.Metadata) + len(h.Checkpoint))
	}
}

// Header returns the header of a checkpoint, or none.
func (s *Store) Header(ctx context.Context, at Place) (found []Header, err error) {
	known, err := s.recentFor(ctx, at.Workflow)
	if err != nil {
		return nil, err
	} else if known != nil {
		if found, ok := known.header(at.ThreadTS); ok {
			return found, nil
		} else if batchIn(ctx) != nil {
			ctx = outsideBatch(ctx) // all staged ones are known
		}
	}
	err = s.read(ctx, quickTimeout, collectHeaders(ctx, &found), headerByName, at.Workflow, at.ThreadTS)
	return found, err
}

// WithText calls use with a header and its texts. Large ones count against the context's share during that call.
func (s *Store) WithText(ctx context.Context, workflow int64, h Header, use func(Header) error) error {
	if h.unloaded == 0 {
		return use(h)
	}
	const copies = 3 // the driver has some too
	if err := budget.From(ctx).Wait(ctx, copies*h.unloaded); err != nil {
		return err
	}
	defer budget.From(ctx).Give(copies * h.unloaded)
	var metadata, checkpoint []byte
	err := s.read(ctx, bulkTimeout, into(&metadata, &checkpoint), "SELECT metadata, checkpoint"+headerByPlace, workflow, h.ThreadTS)
	if err = cmp.Or(err, h.setTexts(metadata, checkpoint)); err != nil {
		return err
	} else if h.Metadata == "" {
		return ErrNotFound
	}
	return use(h)
}

var headersLookup = lookup{
	keys: []string{"w bigint", "ts text"}, columns: headerColumns("r.w"),
	table: "chatfold_checkpoints", where: "workflow_id = r.w AND thread_ts = r.ts",
}

// Channels is what a checkpoint's header says about its channels.
type Channels struct {
	Live    []string // its ChannelKeys
	Readers visibility.Choice
}

const channelsByName = "SELECT channel_keys, " + ifSmall + "checkpoint END, " + unloadedSize + headerByPlace

// Channels returns the zero value for a checkpoint that is not stored.
func (s *Store) Channels(ctx context.Context, at Place) (channels Channels, err error) {
	if known := s.loadedFor(ctx, at.Workflow); known != nil {
		if found, _ := known.header(at.ThreadTS); len(found) > 0 {
			return Channels{found[0].ChannelKeys, visibility.ChoiceIn(found[0].Checkpoint)}, nil
		}
	}
	var names, checkpoint []byte
	h := Header{ThreadTS: at.ThreadTS}
	err = s.read(ctx, quickTimeout, into(&names, &checkpoint, &h.unloaded), channelsByName, at.Workflow, at.ThreadTS)
	if err != nil || names == nil {
		return channels, err
	}
	if err := cmp.Or(h.setKeys(names), h.setTexts(nil, checkpoint)); err != nil {
		return channels, err
	}
	err = s.WithText(ctx, at.Workflow, h, func(h Header) error {
		channels = Channels{h.ChannelKeys, visibility.ChoiceIn(h.Checkpoint)}
		return nil
	})
	return channels, err
}
