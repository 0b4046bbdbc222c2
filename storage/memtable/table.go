package memtable

import (
	"fmt"
	"slices"
	"sync"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// Table is the rows of one table, by primary key.
type Table struct {
	Schema *schema.Table
	// changes is the net effect of the last transaction, until the store forgets it.
	changes []table.Change

	// A slot is a row's fixed place, so that an index need not change when the row's other columns do.
	// It has no row if it is free, or if that was deleted in this transaction.
	slots     []value.Ref
	isTouched []bool // by slot
	width     int
	free      []int32
	// One of these finds a row's slot: the first if the key is the rowid.
	byRowid  *slotMap
	byKey    key.Map[int32] // the slot plus one
	keys     []string       // by slot, beside byKey, so that ending a transaction calls no collation
	keyAt    []int
	keyTerms []key.Term
	rowids   rowids

	building sync.Mutex // held by a reader that builds an index, since there may be several
	indexes  []*Index
	touched  []int32 // the slot of each of changes
	buf      []byte
}

// keptRows is the spare room that a table keeps for later transactions.
const keptRows = 16384

func newTable(described *schema.Table, own map[string]*value.Collation) (*Table, error) {
	if described.Rowid >= 0 {
		return &Table{Schema: described, width: len(described.Columns), byRowid: newSlotMap(), keyAt: []int{described.Rowid}, rowids: newRowids(described)}, nil
	}
	if len(described.PrimaryKey) == 0 {
		return nil, fmt.Errorf("table %q needs a primary key, since its columns hide the rowid", described.Name)
	}
	t, collations := &Table{Schema: described, width: len(described.Columns)}, value.Collations(own)
	for _, term := range described.PrimaryKey {
		collation, known := collations[term.Collation]
		if !known {
			return nil, fmt.Errorf("table %q: the memory store needs collation %s as an option", described.Name, term.Collation)
		}
		t.keyAt, t.keyTerms = append(t.keyAt, term.Column), append(t.keyTerms, key.Term{Collation: collation, Identity: true})
	}
	return t, nil
}

// Len returns the number of rows.
func (t *Table) Len() int { return len(t.slots) - len(t.free) }

func (t *Table) row(at int32) value.Row { return t.slots[at].Row(t.width) }

// rows yields each row with its slot.
func (t *Table) rows(yield func(int32, value.Row) bool) {
	for at, ref := range t.slots {
		if row := ref.Row(t.width); row != nil && !yield(int32(at), row) {
			return
		}
	}
}

func (t *Table) keyOf(row value.Row) []byte {
	t.buf = t.buf[:0]
	for i, at := range t.keyAt {
		t.buf = t.keyTerms[i].Append(t.buf, row[at])
	}
	return t.buf
}

func (t *Table) find(row value.Row) (at int32, ok bool) {
	if t.byRowid == nil {
		at, ok = t.slotOf(key.Borrow(t.keyOf(row)))
	} else if rowid, isInt := row[t.Schema.Rowid].AsInt(); isInt {
		at, ok = t.byRowid.get(rowid)
	}
	return at, ok
}

func (t *Table) slotOf(key string) (at int32, ok bool) {
	at = t.byKey.Get(key) - 1
	return at, at >= 0
}

// allot returns a new slot for the row that find has just missed.
func (t *Table) allot(row value.Row) int32 {
	at := int32(len(t.slots))
	if last := len(t.free) - 1; last >= 0 {
		at, t.free = t.free[last], t.free[:last]
	} else {
		t.slots = append(doubled(t.slots), value.Ref{})
		t.isTouched = append(t.isTouched, false)
	}
	t.enter(at, row, string(t.buf))
	return at
}

// doubled makes room in a full slice. Left to append, a large one grows by quarters, and leaves four
// times its size behind as garbage.
func doubled[T any](s []T) []T {
	if len(s) < cap(s) {
		return s
	}
	return slices.Grow(s, len(s))
}

// enter makes a slot found by its row's rowid, or in a table without one by key.
func (t *Table) enter(at int32, row value.Row, key string) {
	if t.byRowid != nil {
		t.byRowid.add(row[t.Schema.Rowid].Int(), at)
		return
	}
	if int(at) == len(t.keys) {
		t.keys = append(doubled(t.keys), "")
	}
	t.byKey.Set(key, at+1)
	t.keys[at] = key
}

// put changes a slot's row, and notes what it held when the transaction began.
func (t *Table) put(at int32, row value.Row) {
	if !t.isTouched[at] {
		// Until the end, New holds a row that has the slot's key, whatever becomes of it.
		t.isTouched[at], t.touched = true, append(doubled(t.touched), at)
		t.changes = append(doubled(t.changes), table.Change{Old: t.row(at), New: row})
	}
	t.slots[at] = row.Ref()
}

// end commits or undoes the transaction.
func (t *Table) end(commit bool) {
	net := t.changes[:0]
	for i, at := range t.touched {
		c := t.changes[i]
		t.isTouched[at] = false
		if !commit {
			t.slots[at] = c.Old.Ref()
		}
		row := t.row(at)
		if row == nil {
			t.vacate(at, c)
		}
		if c.New = row; !value.SameRow(c.Old, c.New) {
			t.touched[len(net)] = at
			net = append(net, c)
		}
	}
	for _, index := range t.indexes {
		index.keepUp(func() {
			for i, c := range net {
				index.change(t.touched[i], c)
			}
		})
	}
	clear(t.changes[len(net):])
	t.changes, t.touched = net, t.touched[:0]
	if t.rowids.end(commit); len(t.free) > keptRows && len(t.free) > 3*t.Len() {
		t.compact()
	}
}

// compact gives back the room of deleted rows, which neither slices nor maps do by themselves.
func (t *Table) compact() {
	sparse, keys := t.slots, t.keys
	t.slots, t.isTouched, t.free, t.keys = make([]value.Ref, 0, t.Len()), make([]bool, t.Len()), nil, nil
	if t.byRowid == nil {
		t.byKey = key.Map[int32]{}
	} else {
		t.byRowid = newSlotMap()
	}
	for at, ref := range sparse {
		row := ref.Row(t.width)
		if row == nil {
			continue
		}
		var key string
		if keys != nil {
			key = keys[at]
		}
		t.enter(int32(len(t.slots)), row, key)
		t.slots = append(t.slots, ref)
	}
	for _, index := range t.indexes {
		index.keepUp(index.build)
	}
}

func (t *Table) vacate(at int32, c table.Change) {
	row := c.Old
	if row == nil {
		row = c.New
	}
	if t.free = append(t.free, at); t.byRowid == nil {
		t.byKey.Delete(t.keys[at])
		t.keys[at] = ""
	} else {
		t.byRowid.remove(row[t.Schema.Rowid].Int())
	}
}

// forget lets go of the last transaction's rows.
func (t *Table) forget() {
	clear(t.changes)
	if t.changes = t.changes[:0]; cap(t.changes) > keptRows {
		t.changes, t.touched = nil, nil
	}
}
