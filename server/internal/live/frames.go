package live

import (
	"sync"

	"github.com/gorilla/websocket"
)

// frames lets subscribers who get the same text share its compression, which is most of what one more
// subscriber costs. It holds the first few small messages of a round.
type frames struct {
	mutex    sync.Mutex
	prepared map[string]*websocket.PreparedMessage
}

// of returns nil for a text that is not shared.
func (f *frames) of(text []byte) *websocket.PreparedMessage {
	const maxFrames = 4
	if len(text) < worthCompressing {
		return nil
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	frame := f.prepared[string(text)]
	if frame == nil && len(f.prepared) < maxFrames {
		if f.prepared == nil {
			f.prepared = map[string]*websocket.PreparedMessage{}
		}
		frame, _ = websocket.NewPreparedMessage(websocket.TextMessage, text) // it writes to memory
		f.prepared[string(text)] = frame
	}
	return frame
}
