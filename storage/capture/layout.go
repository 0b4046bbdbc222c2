package capture

import (
	"errors"
	"fmt"
	"slices"

	driver "modernc.org/sqlite"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// layout turns a table's records into rows and locators.
type layout struct {
	table   *schema.Table
	text    encoding
	byRowid bool
	stored  []int // the column of each field of a record
	locator []key.Term
	// opaque says why changes cannot be given by locator, if so. The table is then reloaded when its pages are written.
	opaque error

	wanted   []bool   // by column
	needed   int      // fields, from the first, that hold the key and all that is wanted
	fetcher  *fetcher // set if a VIRTUAL column is wanted, which only SQLite can compute
	defaults map[int]value.Value
}

// newLayout returns an error for a table that has no b-tree of its own to follow.
func newLayout(conn *sqlite.Conn, t *schema.Table, text encoding, collations map[string]*value.Collation) (*layout, error) {
	if !t.Stored() {
		return nil, errors.New("it is not an ordinary table")
	}
	l := &layout{table: t, text: text, byRowid: true, defaults: map[int]value.Value{}}
	if t.Rowid < 0 {
		// The pragma takes a table's name only if that is WITHOUT ROWID.
		rows, err := conn.Rows(`SELECT cid FROM pragma_index_xinfo(?, 'main')`, value.Text(t.Name))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			l.stored = append(l.stored, int(row[0].Int()))
		}
		l.byRowid = len(rows) == 0
	}
	for at, column := range t.Columns {
		if l.byRowid && !column.Virtual && !column.Hidden {
			l.stored = append(l.stored, at)
		}
	}
	l.locator, l.opaque = l.locatorTerms(collations)
	return l, nil
}

// locatorTerms returns an error unless locators can be written that sort as the tree does.
func (l *layout) locatorTerms(collations map[string]*value.Collation) (terms []key.Term, err error) {
	if l.byRowid && l.table.Rowid < 0 {
		return nil, errors.New("its columns have taken all the names of its rowid")
	}
	if !l.byRowid && l.text != utf8Text {
		return nil, errors.New("its keys are in the order of UTF-16, which is not that of locators")
	}
	for _, term := range l.table.Locator() {
		collation, known := collations[term.Collation]
		if !known || collation != nil && collation.Key == nil {
			return nil, fmt.Errorf("its key has the collation %s, which only SQLite can apply", term.Collation)
		}
		terms = append(terms, key.Term{Collation: collation, Desc: term.Desc, Identity: true})
	}
	return terms, nil
}

// want sets the columns that rows are to have. It ignores those that the table no longer has.
func (l *layout) want(want Want) {
	if l.opaque != nil {
		l.needed = len(l.stored) // a query that is rerun may read any of them
		return
	}
	var list []int
	computed := false
	l.wanted = make([]bool, len(l.table.Columns))
	for at, column := range l.table.Columns {
		if slices.Contains(want.Columns, at) || (want.Stored || want.Columns == nil) && !column.Virtual {
			l.wanted[at] = true
			list = append(list, at)
			computed = computed || column.Virtual
		}
	}
	l.needed, l.fetcher = 0, nil
	if !l.byRowid {
		l.needed = len(l.locator)
	}
	for field, at := range l.stored {
		if computed || l.wanted[at] && at != l.table.Rowid {
			l.needed = max(l.needed, field+1)
		}
	}
	if computed {
		l.fetcher = newFetcher(l.table, list)
	}
}

// row decodes the wanted columns of a record, but for VIRTUAL ones.
func (l *layout) row(rowid int64, record []byte) (value.Row, error) {
	f, err := openRecord(record)
	if err != nil {
		return nil, err
	}
	row := make(value.Row, len(l.wanted))
	for _, at := range l.stored[:l.needed] {
		present := f.more()
		if present {
			err = f.next()
		}
		switch {
		case err != nil || !l.wanted[at]:
		case present:
			row[at], err = l.column(&f, record, at)
		default:
			row[at], err = l.defaultOf(at)
		}
		if err != nil {
			return nil, err
		}
	}
	if l.byRowid && l.wanted[l.table.Rowid] {
		row[l.table.Rowid] = value.Int(rowid)
	}
	return row, nil
}

func (l *layout) column(f *fields, record []byte, at int) (value.Value, error) {
	v, err := f.value(record, l.text)
	if n, ok := v.AsInt(); ok && l.table.Columns[at].Affinity == value.RealAffinity {
		return value.Real(float64(n)), nil // SQLite stores a whole real as an integer, which is shorter
	}
	return v, err
}

// appendKey appends the values of a row's locator.
func (l *layout) appendKey(dst value.Row, rowid int64, record []byte) (value.Row, error) {
	if l.byRowid {
		return append(dst, value.Int(rowid)), nil
	}
	f, err := openRecord(record)
	if err != nil {
		return nil, err
	}
	for _, at := range l.stored[:len(l.locator)] {
		if err := f.next(); err != nil {
			return nil, err
		}
		v, err := l.column(&f, record, at)
		if err != nil {
			return nil, err
		}
		dst = append(dst, v)
	}
	return dst, nil
}

func (l *layout) appendLocator(dst []byte, values value.Row) []byte {
	for i, term := range l.locator {
		dst = term.Append(dst, values[i])
	}
	return dst
}

// defaultOf returns a column's value in a record that was written before ADD COLUMN. An old row cannot be
// fetched, so it adds the same column to a table in memory, and has SQLite apply the affinity there.
func (l *layout) defaultOf(at int) (value.Value, error) {
	column := &l.table.Columns[at]
	if v, known := l.defaults[at]; known || column.Default == "" {
		return v, nil
	}
	conn, err := sqlite.OpenWith(&driver.Driver{}, ":memory:")
	if err != nil {
		return value.Null, err
	}
	defer conn.Close()
	err = conn.Script(fmt.Sprintf("PRAGMA encoding = '%s'; CREATE TABLE t (a); INSERT INTO t VALUES (0); ALTER TABLE t ADD b %s DEFAULT (%s\n)",
		encodingNames[l.text], typeNames[column.Affinity], column.Default))
	if err != nil {
		return value.Null, err
	}
	v, err := conn.Value(`SELECT b FROM t`)
	if err == nil {
		l.defaults[at] = v
	}
	return v, err
}

var (
	encodingNames = map[encoding]string{utf8Text: "UTF-8", utf16LE: "UTF-16le", utf16BE: "UTF-16be"}
	typeNames     = map[value.Affinity]string{
		value.TextAffinity: "TEXT", value.NumericAffinity: "NUMERIC", value.IntegerAffinity: "INTEGER", value.RealAffinity: "REAL",
	}
)
