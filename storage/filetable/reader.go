package filetable

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// reader reads along a declared path.
//
// To go on after (a, b) it asks for a = ? AND b > ?, and then for a > ?. Each of these is one seek,
// whatever the directions and the NULLs, which is not so for one condition that covers both.
type reader struct {
	file
	path *table.Path
	key  expr.Keyer

	where      []string  // what every statement asks
	constants  value.Row // for the first parameters of where
	statements map[step]string
	args       value.Row
	buf        []byte
}

// step is a statement that fixes some terms of the order, and compares the next one.
type step struct {
	fixed   int
	compare string // "" for no comparison
}

// Close implements table.ReadCloser. The statements belong to the connection.
func (r *reader) Close() {}

// Read implements table.Reader.
func (r *reader) Read(span table.Range, to table.Visitor) error {
	bucket, _ := key.Values(span.Bucket, len(r.path.Equal))
	from, rest := key.Values(span.From, r.path.Sought)
	more := true
	visit := func(stmt *sqlite.Stmt) bool {
		row := r.decode(stmt)
		r.buf = r.key.Append(r.buf[:0], row, nil)
		if k := string(r.buf); k > span.From || k == span.From && !span.After {
			more = to.Visit(k, row)
		}
		return more
	}
	for _, s := range r.steps(from, rest != key.End && (rest != "" || !span.After)) {
		bound := s.fixed + strings.Count(s.compare, "?")
		r.args = append(append(append(r.args[:0], r.constants...), bucket...), from[:bound]...)
		if err := r.session.Conn.Each(r.sql(s), r.args, visit); err != nil {
			return fmt.Errorf("reading %s: %w", r.schema.Name, err)
		}
		if !more {
			break
		}
	}
	return nil
}

func (r *reader) decode(stmt *sqlite.Stmt) value.Row {
	if r.path.Wide {
		row := make(value.Row, len(r.schema.Columns))
		for i, at := range r.path.Columns {
			row[at] = stmt.Column(i)
		}
		return row
	}
	row := make(value.Row, len(r.path.Columns))
	for i := range row {
		row[i] = stmt.Column(i)
	}
	return row
}

// steps lists the statements that give the rows after a position, or at it too. NULL is the least value.
func (r *reader) steps(from value.Row, inclusive bool) []step {
	steps := make([]step, 0, 2*len(from)+1)
	if inclusive {
		steps = append(steps, step{fixed: len(from)})
	}
	for i, v := range slices.Backward(from) {
		switch term := r.path.Order[i]; {
		case v.IsNull() && !term.Desc:
			steps = append(steps, step{i, "IS NOT NULL"})
		case v.IsNull():
		case !term.Desc:
			steps = append(steps, step{i, "> ?"})
		case r.notNull(term):
			steps = append(steps, step{i, "< ?"})
		default:
			steps = append(steps, step{i, "< ?"}, step{i, "IS NULL"})
		}
	}
	return steps
}

func (r *reader) notNull(t expr.Term) bool {
	at := r.path.Position(r.schema, t.Expr)
	return at >= 0 && r.schema.Columns[at].NotNull
}

func (r *reader) sql(s step) string {
	if sql, ok := r.statements[s]; ok {
		return sql
	}
	sql := selectFrom(r.schema, r.path.Columns)
	where, order := slices.Clone(r.where), []string{}
	if r.path.Index == nil {
		sql += " NOT INDEXED"
	} else {
		sql += " INDEXED BY " + sqlite.Quote(r.path.Index.Name)
	}
	for _, term := range slices.Concat(r.path.Equal, r.path.Order[:s.fixed]) {
		where = append(where, r.term(term)+" IS ?")
	}
	for _, term := range r.path.Order[s.fixed:r.path.Sought] {
		if term.Desc {
			order = append(order, r.term(term)+" DESC")
		} else {
			order = append(order, r.term(term))
		}
	}
	if s.compare != "" {
		where = append(where, r.term(r.path.Order[s.fixed])+" "+s.compare)
	}
	if len(where) > 0 {
		sql += " WHERE " + strings.Join(where, " AND ")
	}
	if len(order) > 0 {
		sql += " ORDER BY " + strings.Join(order, ", ")
	}
	r.statements[s] = sql
	return sql
}

// term returns the SQL of a column, or of one of the index's expressions.
func (r *reader) term(t expr.Term) string {
	at := r.path.Position(r.schema, t.Expr)
	if at < 0 {
		at = slices.IndexFunc(r.path.Keys, func(k expr.Term) bool { return k.Collation == t.Collation && expr.Equal(k.Expr, t.Expr) })
		return collated(r.path.Index.Terms[at].SQL, t.Collation.String())
	}
	name := sqlite.Quote(r.schema.Columns[at].Name)
	if at == r.schema.Rowid {
		return name
	}
	return collated(name, t.Collation.String())
}

// pushDown has SQLite test a condition if it is simple, so that the rows that fail it are never decoded.
func (r *reader) pushDown(condition *expr.Expr) {
	const mostTerms = 64
	before := len(r.constants)
	if before+condition.Size() > mostTerms {
		return
	}
	if sql := r.condition(condition); sql != "" {
		r.where = append(r.where, sql)
	} else {
		r.constants = r.constants[:before]
	}
}

// condition returns the SQL of comparisons of columns with constants, or "" for anything else.
func (r *reader) condition(e *expr.Expr) string {
	switch {
	case e.Op == expr.And || e.Op == expr.Or:
		a := r.condition(e.Args[0])
		b := r.condition(e.Args[1])
		if a != "" && b != "" {
			return "(" + a + " " + e.Op.Symbol() + " " + b + ")"
		}
	case e.Op.IsComparison() && e.Args[1].Op == expr.Const:
		if at := r.path.Position(r.schema, e.Args[0]); at >= 0 {
			r.constants = append(r.constants, e.Args[1].Value)
			// The plus keeps SQLite from converting the constant again, and from changing its way.
			column := "+" + sqlite.Quote(r.schema.Columns[at].Name)
			return collated(column, e.By.String()) + " " + e.Op.Symbol() + " ?"
		}
	}
	return ""
}

func selectFrom(t *schema.Table, columns []int) string {
	names := make([]string, len(columns))
	for i, at := range columns {
		names[i] = sqlite.Quote(t.Columns[at].Name)
	}
	return "SELECT " + strings.Join(names, ", ") + " FROM main." + sqlite.Quote(t.Name)
}
