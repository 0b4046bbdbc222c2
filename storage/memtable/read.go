package memtable

import (
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/storage/table"
)

// Table implements table.Tables.
func (s *Store) Table(_ *table.Session, t *schema.Table) table.Table { return s.Named(t.Name) }

// Abilities implements table.Table.
func (*Table) Abilities() table.Abilities { return table.Abilities{BuildsIndexes: true, OldRows: true} }

// Open implements table.Table.
func (t *Table) Open(path *table.Path, c expr.Compiler) table.ReadCloser {
	if path.Via == table.PrimaryKey {
		return t.ByKey()
	}
	c = expr.Compiler{Row: c.Row} // an index may outlive its first reader, so it reports to none
	if path.Via == table.Unordered {
		return t.Whole(c.Test(path.Filter), c.Keyer(path.Order))
	}
	return &indexReader{table: t, path: path, compiler: c}
}

// indexReader takes its index when it is first read, so that a source that no row reaches costs writes nothing.
type indexReader struct {
	table    *Table
	path     *table.Path
	compiler expr.Compiler
	index    *Index
}

func (r *indexReader) Read(span table.Range, to table.Visitor) error {
	if r.index == nil {
		r.index = r.table.Index(r.spec())
	}
	return r.index.Read(span, to)
}

func (r *indexReader) spec() IndexSpec {
	path, c := r.path, r.compiler
	f := expr.Fingerprint{Base: path.First}
	f.Exprs(path.Filter...)
	f.Terms(path.Equal)
	f.Terms(path.Order)
	spec := IndexSpec{Name: f.Sum(), Filter: c.Test(path.Filter), Bucket: c.Keyer(path.Equal), Order: c.Keyer(path.Order)}
	if path.Keep {
		spec.Declared = r.table.Schema.Name + "."
		if path.Index != nil {
			spec.Declared += path.Index.Name
		}
	}
	return spec
}

func (r *indexReader) Close() {
	if r.index != nil {
		r.index.Release()
		r.index = nil
	}
}

// ByKey returns a reader whose buckets are primary keys, each written as identity terms. A row's key is its bucket.
func (t *Table) ByKey() table.ReadCloser { return keyReader{t} }

type keyReader struct{ *Table }

func (keyReader) Close() {}

func (r keyReader) Read(span table.Range, to table.Visitor) error {
	var (
		at int32
		ok bool
	)
	if r.byRowid == nil {
		at, ok = r.slotOf(span.Bucket)
	} else if rowid, isInt := key.Int(span.Bucket); isInt {
		at, ok = r.byRowid.get(rowid)
	}
	if ok && !span.After {
		to.Visit(span.Bucket, r.row(at))
	}
	return nil
}

// Whole returns a reader of all rows that pass a filter, in no order. It suits a partition that is
// read once to its end, and costs writes nothing, as an index would.
func (t *Table) Whole(filter expr.Test, order expr.Keyer) table.ReadCloser {
	return wholeReader{t, filter, order}
}

type wholeReader struct {
	*Table
	filter expr.Test
	order  expr.Keyer
}

func (wholeReader) Close() {}

func (r wholeReader) Read(_ table.Range, to table.Visitor) error {
	var buf []byte
	for _, row := range r.rows {
		if !r.filter.Passes(row, nil) {
			continue
		}
		buf = r.order.Append(buf[:0], row, nil)
		if !to.Visit(string(buf), row) {
			break
		}
	}
	return nil
}
