package physical

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// declaredSource reads through the best index of the schema. Where none serves the arguments, it indexes the table itself.
func (b *builder) declaredSource(scan *plan.Scan, req request, c conditions, order []expr.Term) stream {
	list := accesses(scan, c, order)
	a := best(list, req.lazy)
	// An index for the order alone may pass many rows for each that it keeps. One that leaves few is better.
	if narrow := best(list, false); len(a.seek) < len(narrow.seek) && b.isSelective(scan, c, narrow) {
		a = narrow
	}
	if req.lazy && !a.sorts && a.served > 0 && b.tiesAreFew(scan, c, a, order) {
		// The terms are the table's own, with the affinity that a seek applies, even if the order has +a.
		unserved := mapped(order[a.served:], func(t expr.Term) expr.Term {
			return expr.Term{Expr: scan.Columns[position(scan, t.Expr)], Term: t.Term}
		})
		a.rest = c.varying(slices.Concat(a.rest[:a.served], unserved, a.rest))
		a.sorts = true
	}
	ranged, hasRange := c.ranged()
	stopsEarly := req.lazy && a.sorts && (len(order) > 0 || !req.anyOrder) // then a range is not needed
	switch unsorted := req.lazy && !a.sorts; {
	case a.unique:
	case len(c.equal) > 0 && !a.seeksBy, !a.seeksBy && unsorted && c.bounds(order):
		b.advise(scan, c, order)
		return b.ownIndex(scan, req, c, a.rest)
	case !a.seeksBy && hasRange && !c.bounds(a.rest) && !stopsEarly:
		b.advise(scan, c, []expr.Term{ranged})
		return b.ownIndex(scan, req, c, a.rest)
	case unsorted:
		b.advise(scan, c, order)
	}

	// The bucket starts with what the index seeks. The source routes by the other equalities too.
	equal := slices.Clone(a.seek)
	for _, compared := range c.equal {
		if !slices.Contains(equal, compared) {
			equal = append(equal, compared)
		}
	}
	terms, sought := keyTerms(scan, c, a.rest)
	if a.unique {
		sought = 0
	}
	path := a.path(scan, b.used(scan, req, terms), terms)
	path.Sought = sought
	// What can fail is tested last, so that a row that no view has cannot raise an error. But it may
	// be what guards the bucket.
	guards := canFail(rowTerms(equal))
	fallible, constant := partition(c.constant, func(e *expr.Expr) bool { return e.CanFail() && !guards })
	c.constant = constant
	c.residual = asWritten(req.filter, c.residual, fallible)
	selection := c.selection(equal, terms[:sought])
	selection.Order = terms
	selection.Bounds = boundsOf(slices.Concat(constant, c.residual), terms[:sought], c.own)
	if selection.Bounds == nil { // with a filter, the reader would run on past the end of a range
		path.Filter = constant
	}
	source := &Source{Scan: scan, Path: path, Selection: selection, Filter: constant}
	return b.addSource(source, req, c, stream{lazy: len(req.args) > 0 || req.lazy && a.sorts, ordered: a.sorts, single: a.unique})
}

// advise notes the index that would serve the equalities and the order, if those are plain columns.
func (b *builder) advise(scan *plan.Scan, c conditions, order []expr.Term) {
	var names, columns []string
	for _, t := range slices.Concat(rowTerms(c.equal), rowTerms(c.fixed), order) {
		at := position(scan, t.Expr)
		if at < 0 || at == scan.Table.Rowid || t.NullsHigh && nullable(scan, t.Expr) || !t.Collation.BuiltIn() {
			break
		}
		column := scan.Table.Columns[at]
		sql := sqlite.Quote(column.Name)
		if t.Collation.String() != column.Collation {
			sql += " COLLATE " + t.Collation.String()
		}
		if t.Desc {
			sql += " DESC"
		}
		names = append(names, column.Name)
		columns = append(columns, sql)
	}
	advice := fmt.Sprintf("CREATE INDEX %s ON %s (%s)", sqlite.Quote(scan.Table.Name+"_"+strings.Join(names, "_")),
		sqlite.Quote(scan.Table.Name), strings.Join(columns, ", "))
	helps := len(columns) > len(c.equal)+len(c.fixed) || len(c.equal) > 0 && len(columns) > 0
	if helps && !slices.Contains(b.advice, advice) {
		b.advice = append(b.advice, advice)
	}
}
