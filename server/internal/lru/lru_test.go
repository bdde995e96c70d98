package lru_test

import (
	"testing"
	"time"

	"github.com/chatfold/chatfold/server/internal/lru"
)

type cache struct{ *lru.Cache[string, int] }

// has also adds a key that is missing, with a weight of 4.
func (c cache) has(key string) bool {
	found := true
	c.Get(key, func() (int, int) { found = false; return 0, 4 })
	return found
}

func TestTheLeastRecentlyUsedGoesFirst(t *testing.T) {
	c := cache{lru.New[string, int](10)}
	if c.has("a") || c.has("b") || !c.has("a") || c.has("c") || c.Weight() != 8 || !c.has("a") || c.has("b") {
		t.Error("c must push out b, and keep a")
	}
}

func TestAValuePastTheBudgetPushesNothingElseOut(t *testing.T) {
	c := cache{lru.New[string, int](10)}
	_, _ = c.has("a"), c.has("b")
	c.Weigh("b", 0, 11)
	if c.Weight() != 4 || !c.has("a") {
		t.Errorf("weight = %d, want a alone", c.Weight())
	}
}

func TestIdleValuesExpire(t *testing.T) {
	c := cache{lru.New[string, int](10)}
	c.has("a")
	c.Expire(time.Now().Add(-time.Hour))
	if c.Weight() != 4 {
		t.Error("a value in use expired")
	}
	c.Expire(time.Now().Add(time.Hour))
	if c.Weight() != 0 {
		t.Error("an idle value stayed")
	}
}
