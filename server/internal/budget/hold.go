package budget

import "context"

// Hold is some of a share's bytes that go back together, before the share is released. It has one user at a time.
type Hold struct {
	share *Share
	bytes int
}

// NewHold returns an empty hold on the share of a context.
func NewHold(ctx context.Context) *Hold { return &Hold{share: From(ctx)} }

// Take is Share.Take.
func (h *Hold) Take(bytes int) error { return h.count(bytes, h.share.Take(bytes)) }

// Wait is Share.Wait.
func (h *Hold) Wait(ctx context.Context, bytes int) error {
	return h.count(bytes, h.share.Wait(ctx, bytes))
}

// Pile is Share.Pile, with the hold as the pile.
func (h *Hold) Pile(bytes int) error { return h.count(bytes, h.share.Pile(bytes, h.bytes)) }

func (h *Hold) count(bytes int, refused error) error {
	if refused == nil {
		h.bytes += bytes
	}
	return refused
}

// Release gives the bytes back. The hold may be used again.
func (h *Hold) Release() {
	if h.bytes > 0 {
		h.share.Give(h.bytes)
		h.bytes = 0
	}
}
