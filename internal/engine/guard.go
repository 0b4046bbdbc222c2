package engine

import (
	"time"

	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/pipeline"
)

// This file is the policy that chooses between operators and reruns: how much a build may cost, and when one
// that was given up is tried again. That for pushes is in pipeline/push.go.

const (
	// headStart is how long a build goes on alone before SQLite runs the query too. Most are done by then.
	headStart = 3 * work.Millisecond
	// buildRatio is how many runs of its query a build may cost. With the run itself, that stays under ten.
	buildRatio = 8
	// grace is allowed on top, once the first result is out. It is soon repaid, and nobody waits for it.
	grace = 100 * work.Millisecond
	// A table of fewRows is copied within the head start. Beside a longRun, the delays of copying a larger one are nothing.
	fewRows = 4000
	longRun = 20 * work.Millisecond

	// A reader would rather wait for a build under way than rerun, for as long as waitRatio runs would take.
	// After futileWaits the build is evidently not about to finish.
	waitRatio   = 4
	futileWaits = 2
	// loanPatience is the longest that a reader waits for a lent shape, or anyone for work that makes no progress.
	loanPatience = 250 * time.Millisecond

	// Pushes may have become cheap since they were given up, so a rerun always repays 1/probeRatio of its work.
	probeRatio = 16
	// mostDoublings bounds the price of coming back to pushes.
	mostDoublings = 16

	// A build that found no room rests for this many times its work, and at least for a refresh interval.
	restRatio = 10
)

// ledger is what has been learnt of the results of one query, whatever their arguments. They keep one together
// because they share operators, so that the build which is too dear for one may be cheap for a thousand.
//
// Reruns are rent, and a build is a purchase: one that was given up is tried again, with twice the allowance,
// when the rent has come to its price. So builds in vain never cost more than twice what reruns have.
type ledger struct {
	variant pipeline.Variant
	results int // that have it

	build, rerun work.Units // the latest; of a run that was beaten, as far as it got

	price     work.Units          // 0 unless something has been given up
	rent      work.Units          // reruns since then
	saving    work.Units          // what pushes would have saved of those
	dear      *pipeline.DearError // set if pushes were
	tolled    uint64              // the version whose push was last taken off saving
	misjudged bool                // the next plan is to be chosen warily
	flips     int                 // times that pushes were given up

	full *noRoom // nil unless a build has found no room beside the others
}

// headStart is longer for a query whose last build would have gained little from a run by SQLite.
func (l *ledger) headStart() work.Units { return max(headStart, min(2*l.build, 3*l.rerun)) }

// patience is how long a reader waits for a lent shape.
func (l *ledger) patience() time.Duration {
	if l.rerun == 0 {
		return loanPatience
	}
	return min(loanPatience, max(headStart, waitRatio*l.rerun).Duration())
}

func (l *ledger) noteRun(spent work.Units) {
	l.rerun = spent
	l.rent += spent
	l.saving += spent
}

// noteCommit charges the push that reruns have spared, once for all results.
func (l *ledger) noteCommit(version uint64) {
	if l.dear != nil && l.tolled != version {
		l.tolled, l.saving = version, max(l.saving-l.dear.Push, 0)
	}
}

// paid reports whether another build is due.
func (l *ledger) paid() bool { return max(l.saving, l.rent/probeRatio) >= l.price }

// fund returns what a build may cost beyond buildRatio runs, and takes that out of the rent. It is 0 if none is due.
func (l *ledger) fund() work.Units {
	if !l.paid() {
		return 0
	}
	l.rent, l.saving = 0, 0
	return max(2*l.price, grace)
}

// noteGivenUp has the planner take turns between its own judgement and a wary one, since either may be the better.
func (l *ledger) noteGivenUp(spent work.Units) {
	l.price, l.misjudged = max(l.price, spent), !l.misjudged
}

// noteDear doubles the price each time, so that a query on the edge settles for reruns.
func (l *ledger) noteDear(dear *pipeline.DearError) {
	if l.dear == dear { // each of the shape's results tells of it
		return
	}
	l.price, l.dear = dear.Overpaid<<min(l.flips, mostDoublings), dear
	l.rent, l.saving = 0, 0
	l.flips++
}

// noteRepaid follows a funded build that has finished. The query's other results may now find theirs cheap.
func (l *ledger) noteRepaid() { l.price, l.dear = 0, nil }

// useLedgerLocked gives r the ledger of a query, or none.
func (r *Result) useLedgerLocked(q *pipeline.Query) {
	e := r.engine
	var next *ledger
	if q != nil {
		next = e.ledgers[q.Variant()]
		if next == nil {
			next = &ledger{variant: q.Variant()}
			e.ledgers[q.Variant()] = next
		}
		next.results++
	}
	if l := r.ledger; l != nil {
		l.results--
		if l.results == 0 {
			delete(e.ledgers, l.variant)
		}
	}
	r.ledger = next
}

// supervise readies the engine to guard its pipeline.
func (e *Engine) supervise() {
	e.ledgers, e.doubted = map[pipeline.Variant]*ledger{}, map[*pipeline.Shape]work.Units{}
	e.pipeline.Life, e.pipeline.Supervisor = e.life, supervisor{e}
}
