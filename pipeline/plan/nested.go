package plan

import (
	"slices"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
)

// jsonFunctions are those whose result can be a JSON object or array.
var jsonFunctions = []string{
	"json", "json_array", "json_array_insert", "json_extract", "json_group_array", "json_group_object", "json_insert",
	"json_object", "json_patch", "json_quote", "json_remove", "json_replace", "json_set",
}

// nesting infers which columns hold nested results: those whose value a JSON function can have made.
// SQLite's own mark, the subtype, is lost in a sort or a subquery, and so depends on the plan.
type nesting struct{ tracer *tracer }

var jsonColumn = expr.Ref(0, "", expr.Traits{JSON: true})

func (s *Statement) nested(catalog *Catalog) []bool {
	n := &nesting{}
	n.tracer = newTracer(catalog, n)
	columns, nested := n.tracer.query(s.tree, &scope{}), make([]bool, len(s.Columns))
	for i := range min(len(columns), len(nested)) {
		nested[i] = columns[i].merged.JSON
	}
	return nested
}

func (n *nesting) markOf(e ast.Expr, sc *scope) *expr.Expr {
	if n.isJSON(e, sc) {
		return jsonColumn
	}
	return unmarked
}

func (n *nesting) markTable(src *source, table *schema.Table, _ []ast.Expr) {
	if items := src.jsonItems(); items != nil {
		*items = marked(items.name, jsonColumn)
	}
	for i, c := range table.Columns {
		if c.Virtual && c.Generated != "" {
			src.columns[i] = marked(c.Name, n.markOf(must(parser.ParseExpr(c.Generated)), &scope{sources: []*source{src}}))
		}
	}
}

func (*nesting) either(a, b *expr.Expr) *expr.Expr {
	if b.JSON {
		return b
	}
	return a
}

func (*nesting) visit(*ast.SelectQuery, *scope) {}

func (n *nesting) isJSON(e ast.Expr, sc *scope) bool {
	var passed []ast.Expr // the operands whose value it can have
	switch e := bare(e).(type) {
	case *ast.Ident:
		return sc.resolve("", e.Name) == jsonColumn
	case *ast.QualifiedRef:
		return sc.qualified(e) == jsonColumn
	case *ast.SubqueryExpr:
		columns := n.tracer.query(e.Select, sc)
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
