package fold_test

import (
	"crypto/sha256"
	"slices"

	"github.com/chatfold/chatfold/fold"
)

var view = fold.NewView(nil, nil)

// chat is a workflow's rows, from which a test builds trees.
type chat struct {
	checkpoints []fold.Checkpoint
	blobs       []fold.Blob
}

// line is a chat without forks, with one delta for each checkpoint.
func line(names ...string) *chat {
	c, parent := new(chat), ""
	for _, name := range names {
		c.write(name, parent, fold.Delta)
		parent = name
	}
	return c
}

// write adds a checkpoint and its chat blobs, all under one version. Ids leave gaps for late commits.
func (c *chat) write(threadTS, parentTS string, actions ...fold.Action) *chat {
	c.checkpoints = append(c.checkpoints, fold.Checkpoint{ThreadTS: threadTS, ParentTS: parentTS})
	for _, action := range actions {
		c.blob(int64(10*(len(c.blobs)+1)), threadTS, "1", action)
	}
	return c
}

func (c *chat) blob(id int64, threadTS, version string, action fold.Action) *chat {
	c.blobs = append(c.blobs, fold.Blob{
		ID: id, ThreadTS: threadTS, Channel: fold.ChatChannel, Version: version, Action: action, SHA256: sha256.Sum256([]byte("data")),
	})
	return c
}

func (c *chat) tree() *fold.Tree {
	tree := fold.NewTree(view, 0)
	tree.Add(c.checkpoints, slices.Clone(c.blobs))
	return tree
}

func (c *chat) cursor() fold.Cursor { return c.tree().Latest().Cursor }

func (c *chat) keep(cursor fold.Cursor) int {
	tree := c.tree()
	return tree.Keep(cursor, tree.Latest())
}
