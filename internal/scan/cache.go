package scan

import (
	"sync"

	"github.com/freshet-db/freshet/internal/value"
)

const maxCached = 4096

// cache is a concurrent map that starts afresh when it is full, since its keys can come from data.
type cache[K comparable, V any] struct {
	mu      sync.RWMutex
	entries map[K]V
}

func (c *cache[K, V]) get(k K) (V, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	v, ok := c.entries[k]
	return v, ok
}

// add stores v unless another goroutine was first, and returns what is stored.
func (c *cache[K, V]) add(k K, v V) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	if first, ok := c.entries[k]; ok {
		return first
	}
	if c.entries == nil || len(c.entries) >= maxCached {
		c.entries = map[K]V{}
	}
	c.entries[k] = v
	return v
}

// appendNames appends a cache key for a list of names.
func appendNames(dst []byte, names []string) []byte {
	for _, name := range names {
		dst = value.AppendString(dst, name)
	}
	return dst
}
