package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/storage"
)

// noRoom is a build whose state fitted neither the memory budget nor scratch storage.
type noRoom struct {
	err   error
	peers int // the results that its shape had, which were lost with it
	rest  time.Duration
	until time.Time
}

func (n *noRoom) resting() bool { return n != nil && time.Now().Before(n.until) }

// crowdedLocked reports whether building r would likely take its peers down again.
func (r *Result) crowdedLocked() bool {
	full := r.ledger.full
	return full.resting() && r.engine.pipeline.Sharing(r.query) >= full.peers
}

// lackRoomLocked has SQLite take over, or else fails r. Each time in a row it rests twice as long.
func (r *Result) lackRoomLocked(err error) {
	e, spent := r.engine, max(r.work.Build, grace)
	rest := max(e.config.Refresh, (restRatio * r.work.Build).Duration())
	if r.noRoom != nil {
		rest = max(rest, 2*r.noRoom.rest)
	}
	r.noRoom = &noRoom{err: err, peers: r.peers, rest: rest, until: time.Now().Add(rest)}
	if r.peers > 0 {
		r.ledger.full = r.noRoom
	}
	if e.mayRerunLocked() {
		r.ledger.noteGivenUp(2 * max(spent, r.ledger.price))
		r.demoteLocked(err)
		return
	}
	r.watchAllLocked()
	r.moveLocked(failed)
	r.publishLocked(&r.rows, err)
}

// displaceLocked has r built again, since the disk has been emptied. If that has been tried, r's own stores may
// be what fills it.
func (r *Result) displaceLocked(err error) {
	if !r.displaced {
		r.displaced = true
		r.loseLocked()
		return
	}
	r.displaced = false
	r.failBuildLocked(fmt.Errorf("%w, and %s", storage.ErrTooLarge, err.Error()))
}

// lacksRoom reports whether r has failed for want of room, which may come with no change to the database.
func (r *Result) lacksRoom() bool { return r.state == failed && errors.Is(r.err, storage.ErrTooLarge) }
