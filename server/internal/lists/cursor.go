package lists

import (
	"fmt"
	"strings"

	"github.com/chatfold/chatfold/server/internal/store"
)

const cursorFormat, pinnedMark = "%d_%d", "_pinned"

// Cursor writes a place in a list, for a caller to ask for the page after it.
func Cursor(position store.Position) string {
	cursor := fmt.Sprintf(cursorFormat, position.UpdatedAt, position.ID)
	if position.Pinned {
		cursor += pinnedMark
	}
	return cursor
}

// ReadCursor returns nil for a text that Cursor did not write.
func ReadCursor(cursor string) *store.Position {
	numbers, isPinned := strings.CutSuffix(cursor, pinnedMark)
	position := store.Position{Pinned: isPinned}
	if _, err := fmt.Sscanf(numbers, cursorFormat, &position.UpdatedAt, &position.ID); err != nil || Cursor(position) != cursor {
		return nil
	}
	return &position
}
