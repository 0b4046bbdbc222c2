// Package rows turns pgoutput's changes into whole rows of the copies. Postgres leaves out a large value that
// an update has not changed, and generated columns, and it does not say which of several equal rows it means.
package rows

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
	"github.com/freshet-db/freshet/storage/mirror"
)

// Writer writes the changes of one stream. An error that wraps catalog.ErrChanged means that they do not fit the copies.
type Writer struct {
	conn    *pgx.Conn // computes generated columns
	members map[uint32][]member
	layouts map[uint32][]*layout // of the members that the stream has described
	queue   []queued             // behind a row whose generated columns are missing
	parent  *catalog.Table       // partitioned, and described by the last message
}

// member is a relation as a part of a table. It may be that of several, if they have one table's two names.
type member struct {
	table    *catalog.Table
	relation *catalog.Relation
}

// layout is how the stream sends a member's rows.
type layout struct {
	member
	places    []int // in the table, of each column that is sent
	generator *generator
}

// NewWriter returns a writer to the copies of a catalog's tables.
func NewWriter(conn *pgx.Conn, c *catalog.Catalog) *Writer {
	w := &Writer{conn: conn, members: map[uint32][]member{}, layouts: map[uint32][]*layout{}}
	for _, t := range c.Tables {
		for _, r := range t.Relations {
			w.members[r.OID] = append(w.members[r.OID], member{t, r})
		}
	}
	return w
}

func misfit(t *catalog.Table, format string, args ...any) error {
	return fmt.Errorf("%w: table %s: %s", catalog.ErrChanged, t.Name, fmt.Sprintf(format, args...))
}

// Describe takes note of how a relation's rows will be sent.
func (w *Writer) Describe(m *pglogrepl.RelationMessage) error {
	if err := w.checkPartition(m); err != nil {
		return err
	}
	var layouts []*layout
	for _, member := range w.members[m.RelationID] {
		l, t := &layout{member: member}, member.table
		previous := 0
		for _, column := range m.Columns {
			at := t.Column(column.Name)
			if at < 0 || t.Columns[at].Type != column.DataType {
				return misfit(t, "column %q is new, or has a new type", column.Name)
			}
			number := member.relation.Attribute(column.Name).Number
			if number < previous {
				return misfit(t, "column %q had another's name", column.Name)
			}
			previous = number
			l.places = append(l.places, at)
			identifies := slices.Contains(t.Key, at) || len(t.Key) == 0
			if identifies && column.Flags&1 == 0 && member.relation.Leaf() {
				return misfit(t, "it has another replica identity")
			}
		}
		if err := l.planGenerated(); err != nil {
			return err
		}
		layouts = append(layouts, l)
	}
	w.layouts[m.RelationID] = layouts
	return nil
}

// checkPartition finds a partition that has come and gone unseen, whose rows would stay in the copy. Where a
// partition's changes are sent as its parent's, Postgres describes the parent and then the partition.
func (w *Writer) checkPartition(m *pglogrepl.RelationMessage) error {
	parent, members := w.parent, w.members[m.RelationID]
	w.parent = nil
	switch {
	case len(members) > 0 && !members[0].relation.Leaf():
		w.parent = members[0].table
	case parent != nil && !slices.ContainsFunc(members, func(m member) bool { return m.table == parent }):
		return misfit(parent, "it has had a partition %s", m.RelationName)
	}
	return nil
}

// rowChange is an insert, an update or a delete. An update has no old row if its replica identity is unchanged.
type rowChange struct {
	relation      uint32
	before, after *pglogrepl.TupleData
}

func rowChangeOf(m pglogrepl.Message) rowChange {
	switch m := m.(type) {
	case *pglogrepl.InsertMessage:
		return rowChange{m.RelationID, nil, m.Tuple}
	case *pglogrepl.UpdateMessage:
		return rowChange{m.RelationID, m.OldTuple, m.NewTuple}
	case *pglogrepl.DeleteMessage:
		return rowChange{m.RelationID, m.OldTuple, nil}
	}
	return rowChange{}
}

// Changes reports whether a message changes a copy.
func (w *Writer) Changes(m pglogrepl.Message) bool {
	if m, ok := m.(*pglogrepl.TruncateMessage); ok {
		return slices.ContainsFunc(m.RelationIDs, func(oid uint32) bool { return w.members[oid] != nil })
	}
	return w.members[rowChangeOf(m).relation] != nil
}

