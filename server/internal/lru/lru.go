// Package lru is a cache that is bounded in bytes and forgets what lies idle.
package lru

import (
	"math"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Cache never weighs more than its budget once a call returns. Goroutines may share it.
type Cache[K, V comparable] struct {
	mutex  sync.Mutex
	items  *simplelru.LRU[K, *item[V]]
	budget int
	weight int
}

type item[V any] struct {
	value  V
	weight int
	used   time.Time
}

// New returns an empty cache.
func New[K, V comparable](budget int) *Cache[K, V] {
	c := &Cache[K, V]{budget: budget}
	// The list's own bound, a count, is never reached. It returns an error only for a bound of 0.
	c.items, _ = simplelru.NewLRU(math.MaxInt, func(_ K, gone *item[V]) { c.weight -= gone.weight })
	return c
}

// Get returns the key's value, which create makes if there is none.
func (c *Cache[K, V]) Get(key K, create func() (value V, weight int)) V {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	found, ok := c.items.Get(key)
	if !ok {
		value, weight := create()
		found = &item[V]{value: value}
		c.items.Add(key, found)
		c.weigh(key, found, weight)
	}
	found.used = time.Now()
	return found.value
}

// Peek returns the key's value, if there is one.
func (c *Cache[K, V]) Peek(key K) (value V, found bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if held, ok := c.items.Peek(key); ok {
		return held.value, true
	}
	return value, false
}

// Put replaces the key's value.
func (c *Cache[K, V]) Put(key K, value V, weight int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.items.Remove(key)
	added := &item[V]{value: value, used: time.Now()}
	c.items.Add(key, added)
	c.weigh(key, added, weight)
}

// Weigh notes a value's new weight, if it is still the key's.
func (c *Cache[K, V]) Weigh(key K, value V, weight int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if found, ok := c.items.Peek(key); ok && found.value == value {
		c.weigh(key, found, weight)
	}
}

func (c *Cache[K, V]) weigh(key K, changed *item[V], weight int) {
	c.weight, changed.weight = c.weight+weight-changed.weight, weight
	if weight > c.budget {
		c.items.Remove(key) // it can never fit, so dropping the others first would gain nothing
	}
	for c.weight > c.budget {
		c.items.RemoveOldest()
	}
}

// Bound lowers the budget of a cache that is still empty, unless it is within so many bytes.
func (c *Cache[K, V]) Bound(bytes int) { c.budget = min(c.budget, bytes) }

// Remove forgets a key.
func (c *Cache[K, V]) Remove(key K) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.items.Remove(key)
}

// Expire forgets what was last used before a time.
func (c *Cache[K, V]) Expire(before time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, oldest, ok := c.items.GetOldest(); ok && oldest.used.Before(before); _, oldest, ok = c.items.GetOldest() {
		c.items.RemoveOldest()
	}
}

// Weight is the sum of all weights.
func (c *Cache[K, V]) Weight() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.weight
}
