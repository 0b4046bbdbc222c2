package filetable

import (
	"cmp"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// pushdown is one way to share a path's filter between SQLite and Go.
type pushdown struct {
	where  []string   // what SQLite tests
	sorted []string   // the terms that it sorts by
	bound  expr.Evals // the first parameters of each statement
	rest   expr.Test  // what Go tests
	// fallible is set if SQLite may meet an error in the data, or read the clock.
	fallible bool

	columns    []int // the table's that are selected
	places     []int // of each of those in a row
	statements map[step]string
	last       step // with lastSQL, spares most reads the map
	lastSQL    string
}

// newPushdown gives SQLite the conditions that it can evaluate and that are wanted there. It stops at one that
// stays in Go and can fail, whose errors a later one would hide.
func (r *reader) newPushdown(wanted func(*expr.Expr) bool) *pushdown {
	p, w := &pushdown{statements: map[step]string{}}, sqlWriter(r.schema, r.path)
	for _, t := range r.path.Order[r.served:r.path.Sought] {
		p.sorted = append(p.sorted, w.Term(t))
		p.fallible = p.fallible || t.Expr.CanFail()
	}
	var rest []*expr.Expr
	var ordered []string // from the first that can fail, they are one term, which SQLite cannot rearrange
	stopped := false
	for _, e := range r.path.Filter {
		switch {
		case stopped || !wanted(e) || !w.Accepts(e):
			rest = append(rest, e)
			stopped = stopped || e.CanFail()
		case ordered != nil || e.CanFail():
			ordered = append(ordered, w.Value(e))
		default:
			p.where = append(p.where, expr.Opaque(w.Value(e)))
		}
	}
	if ordered != nil {
		p.where = append(p.where, expr.Opaque(expr.Balanced(ordered, "AND")))
		p.fallible = true
	}
	p.bound, p.rest = r.binder.Evals(w.Bound), r.compiler.Test(rest)
	for _, at := range r.path.Columns {
		p.fallible = p.fallible || r.schema.Columns[at].Virtual
		column := expr.Set{w.Own[at]}
		if !slices.Contains(r.path.Tested, at) || slices.ContainsFunc(rest, func(e *expr.Expr) bool { return e.Reads(column) }) {
			p.columns, p.places = append(p.columns, at), append(p.places, r.place(at))
		}
	}
	return p
}

// place returns the position of one of the table's columns in a row.
func (r *reader) place(column int) int {
	if r.path.Wide {
		return column
	}
	return slices.Index(r.path.Columns, column)
}

// setupRows is about how many rows Go could test while SQLite gets ready for a condition, which it does at
// each run of a statement: it binds the parameters, and makes an index of each list.
func setupRows(e *expr.Expr) int {
	const small, perList = 32, 8
	if e.Size() <= small && !e.Any(func(e *expr.Expr) bool { return e.Op == expr.In && len(e.Args) > 3 }) {
		return 0
	}
	return perList + e.Size()/2
}

func (r *reader) selectFrom(columns []int) string {
	names := make([]string, len(columns))
	for i, at := range columns {
		names[i] = sqlite.Quote(r.schema.Columns[at].Name)
	}
	return "SELECT " + cmp.Or(strings.Join(names, ", "), "NULL") + r.from()
}

func (r *reader) from() string {
	from := " FROM " + r.name()
	switch {
	case r.served == 0 && len(r.path.Equal) == 0 && r.path.Sorted > 0: // any index that covers the columns will do
		return from
	case r.path.Index == nil:
		return from + " NOT INDEXED"
	}
	return from + " INDEXED BY " + sqlite.Quote(r.path.Index.Name)
}

// indexCondition returns that of a partial index, without which SQLite would not take it.
func (r *reader) indexCondition() []string {
	if r.path.Index == nil || r.path.Index.Where == "" {
		return nil
	}
	return []string{"(" + r.path.Index.Where + "\n)"} // it may end in a comment
}

// term returns the SQL of a column, or of one of the index's expressions, such that SQLite seeks by it.
func (r *reader) term(t expr.Term) string {
	at := r.path.Position(r.schema, t.Expr)
	if at < 0 {
		return collated(r.path.Index.Terms[r.keyOf(t)].SQL, t.Collation.String())
	}
	name := sqlite.Quote(r.schema.Columns[at].Name)
	if at == r.schema.Rowid {
		return name
	}
	return collated(name, t.Collation.String())
}

// keyOf returns which of the index's keys t is, or -1.
func (r *reader) keyOf(t expr.Term) int {
	return slices.IndexFunc(r.path.Keys, func(k expr.Term) bool { return k.Collation == t.Collation && expr.Equal(k.Expr, t.Expr) })
}

func decode(stmt *sqlite.Stmt, row value.Row, places []int) {
	for i, at := range places {
		row[at] = stmt.Column(i)
	}
}
