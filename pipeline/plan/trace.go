package plan

import (
	"strconv"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
)

// tracer follows some property of values through subqueries, common tables and views. It goes by the text
// alone, which also serves the queries that cannot be bound. It uses the binder's scopes, with a mark in
// place of each column's expression.
type tracer struct {
	property
	catalog *Catalog
	known   map[*ast.SelectStmt][]column
	views   map[string]*ast.SelectStmt
}

// property gives values their marks.
type property interface {
	markOf(e ast.Expr, sc *scope) *expr.Expr
	// markTable marks the columns of a table that is not a view. They come unmarked.
	markTable(src *source, table *schema.Table, args []ast.Expr)
	// either marks a value that may be one of two.
	either(a, b *expr.Expr) *expr.Expr
	// visit is told of each SELECT, once its names can be resolved.
	visit(q *ast.SelectQuery, sc *scope)
}

var unmarked = expr.Ref(0, "", expr.Traits{})

func marked(name string, mark *expr.Expr) column { return column{name: name, own: mark, merged: mark} }

func newTracer(catalog *Catalog, p property) *tracer {
	return &tracer{p, catalog, map[*ast.SelectStmt][]column{}, map[string]*ast.SelectStmt{}}
}

func (t *tracer) query(stmt *ast.SelectStmt, outer *scope) []column {
	if columns, ok := t.known[stmt]; ok {
		return columns // for a recursive common table, those of its SELECTs so far
	}
	t.known[stmt] = nil
	if stmt.With != nil {
		outer = outer.withTables(stmt.With)
	}
	for i, core := range stmt.Cores {
		var rows [][]column
		switch core := core.(type) {
		case *ast.SelectQuery:
			rows = append(rows, t.columns(core, outer))
		case *ast.ValuesClause:
			rows = t.values(core, outer)
		}
		if i > 0 && stmt.Ops[i-1].Op != "UNION" {
			continue // its rows only select among those on its left
		}
		for _, row := range rows {
			t.known[stmt] = t.union(t.known[stmt], row)
		}
	}
	return t.known[stmt]
}

// union returns the first columns, with the marks of both.
func (t *tracer) union(first, second []column) []column {
	if first == nil {
		return second
	}
	for i := range min(len(first), len(second)) {
		first[i] = marked(first[i].name, t.either(first[i].merged, second[i].merged))
	}
	return first
}

func (t *tracer) values(clause *ast.ValuesClause, outer *scope) [][]column {
	rows := make([][]column, len(clause.Rows))
	for i, row := range clause.Rows {
		for at, e := range row {
			rows[i] = append(rows[i], marked("column"+strconv.Itoa(at+1), t.markOf(e, outer)))
		}
	}
	return rows
}

func (t *tracer) columns(q *ast.SelectQuery, outer *scope) (columns []column) {
	sc := t.from(q.From, outer)
	for _, c := range q.Columns {
		if star, ok := c.Expr.(*ast.Star); ok {
			columns = append(columns, sc.expand(star)...)
		} else {
			columns = append(columns, marked(givenName(c), t.markOf(c.Expr, sc)))
		}
	}
	sc.aliases = columns
	t.visit(q, sc)
	return columns
}

func (t *tracer) from(refs []*ast.TableRef, outer *scope) *scope {
	sc := outer.inner()
	for _, ref := range refs {
		var right []*source
		switch {
		case ref.Select != nil:
			right = []*source{sourceOf("", t.query(ref.Select, outer), nil)}
		case ref.Name != nil:
			right = []*source{t.named(ref.Name, ref.Args, outer)}
		default:
			right = t.from(ref.List, outer).parenthesised(ref, len(sc.sources) == 0)
		}
		if ref.Alias != nil && len(right) == 1 {
			right[0].name = ref.Alias.Name
		}
		for _, pair := range using(ref, sc.sources, right) {
			if joinType(ref)&ast.JoinRight != 0 {
				pair[0].merged = t.either(pair[0].merged, pair[1].merged)
			}
		}
		sc.sources = append(sc.sources, right...)
	}
	return sc
}

func (t *tracer) named(ref *ast.QualifiedName, args []ast.Expr, outer *scope) *source {
	name := value.Lower(ref.Name.Name)
	var names []string
	if common := commonNamed(outer.tables, ref); common != nil {
		for _, column := range common.Columns {
			names = append(names, column.Name)
		}
		return sourceOf(name, t.query(common.Select, &scope{outer: outer, tables: common.tables}), names)
	}
	table := must(t.catalog.Table(name))
	if table == nil {
		table = must(t.catalog.builtInTable(name))
	}
	src := &source{name: name}
	for _, c := range table.Columns {
		column := marked(c.Name, unmarked)
		column.hidden = c.Hidden
		src.columns, names = append(src.columns, column), append(names, c.Name)
	}
	if table.Kind != schema.View {
		t.markTable(src, table, args)
		return src
	}
	if t.views[name] == nil {
		t.views[name] = must(parseSelect(table.SQL))
	}
	return sourceOf(name, t.query(t.views[name], &scope{}), names)
}

// jsonItems returns the column that has the items of a JSON table function, or nil for another table.
func (s *source) jsonItems() *column {
	if s.name != "json_each" && s.name != "json_tree" {
		return nil
	}
	return s.column("value")
}

// sourceOf returns a subquery's columns, under the names given if there is one for each.
func sourceOf(name string, columns []column, names []string) *source {
	if len(names) != len(columns) {
		names = nil
		for _, c := range columns {
			names = append(names, c.name)
		}
	}
	src := &source{name: name}
	for i, name := range result.Names(names) {
		src.columns = append(src.columns, marked(name, columns[i].merged))
	}
	return src
}
