// Package storage is where operators keep their scratch state: an ordered key-value interface that
// returns no errors, with one backend in memory and one in a temporary SQLite database.
//
// Its subpackages hold the data itself: the SQLite connections, change capture, and tables in memory.
package storage

import (
	"errors"
	"iter"
)

// ErrTooLarge is parked on a graph whose state fits neither the memory budget nor scratch storage.
var ErrTooLarge = errors.New("the view needs more memory than the budget allows")

// ErrDisplaced is parked on a graph whose state was deleted when another store found no room on disk.
var ErrDisplaced = errors.New("its state on disk was deleted")

// Storage is one operator's store. One goroutine may use it at a time, and it never calls back into
// the graph, except to park an error. A call that fails returns a safe value: absent, empty, nothing done.
type Storage interface {
	// Set inserts or overwrites. It alone keeps its key; the other methods may be given a borrowed one.
	Set(key string, value Value)
	// Get returns a value that the caller may keep past any later Set. A caller that changes the
	// value must Set it again, unless it is Resident.
	Get(key string) (Value, bool)
	// Del removes key. An absent key is fine.
	Del(key string)
	// Scan yields the keys that start with prefix, ascending by bytes. Keys are any bytes, and "" is
	// everything. The store must not be changed during a scan.
	Scan(prefix string) iter.Seq2[string, Value]
	// Clear empties the store and leaves it usable.
	Clear()
}

// Backend makes stores. Different stores may be used from different goroutines.
type Backend interface {
	// Store returns the store of an operator, which parks its failures on fail. An opID may be used
	// again once its store has been cleared.
	Store(opID int, fail func(error)) Storage
	// Close frees all stores.
	Close() error
}
