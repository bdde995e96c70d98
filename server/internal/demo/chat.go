package demo

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const keptByCompaction = 4

// position is the agent's state at a checkpoint. Going back to an earlier one forks the chat.
type position struct {
	threadTS, parentTS string
	group              int     // current_thread, which each snapshot raises
	log                []entry // never changed in place, since positions share it
}

// chat writes one workflow. One goroutine uses it at a time.
type chat struct {
	api         api
	workflow    int64
	head        position
	checkpoints int
}

// write saves a step as a child of the head, and makes that the head. Run is empty while a chat is seeded.
func (c *chat) write(ctx context.Context, next step, run string, at time.Time) error {
	added := slices.Clone(next.entries)
	for i := range added {
		added[i].Timestamp = at.UTC().Format(time.RFC3339)
	}
	kept := c.head.log
	if next.write == asCompaction {
		kept = kept[max(0, len(kept)-keptByCompaction):]
	}
	c.checkpoints++
	head := position{
		threadTS: fmt.Sprintf("demo-%08d", c.checkpoints),
		parentTS: c.head.threadTS,
		group:    c.head.group,
		log:      slices.Concat(kept, added),
	}
	log := blob{"ui_chat_log", head.threadTS, "json", "conversation", packed{added}}
	if next.write != asDelta || len(kept) == 0 {
		head.group++
		log.StepAction, log.Data = "compaction", packed{head.log}
	}
	blobs := []blob{{"status", head.threadTS, "json", "compaction", packed{next.status}}}
	if len(added) > 0 {
		blobs = append(blobs, log)
	}
	for _, file := range next.uploads {
		blobs = append(blobs, blob{"chatfold:attachment", file.id(), "json", "compaction", packed{upload{MimeType: file.MimeType, Data: file.Data}}})
	}
	err := c.api.write(ctx, c.workflow, checkpoint{
		Run:           run,
		ThreadTS:      head.threadTS,
		ParentTS:      c.head.threadTS,
		CurrentThread: head.group,
		Checkpoint:    map[string]string{"id": head.threadTS},
		Metadata:      map[string]string{"source": "loop"},
		ChannelKeys:   []string{"status", "ui_chat_log"},
		ChannelBlobs:  blobs,
	})
	if err != nil {
		return fmt.Errorf("write to workflow %d: %w", c.workflow, err)
	}
	c.head = head
	return nil
}
