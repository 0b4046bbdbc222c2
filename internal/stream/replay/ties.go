package replay

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
)

// unlimited returns the query with some edits, and without its own LIMIT.
func (q *query) unlimited(edits []edit) string {
	if limit := q.top.Limit; limit != nil {
		edits = append(slices.Clone(edits), edit{limit.Pos(), limit.End(), ""})
	}
	return rewrite(q.sql, edits)
}

// offset returns a query for the number of rows that the OFFSET skips.
func (q *query) offset() string {
	if q.top.Limit == nil || q.top.Limit.Offset == nil {
		return "SELECT 0"
	}
	return q.sql[:q.tree.Cores[0].Pos()] + " SELECT " + q.text(q.top.Limit.Offset)
}

func (q *query) text(n ast.Node) string { return q.sql[n.Pos():n.End()] }

// orderBy returns the edit that adds some columns to a SELECT's order.
func orderBy(s *ast.SelectQuery, columns []int, direction string) edit {
	var terms []string
	for _, column := range columns {
		terms = append(terms, fmt.Sprintf("%d COLLATE BINARY %s", column+1, direction))
	}
	list := strings.Join(terms, ", ")
	switch {
	case len(s.OrderBy) > 0:
		return insert(s.OrderBy[len(s.OrderBy)-1].End(), ", "+list+" ")
	case s.Limit != nil:
		return insert(s.Limit.Pos(), " ORDER BY "+list+" ")
	default:
		return insert(s.End(), " ORDER BY "+list+" ")
	}
}

// breakOuter returns the edit that breaks the ties of the whole result by some columns.
func (q *query) breakOuter(columns []int, direction string) []edit {
	return []edit{orderBy(q.top, columns, direction)}
}

// breakInner returns edits that settle, in one direction, the choices that SQL leaves open inside the query.
// It leaves out those that SQLite refuses.
func (q *query) breakInner(direction string) (edits []edit) {
	try := func(more ...edit) {
		if q.accepts(more...) {
			edits = append(edits, more...)
		}
	}
	each(q.tree, func(s *ast.SelectQuery) {
		grouped := len(s.GroupBy) > 0 || slices.ContainsFunc(s.Columns, func(c *ast.ResultColumn) bool { return aggregates(c) })
		for _, column := range s.Columns {
			if grouped && !aggregates(column) { // it may come from any row of its group
				try(q.fromEnd(column, direction)...)
			}
			ast.Walk(column, func(n ast.Node) bool {
				if call, ok := n.(*ast.FuncCall); ok && calls(call, gathering...) && (len(call.OrderBy) > 0 || !sortedInput(s)) {
					try(q.gatherInOrder(call, direction))
				}
				_, subquery := n.(*ast.SelectStmt)
				return !subquery
			})
		}
	})
	scalar := map[*ast.SelectStmt]bool{}
	each(q.tree, func(e *ast.SubqueryExpr) { scalar[e.Select] = true })
	each(q.tree, func(tree *ast.SelectStmt) {
		if s := last(tree); s != nil && s != q.top && (len(s.OrderBy) > 0 || s.Limit != nil || scalar[tree]) {
			const mostColumns = 100
			var columns []int // a star hides how many there are
			for len(columns) < mostColumns && q.accepts(orderBy(s, []int{len(columns)}, direction)) {
				columns = append(columns, len(columns))
			}
			try(orderBy(s, columns, direction))
		}
	})
	return edits
}

func (q *query) accepts(edits ...edit) bool {
	stmt, err := q.conn.Prepare(rewrite(q.sql, edits))
	if err == nil {
		stmt.Close()
	}
	return err == nil
}

// sortedInput reports whether a SELECT reads only a subquery that has an order, which aggregates then keep.
func sortedInput(s *ast.SelectQuery) bool {
	if len(s.From) != 1 || s.From[0].Select == nil {
		return false
	}
	input := last(s.From[0].Select)
	return input != nil && len(input.OrderBy) > 0
}

// fromEnd returns the edits that give a column the least or the greatest value of its group.
func (q *query) fromEnd(column *ast.ResultColumn, direction string) []edit {
	function, name := map[string]string{"ASC": " min(", "DESC": " max("}[direction], ""
	if column.Alias == nil {
		switch e := column.Expr.(type) {
		case *ast.Ident:
			name = "AS " + e.Raw
		case *ast.QualifiedRef:
			name = "AS " + e.Parts[len(e.Parts)-1].Raw
		}
	}
	return []edit{insert(column.Expr.Pos(), function), insert(column.Expr.End(), ") "+name+" ")}
}

func (q *query) gatherInOrder(call *ast.FuncCall, direction string) edit {
	term := q.text(call.Args[0]) + " " + direction
	if n := len(call.OrderBy); n > 0 {
		return insert(call.OrderBy[n-1].End(), ", "+term)
	}
	return insert(call.Args[len(call.Args)-1].End(), " ORDER BY "+term)
}
