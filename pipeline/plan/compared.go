package plan

import (
	"slices"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
)

// Comparison says that a statement compares a parameter with a stored column.
type Comparison struct {
	Param         int // its index
	Table, Column string
	Test          Test
}

// Test is what a comparison, or its negation, asks of the column.
type Test uint8

// The tests.
const (
	Below  Test = iota // column < parameter
	AtMost             // column <= parameter
	Equal              // column = parameter
	AsDate             // any of these, once one of SQLite's date functions has read the column
)

// Comparisons returns the statement's, however the two sides come to meet.
func (s *Statement) Comparisons(catalog *Catalog) ([]Comparison, error) {
	c := &comparer{origins: map[*expr.Expr][]origin{}}
	c.tracer = newTracer(catalog, c)
	err := Try(func() { c.tracer.query(s.tree, &scope{}) })
	return c.found, err
}

// origin is a parameter or a stored column that a value may have come from.
type origin struct {
	param         int
	table, column string // "" for a parameter
	asDate        bool   // by way of a date function
}

// comparer is the property of having origins.
type comparer struct {
	tracer  *tracer
	origins map[*expr.Expr][]origin // by mark
	found   []Comparison
}

func (c *comparer) mark(origins []origin) *expr.Expr {
	mark := expr.Ref(0, "", expr.Traits{})
	for _, o := range origins {
		if !slices.Contains(c.origins[mark], o) {
			c.origins[mark] = append(c.origins[mark], o)
		}
	}
	return mark
}

func (c *comparer) markOf(e ast.Expr, sc *scope) *expr.Expr { return c.mark(c.originsOf(e, sc)) }

func (c *comparer) either(a, b *expr.Expr) *expr.Expr {
	return c.mark(slices.Concat(c.origins[a], c.origins[b]))
}

func (c *comparer) markTable(src *source, table *schema.Table, args []ast.Expr) {
	if items := src.jsonItems(); items != nil && len(args) > 0 {
		if param, ok := bare(args[0]).(*ast.BindParam); ok {
			*items = marked(items.name, c.markOf(param, nil))
		}
	}
	for i := 0; i < len(src.columns) && table.Stored(); i++ {
		column := &src.columns[i]
		column.own = c.mark([]origin{{table: table.Name, column: column.name}})
		column.merged = column.own
	}
}

func (c *comparer) originsOf(e ast.Expr, sc *scope) (origins []origin) {
	var passed []ast.Expr // the operands whose value it can have
	asDate := false
	switch e := bare(e).(type) {
	case *ast.BindParam:
		return []origin{{param: e.Number - 1}}
	case *ast.Ident:
		return c.origins[sc.resolve("", e.Name)]
	case *ast.QualifiedRef:
		return c.origins[sc.qualified(e)]
	case *ast.SubqueryExpr:
		return slices.Concat(c.row(e, sc)...)
	case *ast.UnaryExpr:
		if e.Op == ast.OpPlus {
			passed = []ast.Expr{e.X}
		}
	case *ast.CastExpr:
		passed = []ast.Expr{e.X}
	case *ast.CaseExpr:
		passed = branches(e)
	case *ast.FuncCall:
		name := value.Lower(e.Name.Name)
		passed, asDate = passedOn(name, e.Args), expr.IsTimeFunction(name)
		if asDate {
			passed = e.Args
		}
	}
	for _, e := range passed {
		for _, o := range c.originsOf(e, sc) {
			o.asDate = o.asDate || asDate
			origins = append(origins, o)
		}
	}
	return origins
}

// row returns the origins of each part of a row value, or of any other value as its only part.
func (c *comparer) row(e ast.Expr, sc *scope) (parts [][]origin) {
	switch e := bare(e).(type) {
	case *ast.VectorExpr:
		for _, part := range e.List {
			parts = append(parts, c.originsOf(part, sc))
		}
		return parts
	case *ast.SubqueryExpr:
		return c.rowOf(c.tracer.query(e.Select, sc))
	}
	return [][]origin{c.originsOf(e, sc)}
}

func (c *comparer) rowOf(columns []column) (parts [][]origin) {
	for _, column := range columns {
		parts = append(parts, c.origins[column.merged])
	}
	return parts
}

func (c *comparer) visit(q *ast.SelectQuery, sc *scope) {
	compare := func(x ast.Expr, test Test, y ast.Expr) { c.compareRows(c.row(x, sc), test, c.row(y, sc)) }
	ast.Walk(q, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.SelectStmt:
			c.tracer.query(n, sc)
			return false
		case *ast.BinaryExpr:
			switch n.Op {
			case ast.OpLt, ast.OpGe:
				compare(n.X, Below, n.Y)
			case ast.OpLe, ast.OpGt:
				compare(n.X, AtMost, n.Y)
			case ast.OpEq, ast.OpNe:
				compare(n.X, Equal, n.Y)
			default:
			}
		case *ast.IsExpr:
			compare(n.X, Equal, n.Y)
		case *ast.BetweenExpr:
			compare(n.X, Below, n.Lo)
			compare(n.X, AtMost, n.Hi)
		case *ast.CaseExpr:
			for i := 0; i < len(n.Whens) && n.Operand != nil; i++ {
				compare(n.Operand, Equal, n.Whens[i].When)
			}
		case *ast.InExpr:
			for _, item := range n.List {
				compare(n.X, Equal, item)
			}
			if n.Select != nil {
				c.compareRows(c.row(n.X, sc), Equal, c.rowOf(c.tracer.query(n.Select, sc)))
			} else if n.Table != nil {
				from := &scope{sources: []*source{c.tracer.named(n.Table, n.Args, sc)}}
				c.compareRows(c.row(n.X, sc), Equal, c.rowOf(from.expand(&ast.Star{})))
			}
		}
		return true
	})
}

func (c *comparer) compareRows(left [][]origin, test Test, right [][]origin) {
	for i := range min(len(left), len(right)) {
		tests := []Test{test}
		if test != Equal && i < len(left)-1 { // a tie is settled by the next part
			tests = []Test{Below, AtMost}
		}
		for _, test := range tests {
			c.note(left[i], test, right[i])
			c.note(right[i], [...]Test{Below: AtMost, AtMost: Below, Equal: Equal}[test], left[i])
		}
	}
}

func (c *comparer) note(columns []origin, test Test, params []origin) {
	for _, column := range columns {
		for _, param := range params {
			if column.table == "" || param.table != "" || param.asDate && !column.asDate { // there, the query spells the time
				continue
			}
			found := Comparison{param.param, column.table, column.column, test}
			if column.asDate {
				found.Test = AsDate
			}
			if !slices.Contains(c.found, found) {
				c.found = append(c.found, found)
			}
		}
	}
}
