package fulltext

import (
	"strings"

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
	session *table.Session
	sql     string
	bound   expr.Evals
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
	name, columns, where := sqlite.Quote(q.Table.Name), []string{"rowid"}, ""
	for _, column := range q.Columns {
		text := sqlite.Quote(column.Name)
		if column.Call {
			text += "(" + name
			for _, arg := range column.Args {
				text += ", " + w.Bind(arg)
			}
			text += ")"
		}
		columns = append(columns, text)
	}
	for _, m := range q.Matches {
		where += sqlite.Quote(m.Column) + " MATCH " + w.Bind(m.Query) + " AND "
	}
	sql := "SELECT " + strings.Join(columns, ", ") + " FROM main." + name + " WHERE " + where + "rowid BETWEEN ? AND ? ORDER BY rowid"
	if q.Desc {
		sql += " DESC"
	}
	return &Reader{Changes{Table: q.Table.Text}, session, sql, c.Evals(w.Bound)}
}

// Read visits the matches within a span, each with its rowid first, until visit returns false.
func (r *Reader) Read(args value.Row, within Span, visit func(value.Row) bool) error {
	bound := append(r.bound.Of(nil, args), value.Int(within.First), value.Int(within.Last))
	return r.session.Conn.Each(r.sql, bound, func(s *sqlite.Stmt) bool { return visit(s.Row()) })
}

// InData reports whether an error of Read lies in the search or in the table, as bad syntax or missing content does.
func InData(err error) bool {
	code := sqlite.Code(err) & 0xff
	return code == sqlite3.SQLITE_ERROR || code == sqlite3.SQLITE_CORRUPT
}