// Write makes a message's change. Call Flush after the last.
func (w *Writer) Write(ctx context.Context, tx mirror.Tx, m pglogrepl.Message) error {
	w.parent = nil
	if m, ok := m.(*pglogrepl.TruncateMessage); ok {
		return w.truncate(ctx, tx, m.RelationIDs)
	}
	c := rowChangeOf(m)
	for _, l := range w.layouts[c.relation] {
		write := w.writeKeyed
		if len(l.table.Key) == 0 {
			write = w.writeKeyless
		}
		if err := write(ctx, tx, l, c); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) truncate(ctx context.Context, tx mirror.Tx, relations []uint32) error {
	emptied := map[*catalog.Table]bool{}
	for _, oid := range relations {
		for _, m := range w.members[oid] {
			if emptied[m.table] {
				continue
			}
			if !m.table.EmptiedBy(relations) {
				return misfit(m.table, "its partition %s was truncated", m.relation.SQL) // a copy does not know whose its rows are
			}
			emptied[m.table] = true
			if err := w.enqueue(ctx, tx, queued{Change: mirror.Change{Op: mirror.Clear, Table: m.table.Name}}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Writer) writeKeyed(ctx context.Context, tx mirror.Tx, l *layout, c rowChange) error {
	c.borrowFromBefore()
	var oldKey, row, stored value.Row
	var err error
	if c.before != nil {
		oldKey, err = l.key(c.before)
	}
	if err == nil && c.after != nil {
		row, err = l.row(c.after)
	}
	if err != nil {
		return err
	}
	if c.after != nil && slices.ContainsFunc(c.after.Columns, unchanged) {
		stored, err = w.stored(ctx, tx, l, c)
		if err != nil {
			return err
		}
		for i, column := range c.after.Columns {
			if unchanged(column) {
				row[l.places[i]] = stored[l.places[i]]
			}
		}
	}
	if oldKey != nil && (row == nil || !slices.EqualFunc(oldKey, l.table.Key, func(v value.Value, at int) bool { return value.Same(v, row[at]) })) {
		err = w.enqueue(ctx, tx, queued{Change: mirror.Change{Op: mirror.Delete, Table: l.table.Name, Values: oldKey}})
	}
	if err != nil || row == nil {
		return err
	}
	return w.put(ctx, tx, l, c.after, row, stored)
}

func (w *Writer) writeKeyless(ctx context.Context, tx mirror.Tx, l *layout, c rowChange) error {
	c.borrowFromBefore()
	for _, tuple := range []*pglogrepl.TupleData{c.before, c.after} {
		if tuple == nil {
			continue
		}
		if slices.ContainsFunc(tuple.Columns, unchanged) {
			return misfit(l.table, "a row has come in part")
		}
		row, err := l.row(tuple)
		if err != nil {
			return err
		}
		if err := w.Flush(ctx, tx); err != nil {
			return err
		}
		if tuple == c.before {
			err = removeEqual(tx, l.table, row)
		} else {
			err = w.addEqual(ctx, tx, l, tuple, row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func unchanged(column *pglogrepl.TupleDataColumn) bool {
	return column.DataType == pglogrepl.TupleDataTypeToast
}

// borrowFromBefore fills in the unchanged values that the old row has. Those include any of the key's.
func (c rowChange) borrowFromBefore() {
	if c.before == nil || c.after == nil {
		return
	}
	for i, column := range c.after.Columns {
		if unchanged(column) && c.before.Columns[i].DataType == pglogrepl.TupleDataTypeText {
			c.after.Columns[i] = c.before.Columns[i]
		}
	}
}

// stored returns the row that an update changes.
func (w *Writer) stored(ctx context.Context, tx mirror.Tx, l *layout, c rowChange) (value.Row, error) {
	key, err := l.key(cmp.Or(c.before, c.after))
	if err != nil {
		return nil, err
	}
	if err := w.Flush(ctx, tx); err != nil {
		return nil, err
	}
	row, err := tx.Row(l.table.Name, key)
	if row == nil && err == nil { // as when an update brings a row into a publication's filter
		err = misfit(l.table, "a row that the copy lacks has come in part")
	}
	return row, err
}

// row leaves NULL in the columns that have not been sent.
func (l *layout) row(tuple *pglogrepl.TupleData) (row value.Row, err error) {
	row = make(value.Row, len(l.table.Columns))
	for i, column := range tuple.Columns {
		if unchanged(column) {
			continue
		}
		row[l.places[i]], err = l.table.Value(l.places[i], column.Data)
		if err != nil {
			return nil, err
		}
	}
	return row, nil
}

func (l *layout) key(tuple *pglogrepl.TupleData) (key value.Row, err error) {
	key = make(value.Row, len(l.table.Key))
	for i, at := range l.table.Key {
		key[i], err = l.table.Value(at, tuple.Columns[slices.Index(l.places, at)].Data)
		if err != nil {
			return nil, err
		}
	}
	return key, nil
}
