package node

import "cmp"

// --max-memory is divided in eighths: three for work in progress, and one for the cache. The other half
// is for the side caches, idle sockets, the module's idle instances, the program itself, and garbage that
// awaits collection.

func (c *Config) workingMemory() int { return int(c.MaxMemory) / 8 * 3 }

func (c *Config) cacheMemory() int { return int(cmp.Or(c.CacheSize, c.MaxMemory/8)) }

// sideCacheMemory bounds each of the five caches that spare a write or a load some work.
func (c *Config) sideCacheMemory() int { return int(c.MaxMemory) / 50 }

// recentMemory is for what the store remembers of its own writes.
func (c *Config) recentMemory() int {
	if c.Cache == "off" {
		return 0
	}
	return c.sideCacheMemory()
}

// HeapLimit is the soft limit that Go's collector needs for the node to stay within --max-memory. A cache
// that was given more than its eighth comes on top.
func (c *Config) HeapLimit() int64 {
	eighth := int(c.MaxMemory) / 8
	return int64(6*eighth + max(c.cacheMemory()-eighth, 0))
}
