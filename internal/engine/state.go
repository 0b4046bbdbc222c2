package engine

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/graph"
)

// state is where a result is in its life. The package's comment lists the moves.
type state uint8

const (
	// unbuilt: it has no operators, and its query is to be compiled and opened.
	unbuilt state = iota
	// live: operators keep its rows current.
	live
	// behind: changes are waiting for its operators, which are lent to a job that opens another partition or pushes.
	behind
	// due: SQLite is to run its query.
	due
	// ran: SQLite has run its query, and nothing has changed since.
	ran
	// failed: it could not be built, and nothing has changed since.
	failed
	// closed: it has no user left.
	closed
)

var stateNames = [...]string{"unbuilt", "live", "behind", "due", "ran", "failed", "closed"}

func (s state) String() string { return stateNames[s] }

// current reports whether a result in this state can be read as it is.
func (s state) current() bool { return s == live || s == ran || s == failed }

// moves lists the states that can follow each. A move to the same state notes that a table has changed.
var moves = [...][]state{
	unbuilt: {unbuilt, live, behind, due, failed, closed},
	live:    {unbuilt, behind, closed},
	behind:  {unbuilt, live, behind, due, closed},
	due:     {unbuilt, live, due, ran, failed, closed},
	ran:     {unbuilt, live, due, failed, closed},
	failed:  {unbuilt, closed},
	closed:  {},
}

func (e *Engine) noteNotLiveLocked(r *Result) {
	e.notLive[r] = struct{}{}
	e.allLive.Store(false)
}

// moveLocked is the only way in which a result's state changes.
func (r *Result) moveLocked(to state) {
	e, from := r.engine, r.state
	if graph.Invariants && !slices.Contains(moves[from], to) {
		panic(fmt.Sprintf("a result cannot move from %v to %v", from, to))
	}
	r.state, r.kept = to, false
	r.generation++
	if to == live || to == closed {
		delete(e.notLive, r)
	} else if from == live {
		e.noteNotLiveLocked(r)
	}
	if to != due && to != ran {
		r.fallback = fallback{}
	}
	if to == closed {
		r.endAttemptLocked()
	}
	if !to.current() {
		r.wakeLocked()
	}
}

// fallback is why SQLite runs a result's query.
type fallback struct {
	kind    fallbackKind
	reason  string
	endless bool // operators have found that a recursion does not end, unless a LIMIT stops SQLite
}

type fallbackKind uint8

const (
	// lasting: operators cannot keep it up, until the schema changes.
	lasting fallbackKind = iota + 1
	// tentative: operators met an error in the data. They evaluate some expressions on rows that SQLite would
	// skip, so SQLite has the last word. Until it has passed the same rows, each change gives them another chance.
	tentative
	// interim: its operators have been lent for too long.
	interim
	// building: its operators are being built in the background.
	building
	// costly: operators would cost more, until the ledger says to try again.
	costly
)

// fallBackLocked has SQLite run r's query. Its rows last until the feed reports a change, so that must be asked
// for, even if no plan has said yet what is needed.
func (r *Result) fallBackLocked(kind fallbackKind, reason string) {
	if !r.watching {
		r.watchLocked(anyChange(r.query))
	}
	r.moveLocked(due)
	r.fallback = fallback{kind: kind, reason: reason}
	if r.vouched && kind != tentative && kind != lasting {
		r.moveLocked(ran)
	}
}

// demoteLocked has SQLite keep up a result that operators could. It is still told only of changes to the
// columns that its plan read.
func (r *Result) demoteLocked(why error) {
	r.demoted = why
	r.fallBackLocked(costly, why.Error())
	r.watchLocked(withoutOldRows(r.wants))
}

// expireLocked notes that a result which is not live may have changed. Its next reader computes it, so a
// write only marks it, and one that nobody reads costs nothing.
func (r *Result) expireLocked() {
	r.vouched = false
	switch {
	case r.lacksRoom() && r.noRoom.resting():
		r.engine.refreshLaterLocked()
	case r.state == failed || r.fallback.kind == tentative:
		r.moveLocked(unbuilt)
	case r.state == ran:
		r.moveLocked(due)
	default:
		r.moveLocked(r.state)
	}
}

// loseLocked has a result built again, whether or not anybody reads it.
func (r *Result) loseLocked() {
	r.endAttemptLocked()
	r.moveLocked(unbuilt)
	r.plan = nil
	r.engine.lost = append(r.engine.lost, r)
}
