package memtable

import (
	"errors"
	"math"

	"github.com/freshet-db/freshet/internal/schema"
)

// rowids is what a table needs to number a row as SQLite does: one past its greatest rowid, or under
// AUTOINCREMENT one past the greatest that it has ever had.
type rowids struct {
	ceiling   int64 // no row has a greater rowid
	committed int64 // the ceiling before this transaction
}

func newRowids(described *schema.Table) rowids {
	if described.AutoIncrement {
		return rowids{}
	}
	return rowids{math.MinInt64, math.MinInt64}
}

func (r *rowids) end(commit bool) {
	if commit {
		r.committed = r.ceiling
	} else {
		r.ceiling = r.committed
	}
}

var errNoRowid = errors.New("no rowid is left after the greatest, so the row must be given one")

func (t *Table) nextRowid() (int64, error) {
	if !t.Schema.AutoIncrement && !t.lowerCeiling() {
		return 1, nil
	}
	if t.rowids.ceiling == math.MaxInt64 {
		return 0, errNoRowid
	}
	return t.rowids.ceiling + 1, nil
}

// lowerCeiling brings the ceiling down to the greatest rowid, and reports whether there is one. It steps
// down past deleted rows for as long as that is cheaper than looking at every row.
func (t *Table) lowerCeiling() (found bool) {
	ceiling := &t.rowids.ceiling
	for steps := len(t.slots) / 4; steps >= 0 && *ceiling > math.MinInt64; steps-- {
		if at, ok := t.byRowid.get(*ceiling); ok && t.row(at) != nil {
			return true
		}
		*ceiling--
	}
	*ceiling = math.MinInt64
	for _, row := range t.rows {
		*ceiling, found = max(*ceiling, row[t.Schema.Rowid].Int()), true
	}
	return found
}
