package rows

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
	"github.com/freshet-db/freshet/storage/mirror"
)

// generator has Postgres compute the generated columns that it does not send. Their expressions are in its
// dialect, and immutable, so they give now what they gave then.
type generator struct {
	sql     string
	inputs  []int // the columns of a tuple that are its parameters
	outputs []int // the places of its results in the table
}

func (l *layout) planGenerated() error {
	var (
		g               generator
		results, inputs []string
	)
	for at, column := range l.table.Columns {
		if slices.Contains(l.places, at) {
			continue
		}
		own := l.relation.Attribute(column.Name) // a partition may have its own expression
		if own.Generated == "" || slices.Contains(l.table.Key, at) {
			return misfit(l.table, "column %q is not sent", column.Name)
		}
		g.outputs, results = append(g.outputs, at), append(results, own.Expression)
		for _, name := range own.Inputs {
			if i := slices.Index(l.places, l.table.Column(name)); i >= 0 && !slices.Contains(g.inputs, i) {
				a := l.relation.Attribute(name)
				g.inputs = append(g.inputs, i)
				inputs = append(inputs, fmt.Sprintf("$%d%s%s AS %s", len(g.inputs), a.Cast, a.Collate, catalog.Quote(name)))
			}
		}
	}
	if len(results) > 0 {
		inputs = append(inputs, fmt.Sprintf("%d::oid AS tableoid", l.relation.OID))
		g.sql = fmt.Sprintf("SELECT %s FROM (SELECT %s) t", strings.Join(results, ", "), strings.Join(inputs, ", "))
		l.generator = &g
	}
	return nil
}

// queued is a change that waits its turn. If it has a layout, its generated columns are yet to be computed.
type queued struct {
	mirror.Change
	layout *layout
	params [][]byte
}

// queueLength is how many changes share one round trip.
const queueLength = 256

// put writes a row. Stored is the row that it replaces, if the tuple has unchanged values.
func (w *Writer) put(ctx context.Context, tx mirror.Tx, l *layout, tuple *pglogrepl.TupleData, row, stored value.Row) error {
	q := queued{Change: mirror.Change{Op: mirror.Put, Table: l.table.Name, Values: row}}
	g := l.generator
	switch {
	case g == nil:
	case stored != nil && !slices.ContainsFunc(g.inputs, func(i int) bool { return !unchanged(tuple.Columns[i]) }):
		for _, at := range g.outputs {
			row[at] = stored[at]
		}
	default:
		q.layout = l
		for _, i := range g.inputs {
			text, err := l.text(tuple, i, row)
			if err != nil {
				return misfit(l.table, "%v", err)
			}
			q.params = append(q.params, text)
		}
	}
	return w.enqueue(ctx, tx, q)
}

// text returns Postgres's text of a tuple's column.
func (l *layout) text(tuple *pglogrepl.TupleData, i int, row value.Row) ([]byte, error) {
	if at := l.places[i]; unchanged(tuple.Columns[i]) {
		return l.table.Columns[at].Encode(row[at])
	}
	return tuple.Columns[i].Data, nil
}

func (w *Writer) enqueue(ctx context.Context, tx mirror.Tx, q queued) error {
	if len(w.queue) == 0 && q.layout == nil {
		return tx.Write(q.Change)
	}
	w.queue = append(w.queue, q)
	if len(w.queue) < queueLength {
		return nil
	}
	return w.Flush(ctx, tx)
}

// Flush writes the changes that have been waiting for generated columns.
func (w *Writer) Flush(ctx context.Context, tx mirror.Tx) error {
	if len(w.queue) == 0 {
		return nil
	}
	queue := w.queue
	w.queue = nil
	err := w.compute(ctx, queue)
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.SeverityUnlocalized == "ERROR" {
		return fmt.Errorf("%w: computing a generated column: %w", catalog.ErrChanged, err)
	}
	for i := 0; i < len(queue) && err == nil; i++ {
		err = tx.Write(queue[i].Change)
	}
	return err
}

func (w *Writer) compute(ctx context.Context, queue []queued) error {
	queue = slices.DeleteFunc(slices.Clone(queue), func(q queued) bool { return q.layout == nil })
	var batch pgconn.Batch
	for _, q := range queue {
		statement, err := w.conn.Prepare(ctx, q.layout.generator.sql, q.layout.generator.sql) // once for each text
		if err != nil {
			return err
		}
		batch.ExecPrepared(statement.Name, q.params, nil, nil)
	}
	results, err := w.conn.PgConn().ExecBatch(ctx, &batch).ReadAll()
	if err != nil {
		return err
	}
	for i, q := range queue {
		for j, at := range q.layout.generator.outputs {
			q.Values[at], err = q.layout.table.Value(at, results[i].Rows[0][j])
			if err != nil {
				return err
			}
		}
	}
	return nil
}
