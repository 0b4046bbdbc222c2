package stream

import (
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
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

	want table.Want
	rows map[string]written // by locator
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
	}
	r.terms, _ = table.LocatorTerms(t, collations) // with an unknown collation, the table is always reloaded
	r.want = table.Want{All: true, OldRows: true}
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

// hasOtherKeys reports whether rows could swap unique values, which updates cannot do one at a time.
func (t *recorded) hasOtherKeys() bool {
	return slices.ContainsFunc(t.schema.Indexes, func(index *schema.Index) bool {
		return index.Unique && (!index.Primary || t.schema.Rowid >= 0)
	})
}

func (t *recorded) scan(store table.Store, visit func(value.Row)) (err error) {
	defer sqlite.Recover(&err, "a collation")
	return store.Scan(t.schema, visit)
}

// id is the same for locators that SQLite holds equal.
func (t *recorded) id(locator value.Row) string {
	var id []byte
	for i, term := range t.terms {
		id = term.Append(id, locator[i])
	}
	return string(id)
}

// found adds a row of the store to tx, unless the stream has it already, and returns its id.
func (t *recorded) found(tx *transaction, row value.Row) string {
	now := written{pick(row, t.locator), sha256.Sum256(value.AppendRow(nil, pick(row, t.stored)))}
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

// compareAll adds to tx whatever the store and the stream differ in.
func (t *recorded) compareAll(store table.Store, tx *transaction) error {
	missing := maps.Clone(t.rows)
	err := t.scan(store, func(row value.Row) { delete(missing, t.found(tx, row)) })
	for _, id := range slices.Sorted(maps.Keys(missing)) {
		t.gone(tx, id)
	}
	return err
}

// compare is compareAll, given the only rows that can differ.
func (t *recorded) compare(tx *transaction, changes []table.Change) (err error) {
	defer sqlite.Recover(&err, "a collation")
	for _, c := range changes {
		switch {
		case c.New != nil:
			t.found(tx, c.New)
		case c.Old != nil:
			t.gone(tx, t.id(pick(c.Old, t.locator)))
		default:
			t.gone(tx, c.Locator)
		}
	}
	return nil
}
