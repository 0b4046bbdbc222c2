package filetable

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// summarizer lets SQLite choose its own index. It asks for a GROUP BY if that is no dearer than finding the rows,
// and as long as sums are of integers: SQLite rounds the others. Otherwise it asks for the bare rows, in no order.
type summarizer struct {
	*reader
	summary        *table.Summary
	groups, single *query // nil if it is of no use
	planned        bool
}

// query is a statement whose first columns are the table's.
type query struct {
	sql    string
	places []int // of those in a row
	bound  expr.Evals
	seeks  map[int]value.Affinity // the parameters to which SQLite applies an affinity, which must not change them
}

// Summarizer implements table.Delegate.
func (r *reader) Summarizer(summary *table.Summary) table.Summarizer {
	s := &summarizer{reader: r, summary: summary}
	s.single = s.newQuery(slices.Concat(summary.Shared, summary.Added), false)
	if s.groupsInSQL() {
		s.groups = s.newQuery(summary.Shared, true)
	}
	return s
}

func (s *summarizer) groupsInSQL() bool {
	own := sqlWriter(s.schema, s.path).Own
	isReal := func(e *expr.Expr) bool { return e.Affinity == value.RealAffinity || e.Value.Kind() == value.KindReal }
	for _, t := range s.summary.Totals {
		if t.Of != nil && (!t.Of.InSQL(own) || t.Sums && t.Of.Any(isReal)) ||
			slices.ContainsFunc(t.Filter, func(e *expr.Expr) bool { return !e.InSQL(own) }) {
			return false
		}
	}
	return !slices.ContainsFunc(s.summary.Keys, func(t expr.Term) bool { return !t.InSQL(own) })
}

func (s *summarizer) newQuery(columns []int, grouped bool) *query {
	q, w := &query{seeks: map[int]value.Affinity{}}, sqlWriter(s.schema, s.path)
	var list, keys []string
	for _, at := range columns {
		list, q.places = append(list, sqlite.Quote(s.schema.Columns[at].Name)), append(q.places, s.place(at))
	}
	if grouped {
		list = append(list, "count(*)")
		for _, t := range s.summary.Totals {
			list = append(list, s.total(w, t))
		}
		for _, t := range s.summary.Keys {
			if t.Expr.Reads(w.Own) {
				keys = append(keys, collated(w.Value(t.Expr), t.Collation.String()))
			}
		}
	}
	where := s.indexCondition()
	for _, e := range s.summary.Filter {
		if !e.CanFail() {
			where = append(where, s.seekable(q, w, e))
		}
	}
	// SQLite may reorder terms, so what can fail is one term with all that may guard it.
	for i, e := range slices.Backward(s.summary.Filter) {
		if e.CanFail() {
			where = append(where, expr.Opaque(w.All(s.summary.Filter[:i+1])))
			break
		}
	}
	q.sql = "SELECT " + cmp.Or(strings.Join(list, ", "), "NULL") + " FROM " + s.name() + whereAll(where)
	if keys != nil {
		q.sql += " GROUP BY " + strings.Join(keys, ", ")
	}
	q.bound = s.binder.Evals(w.Bound)
	return q
}

// total writes a count and a sum.
func (s *summarizer) total(w *expr.SQLWriter, t table.Total) string {
	filter, counted, sum := "", "*", "NULL"
	if len(t.Filter) > 0 {
		filter = " FILTER (WHERE " + w.All(t.Filter) + ")"
	}
	if t.Of != nil {
		counted = w.Value(t.Of)
		if t.Sums {
			sum = "sum(" + counted + ")" + filter
		}
		if at := s.path.Position(s.schema, t.Of); at >= 0 && s.schema.Columns[at].NotNull {
			counted = "*"
		}
	}
	return "count(" + counted + ")" + filter + ", " + sum
}

