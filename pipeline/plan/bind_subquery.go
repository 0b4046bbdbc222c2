package plan

import (
	"slices"
	"strconv"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/freshet-db/freshet/internal/expr"
)

// subquery returns the value of output in rel's first row, or EXISTS if output is nil. The value has
// the output's affinity, but not its collation.
func (b *binder) subquery(rel Rel, output *expr.Expr) *expr.Expr {
	id, name, traits := b.NewID(), "exists#", expr.Traits{}
	if output != nil {
		name, traits = "subquery#", expr.Traits{Affinity: output.Affinity, Conforms: output.Conforms, JSON: output.JSON, Tree: output.Tree, Opaque: true}
	}
	b.Subqueries[id] = &Subquery{rel, output}
	return expr.Ref(id, name+strconv.Itoa(len(b.Subqueries)), traits)
}

// operand binds a subquery in an expression. There, a compound's columns compare as its last SELECT's do.
func (b *binder) operand(stmt *ast.SelectStmt, sc *scope) Query {
	s := b.query(stmt, sc)
	outputs := slices.Clone(s.Outputs)
	for i, last := range s.last {
		traits := outputs[i].Traits
		traits.Conforms = traits.Conforms && traits.Affinity == last.Affinity
		traits.Affinity, traits.Collation, traits.Collated = last.Affinity, last.Collation, last.Collated
		outputs[i] = outputs[i].With(traits)
	}
	return Query{s.Rel, outputs}
}

// withoutDistinct is for EXISTS, under which SQLite ignores DISTINCT even if there is an OFFSET.
func withoutDistinct(stmt *ast.SelectStmt) *ast.SelectStmt {
	query, ok := stmt.Cores[0].(*ast.SelectQuery)
	if !ok || len(stmt.Cores) > 1 {
		return stmt
	}
	plain, all := *stmt, *query
	all.Distinct, plain.Cores = ast.DistinctAll, slices.Clone(stmt.Cores)
	plain.Cores[0] = &all
	return &plain
}

// in binds IN without its NOT. If positive, false may stand for NULL.
func (b *binder) in(e *ast.InExpr, sc *scope, positive bool) *expr.Expr {
	x := b.vector(e.X, sc)
	var q Query
	switch inner, single := soleSubquery(e.List); {
	case e.HasArgs:
		unsupported("it reads the table-valued function %s", e.Table.Name.Name)
	case e.Select != nil:
		q = b.operand(e.Select, sc)
	case single: // SQLite reads IN ((SELECT ...)) as IN (SELECT ...)
		q = b.operand(inner, sc)
	case e.Table != nil:
		rel, src := b.named(e.Table, sc)
		for _, c := range (&scope{sources: []*source{src}}).expand(&ast.Star{}) {
			q = Query{rel, append(q.Outputs, c.own)}
		}
	default:
		return b.inList(x, e.List, sc)
	}
	exists := func(where ...*expr.Expr) *expr.Expr {
		return b.subquery(&Join{Items: []Item{b.item(q.Rel)}, Where: where}, nil)
	}
	equal := compareRows(expr.Eq, x, q.Outputs)
	hit := exists(equal.Conjuncts()...)
	switch {
	case positive:
		return hit
	case len(x) > 1:
		return expr.New(expr.Case, hit, one, exists(isNull(equal)), null, zero)
	}
	// Neither search for a NULL depends on x, so all rows share them.
	unknown := expr.New(expr.Or, expr.New(expr.And, isNull(x[0]), exists()), exists(isNull(q.Outputs[0])))
	return expr.New(expr.Case, hit, one, unknown, null, zero)
}

func soleSubquery(list []ast.Expr) (*ast.SelectStmt, bool) {
	if len(list) == 1 {
		if sub, ok := unparen(list[0]).(*ast.SubqueryExpr); ok {
			return sub.Select, true
		}
	}
	return nil, false
}

func (b *binder) inList(x []*expr.Expr, list []ast.Expr, sc *scope) *expr.Expr {
	switch {
	case len(list) == 0:
		return zero
	case len(x) > 1 && len(list) > 1:
		return expr.New(expr.Or, b.inList(x, list[:len(list)/2], sc), b.inList(x, list[len(list)/2:], sc))
	case len(x) > 1:
		return compareRows(expr.Eq, x, b.vector(list[0], sc))
	}
	items := b.exprs(list, sc)
	if item := items[0]; len(items) == 1 && (item.Op == expr.Const || item.Op == expr.Column && int(item.ID) < b.Params) {
		traits := item.Traits // SQLite reads this as x = +item
		traits.Affinity = 0
		return compare(expr.Eq, x[0], item.With(traits))
	}
	in := expr.InList(x[0], items)
	usable(in.By)
	return in
}
