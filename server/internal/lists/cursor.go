package lists

import (
	"fmt"

	"github.com/chatfold/chatfold/server/internal/store"
)

const cursorFormat = "%d_%d"

// Cursor writes a place in a list, for a caller to ask for the page after it.
func Cursor(position store.Position) string {
	return fmt.Sprintf(cursorFormat, position.UpdatedAt, position.ID)
}

// ReadCursor returns nil for a text that Cursor did not write.
func ReadCursor(cursor string) *store.Position {
	var position store.Position
	if _, err := fmt.Sscanf(cursor, cursorFormat, &position.UpdatedAt, &position.ID); err != nil || Cursor(position) != cursor {
		return nil
	}
	return &position
}