// seekable writes a condition such that SQLite may use an index for it, if it compares a column with a value.
func (s *summarizer) seekable(q *query, w *expr.SQLWriter, e *expr.Expr) string {
	if e.Op.IsComparison() {
		for side, x := range e.Args {
			at, other := s.path.Position(s.schema, x), e.Args[1-side]
			if at < 0 || other.Reads(w.Own) {
				continue
			}
			if e.Op == expr.IsNot && other.Op == expr.Const && other.Value.IsNull() {
				return w.Value(x) + " IS NOT NULL"
			}
			q.seeks[len(w.Bound)] = s.schema.Columns[at].Affinity
			var operands [2]string
			operands[side], operands[1-side] = collated(w.Value(x), e.By.String()), w.Bind(other)
			return operands[0] + " " + e.Op.Symbol() + " " + operands[1]
		}
	}
	return expr.Opaque(w.Value(e))
}

// explain returns SQLite's plan for a query, or "" if there is none.
func (s *summarizer) explain(q *query) (plan string) {
	if q == nil {
		return ""
	}
	steps, _ := s.session.Conn.Rows("EXPLAIN QUERY PLAN " + q.sql) // a read will meet the error too
	for _, step := range steps {
		plan += step[3].Text() + "\n"
	}
	return plan
}

// plan drops the queries that would be slower than the alternative.
func (s *summarizer) plan() {
	single, groups := s.explain(s.single), s.explain(s.groups)
	losesPath := func(plan string) bool { return plan == "" || s.summary.Seeks && strings.HasPrefix(plan, "SCAN") }
	if losesPath(single) {
		s.single = nil
	}
	// To spare a sort, SQLite takes an index that has it look each row up, which is dearer than grouping in Go.
	detour := groups != single && strings.Contains(groups, " USING INDEX ")
	if losesPath(groups) || detour || strings.Contains(groups, "USE TEMP B-TREE") {
		s.groups = nil
	}
	s.planned = true
}

// Summarize implements table.Summarizer.
func (s *summarizer) Summarize(args value.Row, visit func(value.Row, bool) bool) (done bool, err error) {
	if !s.planned {
		s.plan()
	}
	if s.prepare(s.groups, args) {
		groups, err := s.readGroups()
		switch {
		case err == nil:
			for i := 0; i < len(groups) && visit(groups[i], true); i++ {
			}
			return true, nil
		case sqlite.Code(err) == sqlite3.SQLITE_INTERRUPT:
			return true, err
		}
		s.groups = nil // other partitions are likely to be alike
	}
	if !s.prepare(s.single, args) {
		return false, nil
	}
	row := make(value.Row, s.width)
	err = s.each(s.single.sql, s.params, true, func(stmt *sqlite.Stmt) bool {
		decode(stmt, row, s.single.places)
		return visit(row, false)
	})
	if err != nil {
		err = s.reject(err, slices.ContainsFunc(s.summary.Filter, (*expr.Expr).CanFail))
	}
	return true, err
}

// prepare evaluates the parameters of a query, and reports whether it can be run with them.
func (s *summarizer) prepare(q *query, args value.Row) bool {
	if q == nil || !s.evaluate(q.bound, args) {
		return false
	}
	for at, affinity := range q.seeks {
		if v := s.params[at]; value.Compare(min(affinity, value.NumericAffinity).Apply(v), v, nil) != 0 {
			return false
		}
	}
	return true
}

// mostGroups bounds the memory of groups, which are kept until all have turned out exact.
const mostGroups = 1 << 14

var errUngrouped = errors.New("the groups are inexact, or too many")

func (s *summarizer) readGroups() (groups []value.Row, err error) {
	first, exact := len(s.groups.places), true
	err = s.each(s.groups.sql, s.params, true, func(stmt *sqlite.Stmt) bool {
		row := make(value.Row, s.width+1+2*len(s.summary.Totals))
		decode(stmt, row, s.groups.places)
		for i := range row[s.width:] {
			row[s.width+i] = stmt.Column(first + i)
			exact = exact && row[s.width+i].Kind() != value.KindReal
		}
		if row[s.width].Int() > 0 {
			groups = append(groups, row)
		}
		return exact && len(groups) <= mostGroups
	})
	if err == nil && (!exact || len(groups) > mostGroups) {
		err = errUngrouped
	}
	return groups, err
}
