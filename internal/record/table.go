package record

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/memtable"
	"github.com/freshet-db/freshet/storage/table"
)

// recorded is a table as the stream has it.
type recorded struct {
	schema     *schema.Table
	definition string
	stored     []int // the columns that a change gives
	locator    []int
	row, key   *mutation.Target
	terms      []key.Term // of the locator

	source *memtable.Table // on the memory store

	// Of a file's table, whose log names only keys:
	rows   map[string]written // by id
	logged bool               // every change since the recorder's position is in the log
}

// written is what tells whether a row has changed, and deletes it.
type written struct {
	locator value.Row
	digest  [sha256.Size]byte
}

func newRecorded(t *schema.Table, definition string, collations map[string]*value.Collation) *recorded {
	r := &recorded{
		schema: t, definition: definition, rows: map[string]written{},
		row: &mutation.Target{Table: t.Name}, key: &mutation.Target{Table: t.Name},
	}
	for at, c := range t.Columns {
		if c.Generated == "" {
			r.stored, r.row.Columns = append(r.stored, at), append(r.row.Columns, c.Name)
		}
	}
	for _, term := range t.Locator() {
		r.locator, r.key.Columns = append(r.locator, term.Column), append(r.key.Columns, t.Columns[term.Column].Name)
		r.terms = append(r.terms, key.Term{Collation: collations[term.Collation]})
	}
	return r
}

func pick(row value.Row, columns []int) value.Row {
	picked := make(value.Row, len(columns))
	for i, at := range columns {
		picked[i] = row[at]
	}
	return picked
}

// transaction gathers net changes. Deletions go first, so that no unique value is held twice on the way.
type transaction struct{ deletes, writes []mutation.Change }

func (tx *transaction) changes() []mutation.Change { return append(tx.deletes, tx.writes...) }

// add notes that the row with the locator old, if that is not nil, has become row, if that is not nil.
func (tx *transaction) add(t *recorded, old, row value.Row) {
	op := mutation.Insert
	switch {
	case old == nil:
	case row != nil && value.SameRow(old, pick(row, t.locator)) && !t.hasOtherKeys():
		op = mutation.Update
	default:
		tx.deletes = append(tx.deletes, mutation.Change{Op: mutation.Delete, Target: t.key, Values: old})
	}
	if row != nil {
		tx.writes = append(tx.writes, mutation.Change{Op: op, Target: t.row, Values: pick(row, t.stored)})
	}
}

// replace is add, given the whole old row.
func (tx *transaction) replace(t *recorded, old, row value.Row) {
	if old != nil {
		old = pick(old, t.locator)
	}
	tx.add(t, old, row)
}

// hasOtherKeys reports whether rows could swap unique values, which updates cannot do one at a time.
func (t *recorded) hasOtherKeys() bool {
	return slices.ContainsFunc(t.schema.Indexes, func(index *schema.Index) bool {
		return index.Unique && (!index.Primary || t.schema.Rowid >= 0)
	})
}

// read passes a file's rows to visit: those with a locator, or all if that is nil.
func (t *recorded) read(conn *sqlite.Conn, locator value.Row, visit func(value.Row)) (err error) {
	defer sqlite.Recover(&err, "a collation")
	var columns, where []string
	for _, c := range t.schema.Columns {
		if c.Generated != "" { // computing it could fail
			columns = append(columns, "NULL")
		} else {
			columns = append(columns, sqlite.Quote(c.Name))
		}
	}
	sql := "SELECT " + strings.Join(columns, ", ") + " FROM main." + sqlite.Quote(t.schema.Name)
	if locator != nil {
		for _, term := range t.schema.Locator() {
			where = append(where, table.Collated(term.SQL, term.Collation)+" = ?")
		}
		sql += " WHERE " + strings.Join(where, " AND ")
	}
	return conn.Each(sql, locator, func(stmt *sqlite.Stmt) bool {
		visit(stmt.Row())
		return true
	})
}

// id is the same for locators that SQLite holds equal.
func (t *recorded) id(locator value.Row) string {
	var id []byte
	for i, term := range t.terms {
		id = term.Append(id, locator[i])
	}
	return string(id)
}

// found adds a row of the file to tx, unless the stream has it already, and returns its id.
func (t *recorded) found(tx *transaction, row value.Row) string {
	now := written{pick(row, t.locator), sha256.Sum256(value.AppendRow(nil, row))}
	id := t.id(now.locator)
	if old := t.rows[id]; old.digest != now.digest {
		tx.add(t, old.locator, row)
		t.rows[id] = now
	}
	return id
}

// gone adds the deletion of a row to tx, if the stream has it.
func (t *recorded) gone(tx *transaction, id string) {
	tx.add(t, t.rows[id].locator, nil)
	delete(t.rows, id)
}

// compareAll adds to tx whatever the file and the stream differ in.
func (t *recorded) compareAll(conn *sqlite.Conn, tx *transaction) error {
	missing := maps.Clone(t.rows)
	err := t.read(conn, nil, func(row value.Row) { delete(missing, t.found(tx, row)) })
	for _, id := range slices.Sorted(maps.Keys(missing)) {
		t.gone(tx, id)
	}
	return err
}

// moveTo adds to tx whatever a memory table differs in from the one whose place it has taken.
func (t *recorded) moveTo(source *memtable.Table, tx *transaction) (err error) {
	if source == t.source {
		return nil
	}
	defer sqlite.Recover(&err, "a collation")
	missing := make(map[string]value.Row, t.source.Len())
	for row := range t.source.Rows() {
		missing[t.id(pick(row, t.locator))] = row
	}
	for row := range source.Rows() {
		id := t.id(pick(row, t.locator))
		if old := missing[id]; !value.SameRow(old, row) {
			tx.replace(t, old, row)
		}
		delete(missing, id)
	}
	for _, old := range sorted(missing) {
		tx.replace(t, old, nil)
	}
	t.source = source
	return nil
}

// compare is compareAll, given that only the rows with some locators can differ.
func (t *recorded) compare(conn *sqlite.Conn, tx *transaction, locators []value.Row) (err error) {
	defer sqlite.Recover(&err, "a collation")
	for _, locator := range locators {
		present := false
		err := t.read(conn, locator, func(row value.Row) {
			t.found(tx, row)
			present = true
		})
		if err != nil {
			return err
		}
		if !present {
			t.gone(tx, t.id(locator))
		}
	}
	return nil
}
