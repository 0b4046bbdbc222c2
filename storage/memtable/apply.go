package memtable

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// layout is a mutation.Target resolved against its table.
type layout struct {
	table     *Table
	columns   []int // the table's column for each value
	omitted   []int
	whole     bool // the values are a row of the table as they stand
	keyed     bool // they include the primary key
	generates bool // the table has generated columns
	copies    bool // it follows another database, where a key can be spelt anew
	scratch   value.Row
}

func (s *Store) layout(target *mutation.Target) (*layout, error) {
	if l := s.layouts[target]; l != nil {
		return l, nil
	}
	if target == nil {
		return nil, errors.New("a change names no table")
	}
	if err := s.copied.admits(target); err != nil {
		return nil, err
	}
	t := s.Named(target.Table)
	if t == nil {
		return nil, fmt.Errorf("%w %q", mutation.ErrUnknownTable, target.Table)
	}
	l := &layout{table: t, whole: len(target.Columns) == len(t.Schema.Columns), scratch: make(value.Row, len(t.Schema.Columns))}
	for i, name := range target.Columns {
		at := t.Schema.Column(name)
		switch {
		case at < 0:
			return nil, fmt.Errorf("table %q: %w %q", t.Schema.Name, mutation.ErrUnknownColumn, name)
		case slices.Contains(l.columns, at):
			return nil, fmt.Errorf("table %q: column %q is given twice", t.Schema.Name, name)
		}
		l.columns, l.whole = append(l.columns, at), l.whole && at == i
	}
	for at, column := range t.Schema.Columns {
		if l.generates = l.generates || column.Generated != ""; !slices.Contains(l.columns, at) {
			l.omitted = append(l.omitted, at)
		}
	}
	l.keyed = len(t.keyAt) > 0 && !slices.ContainsFunc(t.keyAt, func(at int) bool { return slices.Contains(l.omitted, at) })
	l.copies = s.copied != nil && s.copied.feeds[value.Lower(t.Schema.Name)] != nil
	const mostLayouts = 1024
	if len(s.layouts) >= mostLayouts {
		clear(s.layouts)
	}
	s.layouts[target] = l
	return l, nil
}

// spread writes values into a row of the table, each under its column's affinity.
func (l *layout) spread(row, values value.Row) value.Row {
	columns := l.table.Schema.Columns
	for i, at := range l.columns {
		row[at] = columns[at].Affinity.Apply(values[i].Plain())
	}
	return row
}

// stored reports whether values can be kept as a row without a copy.
func (l *layout) stored(values value.Row) bool {
	if !l.whole || l.generates {
		return false
	}
	if at := l.table.Schema.Rowid; at >= 0 && values[at].Kind() != value.KindInt {
		return false
	}
	columns := l.table.Schema.Columns
	for i, v := range values {
		switch affinity := columns[i].Affinity; v.Kind() {
		case value.KindNull:
			if columns[i].NotNull {
				return false
			}
		case value.KindInt:
			if affinity == value.TextAffinity || affinity == value.RealAffinity {
				return false
			}
		default:
			if !value.Same(v, affinity.Apply(v.Plain())) {
				return false
			}
		}
	}
	return true
}

func (s *Store) apply(l *layout, c *mutation.Change) error {
	t := l.table
	if c.Op == mutation.Clear {
		for at := range t.rows {
			t.put(at, nil)
		}
		return nil
	}
	switch {
	case c.Op > mutation.Clear:
		return fmt.Errorf("unknown operation %d", c.Op)
	case len(c.Values) != len(l.columns):
		return fmt.Errorf("%d values for %d columns", len(c.Values), len(l.columns))
	case !l.keyed && c.Op != mutation.Insert:
		return mutation.ErrMissingKey
	}
	row, ready := c.Values, l.stored(c.Values)
	if !ready {
		row = l.spread(l.scratch, c.Values)
	}
	var (
		at      int32
		present bool
	)
	if c.Op != mutation.Insert {
		at, present = t.find(row)
		present = present && t.row(at) != nil
		ready = ready && (!present || t.byRowid != nil || t.sameKey(row, t.row(at)))
	}
	switch {
	case !present && c.Op == mutation.DeleteIfPresent:
		return nil
	case !present && (c.Op == mutation.Delete || c.Op == mutation.Update):
		return fmt.Errorf("%w: %s", mutation.ErrMissingRow, t.describeKey(row))
	case c.Op >= mutation.Delete:
		t.put(at, nil)
		return nil
	case !ready:
		var (
			old value.Row
			err error
		)
		if present {
			old = t.row(at)
		}
		if row, err = s.complete(l, old, c.Values); err != nil {
			return err
		}
	}
	if !present {
		if at, present = t.find(row); !present {
			at = t.allot(row)
		} else if t.row(at) != nil {
			return fmt.Errorf("%w: %s", mutation.ErrDuplicateKey, t.describeKey(row))
		}
		if t.byRowid != nil {
			t.rowids.ceiling = max(t.rowids.ceiling, row[t.Schema.Rowid].Int())
		}
	}
	t.put(at, row)
	return nil
}

