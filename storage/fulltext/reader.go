package fulltext

import (
	"fmt"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
	sqlite3 "modernc.org/sqlite/lib"
)

// Reader runs one search, for any arguments, and follows its table.
type Reader struct {
	Changes
	session       *table.Session
	query         Query
	sql, rowidSQL string     // the second gives only rowids
	bound         expr.Evals // the matches' queries, and then the columns' arguments
	scratch       *scratch   // nil until it is needed
}

// Query is a search. Its expressions read only the arguments.
type Query struct {
	Table   *schema.Table
	Matches []Match
	Columns []Column
	Desc    bool
}

// Match is a full-text query of a column, or of the table's own hidden one.
type Match struct {
	Column string
	Query  *expr.Expr
}

// Column is one of the table's, or a call of a function such as snippet on the table and Args.
type Column struct {
	Name string
	Call bool
	Args []*expr.Expr
}

// NewReader returns a reader that compiles the query's expressions with c.
func NewReader(session *table.Session, q Query, c expr.Compiler) *Reader {
	var w expr.SQLWriter
	name, columns := sqlite.Quote(q.Table.Name), "rowid"
	rest := " FROM main." + name + " WHERE "
	for _, m := range q.Matches {
		rest += sqlite.Quote(m.Column) + " MATCH " + w.Bind(m.Query) + " AND "
	}
	for _, column := range q.Columns {
		columns += ", " + sqlite.Quote(column.Name)
		if column.Call {
			columns += "(" + name
			for _, arg := range column.Args {
				columns += ", " + w.Bind(arg)
			}
			columns += ")"
		}
	}
	rest += fmt.Sprintf("rowid BETWEEN ?%d AND ?%d ORDER BY rowid", len(w.Bound)+1, len(w.Bound)+2)
	if q.Desc {
		rest += " DESC"
	}
	return &Reader{
		Changes: Changes{Table: q.Table.Text, newest: All.Last}, session: session, query: q,
		sql: "SELECT " + columns + rest, rowidSQL: "SELECT rowid" + rest, bound: c.Evals(w.Bound),
	}
}

// Read visits the matches within a span, each with its rowid first, until visit returns false.
func (r *Reader) Read(args value.Row, within Span, visit func(value.Row) bool) error {
	if r.structure == nil {
		if err := r.readStructure(); err != nil {
			return err
		}
	}
	return r.run(r.session.Conn, r.sql, args, within, visit)
}

func (r *Reader) run(conn *sqlite.Conn, sql string, args value.Row, within Span, visit func(value.Row) bool) error {
	bound := append(r.bound.Of(nil, args), value.Int(within.First), value.Int(within.Last))
	return conn.Each(sql, bound, func(s *sqlite.Stmt) bool { return visit(s.Row()) })
}

// readStructure gives changes a state to be compared with.
func (r *Reader) readStructure() error {
	record, err := r.session.Conn.Value("SELECT block FROM main."+sqlite.Quote(r.Table.Index)+" WHERE id = ?", value.Int(structureID))
	r.structure, r.newest = structureOf(record.Text()), All.Last
	if rowids := r.rowids(); !rowids.Empty() {
		r.newest = rowids.Last
	}
	return err
}

// Test is Read for documents that Changed has just returned.
func (r *Reader) Test(args value.Row, within Span, visit func(value.Row) bool) (err error) {
	if r.appended == "" || within.First <= r.appendedAfter {
		return r.Read(args, within, visit)
	}
	if r.scratch == nil {
		r.scratch, err = openScratch(r.query.Table)
	}
	if err == nil {
		err = r.scratch.load(r.Table, r.appended)
	}
	if err == nil && len(r.query.Columns) == 0 {
		return r.run(r.scratch.conn, r.rowidSQL, args, within, visit)
	}
	matches := false
	if err == nil {
		err = r.run(r.scratch.conn, r.rowidSQL, args, within, func(value.Row) bool {
			matches = true
			return false
		})
	}
	if err != nil || !matches {
		return err
	}
	return r.Read(args, within, visit)
}

// Close frees the reader.
func (r *Reader) Close() {
	if r.scratch != nil {
		_ = r.scratch.conn.Close() // it holds no data
	}
}

// Estimate returns about how many documents match, and how many there are. After an error it goes by what it has found.
func (r *Reader) Estimate(args value.Row) (matches, documents float64) {
	const most = 256
	var last int64
	_ = r.run(r.session.Conn, r.rowidSQL, args, All, func(row value.Row) bool {
		matches, last = matches+1, row[0].Int()
		return matches < most
	})
	rowids := r.rowids()
	if rowids.Empty() {
		return matches, matches
	}
	documents = float64(rowids.Last) - float64(rowids.First) + 1
	if matches == most {
		matches *= documents / max(float64(last)-float64(rowids.First)+1, most)
	}
	return matches, documents
}

// rowids returns the first and the last that a document has, if they can be told.
func (r *Reader) rowids() Span {
	if r.Table.Sizes == "" {
		return None
	}
	from := " FROM main." + sqlite.Quote(r.Table.Sizes)
	rows, err := r.session.Conn.Rows("SELECT (SELECT min(id)" + from + "), (SELECT max(id)" + from + ")")
	if err != nil {
		return None
	}
	return Span{rows[0][0].Int(), rows[0][1].Int()}
}

// InData reports whether an error of Read lies in the search or in the table, as bad syntax or missing content does.
func InData(err error) bool {
	code := sqlite.Code(err) & 0xff
	return code == sqlite3.SQLITE_ERROR || code == sqlite3.SQLITE_CORRUPT
}
