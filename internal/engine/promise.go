package engine

import "sync"

// promises lets a writer name a version that will reflect its commit, without waiting for the engine.
type promises struct {
	mu       sync.Mutex
	reserved uint64 // the highest version that a snapshot begun so far can get
	owed     uint64 // the highest that was promised
}

// unreserved returns the least version that only snapshots begun from now on can get.
func (p *promises) unreserved() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.reserved + 1
}

// promise has the next snapshot reach a version from unreserved.
func (p *promises) promise(version uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.owed = max(p.owed, version)
}

// reserve returns the version for a snapshot that is about to begin, and whether that must be taken
// even if nothing has changed.
func (p *promises) reserve(current uint64) (next uint64, owed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reserved = max(current+1, p.owed)
	return p.reserved, p.owed > current
}

// settle ends a reservation, with the engine at a version.
func (p *promises) settle(current uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reserved = current
}
