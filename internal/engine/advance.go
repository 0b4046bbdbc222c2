package engine

import (
	"fmt"
	"sync/atomic"

	"github.com/freshet-db/freshet/storage/table"
)

// follow pushes what is committed without the engine's knowledge.
func (e *Engine) follow() {
	logged := ""
	for e.store.Wait(e.life) && e.lock(e.life) == nil {
		if e.store.Changed() || e.failure != nil {
			_ = e.advanceLocked() // it is kept in e.failure
		}
		failure := e.failure
		e.unlock()
		if failure == nil {
			logged = ""
		} else if failure.Error() != logged && e.life.Err() == nil {
			logged = failure.Error()
			e.log.Error("freshet: views cannot be kept up", "error", failure)
		}
	}
}

// advanceLocked opens a snapshot, unless one is open, and pushes all that has been committed up to it.
func (e *Engine) advanceLocked() error {
	if e.snapshot {
		return nil
	}
	return e.takeBatchLocked(e.promises.reserve(e.version))
}

func (e *Engine) releaseSnapshotLocked() {
	e.store.Release()
	e.snapshot = false
}

// takeBatchLocked has the feed advance. The views get the next version if anything was committed or time has
// changed one, or if that is owed. While it fails, every reader is made to try it, and so meets the error.
func (e *Engine) takeBatchLocked(next uint64, owed bool) error {
	e.committed = e.commitTimeLocked()
	committed, err := e.feed.Advance(e.rebuildCost)
	e.committed = 0
	if err == nil && !committed {
		committed = e.pipeline.Tick()
	}
	if committed || owed {
		e.version = next
	}
	e.promises.settle(e.version)
	if (err == nil) != (e.failure == nil) {
		e.wakeAllLocked()
	}
	if err != nil {
		e.releaseSnapshotLocked()
		e.failure = fmt.Errorf("following the database: %w", err)
		return e.failure
	}
	e.snapshot, e.failure = true, nil
	if len(e.lost) > 0 {
		e.rebuildLocked()
	}
	return nil
}

func (e *Engine) wakeAllLocked() {
	for _, r := range e.results {
		r.wakeLocked()
	}
}

// expirer is the feed's subscriber for the results that no operators keep up.
type expirer struct{ *Engine }

func (e expirer) Take(batch table.Batch) {
	if len(e.provisional) > 0 {
		e.expireProvisionalLocked(batch)
	}
	if len(e.notLive) == 0 {
		return
	}
	for r := range e.notLive {
		if !batch.Redefined && !r.readsAny(batch) {
			continue
		}
		r.commits++
		if r.demoted != nil && r.ledger != nil {
			r.ledger.noteCommit(e.version)
		}
		if batch.Redefined && r.partition == nil {
			r.vouched = false
			r.loseLocked()
		} else {
			r.expireLocked()
		}
	}
}

// promises lets a writer name a version that will reflect its commit, without waiting for the mutex.
type promises struct {
	reserved atomic.Uint64 // the highest version that a snapshot begun so far can get
	owed     atomic.Uint64 // the highest that was promised
}

// unreserved returns the least version that only snapshots begun from now on can get.
func (p *promises) unreserved() uint64 { return p.reserved.Load() + 1 }

// promise has the next snapshot reach a version from unreserved.
func (p *promises) promise(version uint64) {
	for owed := p.owed.Load(); owed < version; owed = p.owed.Load() {
		p.owed.CompareAndSwap(owed, version)
	}
}

// reserve returns the version for a snapshot that is about to begin, and whether that must be taken
// even if nothing has changed.
func (p *promises) reserve(current uint64) (next uint64, owed bool) {
	promised := p.owed.Load()
	next = max(current+1, promised)
	p.reserved.Store(next)
	return next, promised > current
}

// settle ends a reservation, with the engine at a version.
func (p *promises) settle(current uint64) { p.reserved.Store(current) }
