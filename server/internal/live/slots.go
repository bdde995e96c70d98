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

// slots shares out --max-sockets so that no reader can keep the others out. One reader token gets a
// quarter. A user can usually get any number of tokens, so all those of one workflow, or of one owner,
// get a half together. When every slot is taken, a newcomer gets that of a socket that is closing, or
// that has had time to subscribe and has not.
type slots struct {
	limit int

	mutex   sync.Mutex
	taken   int
	byGroup map[quotaGroup]int
	spare   list.List // of slots that may be taken away, the first to go in front
}

// quotaGroup names a group of sockets that has a quota, by one of its fields.
type quotaGroup struct {
	token    [sha256.Size]byte
	owner    string
	workflow int64
}

// slot is one socket's place. The mutex of slots guards it.
type slot struct {
	evict     func()        // nil until the upgrade is done
	spare     *list.Element // nil while it is subscribed
	spareFrom time.Time
	claimed   bool
	countedIn []quotaGroup
	left      bool
}

const timeToSubscribeWhenFull = time.Second

func (s *slots) take() (*slot, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.taken >= s.limit && !s.evict() {
		return nil, refusal.New(http.StatusServiceUnavailable, "open sockets are at the limit of %d (--max-sockets)", s.limit)
	}
	s.taken++
	return new(slot), nil
}

func (s *slots) evict() bool {
	first := s.spare.Front()
	if first == nil {
		return false
	}
	spare := first.Value.(*slot)
	if time.Now().Before(spare.spareFrom) {
		return false
	}
	s.free(spare)
	go spare.evict()
	return true
}

// open says how to end the socket that now has a slot.
func (s *slots) open(slot *slot, evict func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	slot.evict, slot.spare, slot.spareFrom = evict, s.spare.PushBack(slot), time.Now().Add(timeToSubscribeWhenFull)
}

// claim makes a slot the holder's of a token. It stays in the quotas of its first token.
func (s *slots) claim(slot *slot, token string, grant auth.Grant, workflow int64) error {
	ofToken, ofChat := quotaGroup{token: sha256.Sum256([]byte(token))}, quotaGroup{workflow: workflow}
	if grant.Owner != "" {
		ofChat = quotaGroup{owner: grant.Owner}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if slot.claimed || slot.left {
		return nil
	}
	if !grant.Service {
		if s.byGroup[ofToken] >= max(s.limit/4, 1) {
			return closeWith(websocket.CloseTryAgainLater, "this token has as many sockets as one may, a quarter of --max-sockets")
		} else if s.byGroup[ofChat] >= max(s.limit/2, 1) {
			return closeWith(websocket.CloseTryAgainLater, "this workflow or owner has as many sockets as one may, half of --max-sockets")
		}
		slot.countedIn = []quotaGroup{ofToken, ofChat}
		s.byGroup[ofToken]++
		s.byGroup[ofChat]++
	}
	slot.claimed = true
	s.keep(slot)
	return nil
}

func (s *slots) keep(slot *slot) {
	if slot.spare != nil {
		s.spare.Remove(slot.spare)
		slot.spare = nil
	}
}

// offer makes the slot of a closing socket the first to be taken away.
func (s *slots) offer(slot *slot) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !slot.left {
		s.keep(slot)
		slot.claimed, slot.spare, slot.spareFrom = true, s.spare.PushFront(slot), time.Time{}
	}
}

func (s *slots) leave(slot *slot) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.free(slot)
}

func (s *slots) free(slot *slot) {
	if slot.left {
		return
	}
	slot.left = true
	s.taken--
	s.keep(slot)
	for _, group := range slot.countedIn {
		s.byGroup[group]--
		if s.byGroup[group] == 0 {
			delete(s.byGroup, group)
		}
	}
}
