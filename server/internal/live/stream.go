package live

import (
	"io"
	"net"
	"time"

	"github.com/gorilla/websocket"
)

// streamBuffer is the size past which a message goes out as it is written.
const streamBuffer = 64 << 10

// stream writes messages piece by piece, so that a socket that is not being read holds one buffer,
// however large they are. A message that fits the buffer is sent whole, and may share its frame with
// other sockets. After an error it writes nothing, and end reports that error.
type stream struct {
	connection *connection
	frames     *frames

	buffer []byte
	size   int            // of the message so far
	writer io.WriteCloser // nil unless that has outgrown the buffer
	begun  bool           // whether the client may have got anything
	err    error

	releaseBuffer, releaseCompressor func() // nil while that is not held
}

func (s *stream) put(piece string) {
	s.size += len(piece)
	for len(s.buffer)+len(piece) > streamBuffer && s.err == nil {
		free := streamBuffer - len(s.buffer)
		s.buffer, piece = append(s.buffer, piece[:free]...), piece[free:]
		s.err = s.flush()
	}
	if s.err == nil {
		s.buffer = append(s.buffer, piece...)
	}
}

// count has the budget cover the buffer and one copy, before a write that may block.
func (s *stream) count() (err error) {
	if s.releaseBuffer == nil && len(s.buffer) > uncounted {
		s.releaseBuffer, err = s.connection.hub.Memory.holdUnsent(s.buffer, 2)
	}
	return err
}

func (s *stream) flush() (err error) {
	c := s.connection
	if c.isClosed() {
		return net.ErrClosed
	} else if err := s.count(); err != nil {
		return err
	}
	_ = c.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	if s.writer == nil {
		release, compress := c.hub.Memory.HoldCompressor()
		s.begun, s.releaseCompressor = true, release
		c.conn.EnableWriteCompression(compress)
		s.writer, err = c.conn.NextWriter(websocket.TextMessage)
	}
	written := 0
	if err == nil {
		written, err = s.writer.Write(s.buffer)
	}
	s.buffer = s.buffer[:0]
	return c.wrote(written, err)
}

// end finishes a message. The next piece begins another.
func (s *stream) end() error {
	if s.err == nil {
		s.err = s.sendRest()
	}
	s.dropCompressor()
	s.buffer, s.size, s.writer = s.buffer[:0], 0, nil
	return s.err
}

func (s *stream) sendRest() error {
	if s.writer == nil {
		if err := s.count(); err != nil {
			return err
		}
		s.begun = true
		return s.connection.send(s.buffer, s.frames.of(s.buffer))
	}
	if err := s.flush(); err != nil {
		return err
	}
	return s.connection.wrote(0, s.writer.Close())
}

func (s *stream) dropCompressor() {
	if s.releaseCompressor != nil {
		s.releaseCompressor()
		s.releaseCompressor = nil
	}
}

// release gives back the buffer, and the compressor of a message that was left unfinished.
func (s *stream) release() {
	s.dropCompressor()
	if s.releaseBuffer != nil {
		s.releaseBuffer()
	}
}