// sameKey tells apart keys that are merely equal, as 'a' and 'A' are under NOCASE.
func (t *Table) sameKey(a, b value.Row) bool {
	return !slices.ContainsFunc(t.keyAt, func(at int) bool { return !value.Same(a[at], b[at]) })
}

func (t *Table) describeKey(row value.Row) string {
	parts := make([]string, len(t.keyAt))
	for i, at := range t.keyAt {
		parts[i] = fmt.Sprintf("%s = %.80s", t.Schema.Columns[at].Name, row[at])
	}
	return strings.Join(parts, ", ")
}

// complete returns the row that values make of an old one, or of the defaults if that is nil.
func (s *Store) complete(l *layout, old, values value.Row) (row value.Row, err error) {
	t, columns := l.table, l.table.Schema.Columns
	row = make(value.Row, len(columns))
	copy(row, old)
	for _, at := range l.omitted {
		if old == nil && columns[at].Default != "" && at != t.Schema.Rowid {
			if row[at], err = s.conn.Value("SELECT " + columns[at].Default + "\n"); err != nil {
				return nil, fmt.Errorf("the default of %q: %w", columns[at].Name, err)
			}
			row[at] = columns[at].Affinity.Apply(row[at].Plain())
		}
	}
	if l.spread(row, values); old != nil && !l.copies {
		for _, at := range t.keyAt {
			row[at] = old[at] // the key only finds the row, as on a file
		}
	}
	if at := t.Schema.Rowid; at >= 0 {
		if row[at].IsNull() {
			rowid, err := t.nextRowid()
			if err != nil {
				return nil, err
			}
			row[at] = value.Int(rowid)
		}
		if row[at].Kind() != value.KindInt {
			return nil, fmt.Errorf("column %q takes only integers, not %.80s", columns[at].Name, row[at])
		}
	}
	for at, column := range columns {
		switch {
		case column.Generated != "" && slices.Contains(l.columns, at):
			return nil, fmt.Errorf("column %q is generated, and takes no value", column.Name)
		case column.Generated == "" && column.NotNull && row[at].IsNull():
			return nil, fmt.Errorf("%w: %q", mutation.ErrNotNull, column.Name)
		}
	}
	if l.generates {
		err = s.generate(t.Schema, row)
	}
	return row, err
}

// generate has SQLite fill in the generated columns, by inserting the row and taking it back.
func (s *Store) generate(t *schema.Table, row value.Row) error {
	var (
		given, wanted []string
		args          value.Row
		at            []int
	)
	for i, column := range t.Columns {
		if column.Generated == "" {
			given, args = append(given, sqlite.Quote(column.Name)), append(args, row[i])
		} else {
			wanted, at = append(wanted, sqlite.Quote(column.Name)), append(at, i)
		}
	}
	if err := s.conn.Exec("BEGIN"); err != nil {
		return err
	}
	name := sqlite.Quote(t.Name)
	err := s.conn.Exec(fmt.Sprintf("INSERT OR ABORT INTO %s (%s) VALUES (?%s)",
		name, strings.Join(given, ", "), strings.Repeat(", ?", len(args)-1)), args...)
	if failure, ok := errors.AsType[*sqlite.Error](err); ok && failure.Code() == sqlite3.SQLITE_CONSTRAINT_NOTNULL {
		err = fmt.Errorf("%w: %w", mutation.ErrNotNull, err)
	}
	if err == nil {
		err = s.conn.Each("SELECT "+strings.Join(wanted, ", ")+" FROM "+name, nil, func(stmt *sqlite.Stmt) bool {
			for i, column := range at {
				row[column] = stmt.Column(i)
				if !t.Columns[column].Virtual { // only a value that is computed as it is read keeps its subtype
					row[column] = row[column].Plain()
				}
			}
			return false
		})
	}
	if !s.conn.InTransaction() { // the failure has rolled back
		return err
	}
	return errors.Join(err, s.conn.Exec("ROLLBACK"))
}
