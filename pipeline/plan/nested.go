package plan

import (
	"slices"
	"strconv"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
)

// jsonFunctions are those whose result can be a JSON object or array.
var jsonFunctions = []string{
	"json", "json_array", "json_array_insert", "json_extract", "json_group_array", "json_group_object", "json_insert",
	"json_object", "json_patch", "json_quote", "json_remove", "json_replace", "json_set",
}

// nesting infers which columns hold nested results: those whose value a JSON function can have made.
//
// SQLite's own mark, the subtype, is lost in a sort or a subquery, and so depends on the plan. This goes by
// the text alone, which also serves the queries that cannot be bound. It uses the binder's scopes, with one
// of two placeholders for each column's expression.
type nesting struct {
	catalog *Catalog
	known   map[*ast.SelectStmt][]column
	views   map[string]*ast.SelectStmt
}

var (
	plainColumn = expr.Ref(0, "", expr.Traits{})
	jsonColumn  = expr.Ref(0, "", expr.Traits{JSON: true})
)

func placeholder(name string, json bool) column {
	if json {
		return column{name: name, own: jsonColumn, merged: jsonColumn}
	}
	return column{name: name, own: plainColumn, merged: plainColumn}
}

func (s *Statement) nested(catalog *Catalog) []bool {
	n := &nesting{catalog: catalog, known: map[*ast.SelectStmt][]column{}, views: map[string]*ast.SelectStmt{}}
	columns, nested := n.query(s.tree, &scope{}), make([]bool, len(s.Columns))
	for i := range min(len(columns), len(nested)) {
		nested[i] = columns[i].merged.JSON
	}
	return nested
}

func (n *nesting) query(stmt *ast.SelectStmt, outer *scope) []column {
	if columns, ok := n.known[stmt]; ok {
		return columns // for a recursive common table, those of its SELECTs so far
	}
	n.known[stmt] = nil
	if stmt.With != nil {
		outer = outer.withTables(stmt.With)
	}
	for i, core := range stmt.Cores {
		var rows [][]column
		switch core := core.(type) {
		case *ast.SelectQuery:
			rows = append(rows, n.columns(core, outer))
		case *ast.ValuesClause:
			rows = n.values(core, outer)
		}
		if i > 0 && stmt.Ops[i-1].Op != "UNION" {
			continue // its rows only select among those on its left
		}
		for _, row := range rows {
			n.known[stmt] = either(n.known[stmt], row)
		}
	}
	return n.known[stmt]
}

// either returns the first columns, marked where any of the two is.
func either(first, second []column) []column {
	if first == nil {
		return second
	}
	for i := range min(len(first), len(second)) {
		first[i] = placeholder(first[i].name, first[i].merged.JSON || second[i].merged.JSON)
	}
	return first
}

func (n *nesting) values(clause *ast.ValuesClause, outer *scope) [][]column {
	rows := make([][]column, len(clause.Rows))
	for i, row := range clause.Rows {
		for at, e := range row {
			rows[i] = append(rows[i], placeholder("column"+strconv.Itoa(at+1), n.isJSON(e, outer)))
		}
	}
	return rows
}

func (n *nesting) columns(q *ast.SelectQuery, outer *scope) (columns []column) {
	sc := n.from(q.From, outer)
	for _, c := range q.Columns {
		if star, ok := c.Expr.(*ast.Star); ok {
			columns = append(columns, sc.expand(star)...)
		} else {
			columns = append(columns, placeholder(givenName(c), n.isJSON(c.Expr, sc)))
		}
	}
	return columns
}

func (n *nesting) from(refs []*ast.TableRef, outer *scope) *scope {
	sc := outer.inner()
	for _, ref := range refs {
		var right []*source
		switch {
		case ref.Select != nil:
			right = []*source{sourceOf("", n.query(ref.Select, outer), nil)}
		case ref.Name != nil:
			right = []*source{n.named(ref.Name, outer)}
		default:
			right = n.from(ref.List, outer).parenthesised(ref, len(sc.sources) == 0)
		}
		if ref.Alias != nil && len(right) == 1 {
			right[0].name = ref.Alias.Name
		}
		for _, pair := range using(ref, sc.sources, right) {
			if joinType(ref)&ast.JoinRight != 0 && pair[1].merged.JSON {
				pair[0].merged = jsonColumn
			}
		}
		sc.sources = append(sc.sources, right...)
	}
	return sc
}

func (n *nesting) named(ref *ast.QualifiedName, outer *scope) *source {
	name := value.Lower(ref.Name.Name)
	if common := commonNamed(outer.tables, ref); common != nil {
		var names []string
		for _, column := range common.Columns {
			names = append(names, column.Name)
		}
		return sourceOf(name, n.query(common.Select, &scope{outer: outer, tables: common.tables}), names)
	}
	table := must(n.catalog.Table(name))
	if table == nil {
		table = must(n.catalog.builtInTable(name))
	}
	src := &source{name: name}
	var names []string
	for _, c := range table.Columns {
		column := placeholder(c.Name, c.Name == "value" && (name == "json_each" || name == "json_tree"))
		column.hidden = c.Hidden
		src.columns = append(src.columns, column)
		names = append(names, c.Name)
	}
	if table.Kind != schema.View {
		for i, c := range table.Columns {
			if c.Virtual && c.Generated != "" && n.isJSON(must(parser.ParseExpr(c.Generated)), &scope{sources: []*source{src}}) {
				src.columns[i] = placeholder(c.Name, true)
			}
		}
		return src
	}
	if n.views[name] == nil {
		n.views[name] = must(parseSelect(table.SQL))
	}
	return sourceOf(name, n.query(n.views[name], &scope{}), names)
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
		src.columns = append(src.columns, placeholder(name, columns[i].merged.JSON))
	}
	return src
}

func (n *nesting) isJSON(e ast.Expr, sc *scope) bool {
	var passed []ast.Expr // the operands whose value it can have
	switch e := bare(e).(type) {
	case *ast.Ident:
		return sc.resolve("", e.Name) == jsonColumn
	case *ast.QualifiedRef:
		return sc.qualified(e) == jsonColumn
	case *ast.SubqueryExpr:
		columns := n.query(e.Select, sc)
		return len(columns) > 0 && columns[0].merged.JSON
	case *ast.BinaryExpr:
		return e.Op.String() == "->"
	case *ast.UnaryExpr:
		return e.Op == ast.OpPlus && n.isJSON(e.X, sc)
	case *ast.CastExpr:
		return castAffinity(e) == value.TextAffinity && n.isJSON(e.X, sc)
	case *ast.CaseExpr:
		passed = branches(e)
	case *ast.FuncCall:
		name := value.Lower(e.Name.Name)
		if slices.Contains(jsonFunctions, name) || name == "->" {
			return true
		}
		passed = passedOn(name, e.Args)
	}
	return slices.ContainsFunc(passed, func(e ast.Expr) bool { return n.isJSON(e, sc) })
}

// passedOn returns the arguments that a function may return untouched.
func passedOn(function string, args []ast.Expr) (passed []ast.Expr) {
	for i, arg := range args {
		var passes bool
		switch function {
		case "coalesce", "ifnull", "min", "max":
			passes = true
		case "iif", "if":
			passes = i%2 == 1 || i == len(args)-1
		case "nullif", "likely", "unlikely", "likelihood", "first_value", "last_value", "nth_value":
			passes = i == 0
		case "lag", "lead":
			passes = i != 1
		}
		if passes {
			passed = append(passed, arg)
		}
	}
	return passed
}
