package live

import (
	"container/list"
	"crypto/sha256"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/chatfold/chatfold/server/internal/auth"
	"github.com/chatfold/chatfold/server/internal/refusal"
)

// seats shares out --max-sockets so that no reader can keep the others out. One reader token gets a
// quarter. A user can usually get any number of tokens, so all those of one workflow, or of one owner,
// get a half together. When every seat is taken, a newcomer gets that of a socket that is closing, or
// that has had time to subscribe and has not.
type seats struct {
	limit int

	mutex     sync.Mutex
	taken     int
	byReaders map[readers]int
	spare     list.List // of seats that may be taken away, the first to go in front
}

// readers names a group of sockets that has a quota, by one of its fields.
type readers struct {
	token    [sha256.Size]byte
	owner    string
	workflow int64
}

// seat is one socket's place. The mutex of seats guards it.
type seat struct {
	evict     func()        // nil until the upgrade is done
	spare     *list.Element // nil while it is subscribed
	spareFrom time.Time
	claimed   bool
	countedIn []readers
	left      bool
}

const timeToSubscribeWhenFull = time.Second

func (s *seats) take() (*seat, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.taken >= s.limit && !s.evict() {
		return nil, refusal.New(http.StatusServiceUnavailable, "open sockets are at the limit of %d (--max-sockets)", s.limit)
	}
	s.taken++
	return new(seat), nil
}

func (s *seats) evict() bool {
	first := s.spare.Front()
	if first == nil {
		return false
	}
	spare := first.Value.(*seat)
	if time.Now().Before(spare.spareFrom) {
		return false
	}
	s.free(spare)
	go spare.evict()
	return true
}

// open says how to end the socket that now has a seat.
func (s *seats) open(seat *seat, evict func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	seat.evict, seat.spare, seat.spareFrom = evict, s.spare.PushBack(seat), time.Now().Add(timeToSubscribeWhenFull)
}

// claim makes a seat the holder's of a token. It stays in the quotas of its first token.
func (s *seats) claim(seat *seat, token string, grant auth.Grant, workflow int64) error {
	ofToken, ofChat := readers{token: sha256.Sum256([]byte(token))}, readers{workflow: workflow}
	if grant.Owner != "" {
		ofChat = readers{owner: grant.Owner}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if seat.claimed || seat.left {
		return nil
	}
	if !grant.Service {
		if s.byReaders[ofToken] >= max(s.limit/4, 1) {
			return closeWith(websocket.CloseTryAgainLater, "this token has as many sockets as one may, a quarter of --max-sockets")
		} else if s.byReaders[ofChat] >= max(s.limit/2, 1) {
			return closeWith(websocket.CloseTryAgainLater, "this workflow or owner has as many sockets as one may, half of --max-sockets")
		}
		seat.countedIn = []readers{ofToken, ofChat}
		s.byReaders[ofToken]++
		s.byReaders[ofChat]++
	}
	seat.claimed = true
	s.keep(seat)
	return nil
}

func (s *seats) keep(seat *seat) {
	if seat.spare != nil {
		s.spare.Remove(seat.spare)
		seat.spare = nil
	}
}

// offer makes the seat of a closing socket the first to be taken away.
func (s *seats) offer(seat *seat) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !seat.left {
		s.keep(seat)
		seat.claimed, seat.spare, seat.spareFrom = true, s.spare.PushFront(seat), time.Time{}
	}
}

func (s *seats) leave(seat *seat) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.free(seat)
}

func (s *seats) free(seat *seat) {
	if seat.left {
		return
	}
	seat.left = true
	s.taken--
	s.keep(seat)
	for _, group := range seat.countedIn {
		s.byReaders[group]--
		if s.byReaders[group] == 0 {
			delete(s.byReaders, group)
		}
	}
}
