package engine

import (
	"slices"
	"sync/atomic"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// A result's rows may pass from SQLite to operators, or from one plan to another, with no commit. Readers
// must not notice, though the two give their rows different keys, and may settle ties differently.

// keying names a way of giving rows their keys. It is 0 for operators whose plans have all agreed.
type keying uint64

var keyings atomic.Uint64

func newKeying() keying { return keying(keyings.Add(1)) }

// sameIdentities reports whether two plans' rows are evidently identified alike, as most are. Readers then
// need no guess at which row is which, however far behind they are.
func sameIdentities(a, b *seq.Tree[value.Row]) bool {
	if a.Len() != b.Len() || a.Len() == 0 {
		return false
	}
	for i := range a.Len() {
		keyA, rowA := a.At(i)
		keyB, rowB := b.At(i)
		if key.Identity(keyA) != key.Identity(keyB) || !value.SameRow(rowA, rowB) {
			return false
		}
	}
	return true
}

// bridge is the rows of a result's last edition before a switch, under the keys that they had after it.
type bridge struct {
	edition uint64
	rows    seq.Tree[value.Row]
}

// bridgeEditions is how long a bridge is kept for slow readers. Later ones have their rows matched by content.
const bridgeEditions = 16

// goLiveLocked has operators keep r up. If what readers have is as right as the operators' rows, but not the
// same, they keep it: another order of the same rows until the operators' change, and other rows until any
// commit that might change them.
func (r *Result) goLiveLocked() {
	keep := r.vouched && !seq.Equal(&r.rows, &r.partition.Rows, value.SameRow)
	r.lastRun, r.vouched = runStamp{}, false
	r.moveLocked(live)
	if !keep {
		r.showOperatorsLocked()
		return
	}
	r.kept = true
	if !result.Reordered(&r.rows, &r.partition.Rows) {
		r.engine.provisional = append(r.engine.provisional, r)
	}
}

func (r *Result) showOperatorsLocked() {
	before, edition, rekeyed := r.rows, r.edition, r.keying != r.planKeying
	r.rows, r.kept, r.guessed, r.keying = seq.Tree[value.Row]{}, false, false, r.planKeying
	r.publishLocked(&before, nil)
	if rekeyed && r.edition == edition {
		r.bridge = &bridge{edition, r.partition.Rows.Freeze()}
	} else if rekeyed {
		r.bridge = nil
	}
}

// expireProvisionalLocked comes before a batch is pushed.
func (e *Engine) expireProvisionalLocked(batch table.Batch) {
	e.provisional = slices.DeleteFunc(e.provisional, func(r *Result) bool {
		if r.kept && (batch.Redefined || r.readsAny(batch)) {
			r.showOperatorsLocked()
		}
		return !r.kept
	})
}

// SameKeying reports whether a row has the same identity in both snapshots. If not, Changes may have to guess.
func (s *Snapshot) SameKeying(other *Snapshot) bool { return s.keying == other.keying }

// base returns the rows of an earlier snapshot, under the keys that s would give them.
func (s *Snapshot) base(from *Snapshot) *seq.Tree[value.Row] {
	switch {
	case s.SameKeying(from):
		return &from.Rows
	case s.bridge != nil && from.result == s.result && from.edition == s.bridge.edition:
		return &s.bridge.rows
	}
	return s.bases.get(from.id, func() *seq.Tree[value.Row] {
		rows := make([]value.Row, 0, from.Rows.Len())
		for _, row := range from.Rows.All() {
			rows = append(rows, row)
		}
		rekeyed := result.Rekey(&s.Rows, rows)
		return &rekeyed
	})
}

// Renamed returns nil unless rows have been given other identities since an earlier snapshot. Then it maps
// the one that each of that snapshot's rows has in Changes, and from then on, to the one that it had.
func (s *Snapshot) Renamed(from *Snapshot) map[string]string {
	if s.SameKeying(from) {
		return nil
	}
	renamed, base := make(map[string]string, from.Rows.Len()), s.base(from)
	for i := range from.Rows.Len() {
		now, _ := base.At(i)
		before, _ := from.Rows.At(i)
		renamed[key.Identity(now)] = key.Identity(before)
	}
	return renamed
}
