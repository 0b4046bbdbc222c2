package plan

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// subquery returns the value of output in rel's first row, or EXISTS if output is nil. The value has
// the output's affinity, but not its collation.
func (p *Plan) subquery(rel Rel, output *expr.Expr) *expr.Expr {
	id, name, traits := p.NewID(), "exists#", expr.Traits{}
	if output != nil {
		name, traits = "subquery#", expr.Traits{Affinity: output.Affinity, Conforms: output.Conforms, JSON: output.JSON, Tree: output.Tree, Opaque: true}
	}
	p.Subqueries[id] = &Subquery{Rel: rel, Output: output}
	return expr.Ref(id, name+strconv.Itoa(len(p.Subqueries)), traits)
}

// guardBranches keeps the subqueries in a CASE or coalesce from running for rows that do not reach them, on which
// they might fail. A condition that holds a subquery itself guards nothing. Other expressions stay as they are.
func (b *binder) guardBranches(e *expr.Expr) *expr.Expr {
	if e.Op != expr.Case && e.Op != expr.Coalesce || !slices.ContainsFunc(e.Args[1:], b.HasSubquery) {
		return e
	}
	var reached *expr.Expr
	args, afterSubquery := slices.Clone(e.Args), false
	for i := 0; i < len(args); i++ {
		afterSubquery = afterSubquery || b.HasSubquery(args[i])
		taken := expr.New(expr.IsNot, args[i], null)
		if e.Op == expr.Case {
			taken = expr.New(expr.Truth, args[i])
		}
		args[i] = b.guarded(args[i], reached)
		if e.Op == expr.Case && i+1 < len(args) {
			i++
			if afterSubquery {
				args[i] = b.guarded(args[i], reached)
			} else {
				args[i] = b.guarded(args[i], both(reached, taken))
			}
		}
		if !afterSubquery {
			reached = both(reached, expr.New(expr.Not, taken))
		}
	}
	return expr.New(e.Op, args...).With(e.Traits)
}

// logical returns an AND or an OR, with the subqueries on its right guarded as guardBranches does it.
func (b *binder) logical(op expr.Op, left, right *expr.Expr) *expr.Expr {
	if !b.HasSubquery(right) {
		return expr.New(op, left, right)
	}
	var reached *expr.Expr
	for _, decisive := range left.Split(op) {
		if b.HasSubquery(decisive) {
			break
		}
		decisive = negated(op == expr.And, decisive)
		reached = both(reached, expr.New(expr.Not, expr.New(expr.Truth, decisive)))
	}
	return expr.New(op, left, b.guarded(right, reached))
}

// both joins two guards, of which one may be nil. It evaluates the second only if the first holds.
func both(first, second *expr.Expr) *expr.Expr {
	if first == nil || second == nil {
		return cmp.Or(first, second)
	}
	return expr.New(expr.Case, first, second, zero)
}

// guarded returns e with a guard on each of its correlated subqueries. They are copies, since an alias may have
// other uses. One that is not correlated stays open, or it would be read anew whenever its last user came back.
func (b *binder) guarded(e, guard *expr.Expr) *expr.Expr {
	if guard == nil {
		return e
	}
	copies := map[expr.ID]expr.ID{}
	return e.Replace(func(e *expr.Expr) *expr.Expr {
		sub := b.Subqueries[e.ID]
		if e.Op != expr.Column || sub == nil || !slices.ContainsFunc(b.Needs(sub), func(id expr.ID) bool { return int(id) >= b.Params }) {
			return nil
		}
		if _, ok := copies[e.ID]; !ok {
			copies[e.ID] = b.NewID()
			b.Subqueries[copies[e.ID]] = &Subquery{Rel: sub.Rel, Output: sub.Output, Guard: b.finish(both(guard, sub.Guard))}
		}
		return expr.Ref(copies[e.ID], e.Name, e.Traits)
	})
}

// operand binds a subquery in an expression. There, a compound's columns compare as its last SELECT's do.
func (b *binder) operand(stmt *ast.SelectStmt, sc *scope) Query {
	s := b.query(stmt, sc)
	return Query{s.Rel, comparedAsAll(s.Outputs, s.arms[len(s.arms)-1])}
}

func comparedAsAll(row []*expr.Expr, columns arm) []*expr.Expr {
	row = slices.Clone(row)
	for i, e := range row {
		row[i] = comparedAs(e, columns[i])
	}
	return row
}

// withoutDistinct is for EXISTS, under which SQLite ignores DISTINCT even if there is an OFFSET.
func withoutDistinct(stmt *ast.SelectStmt) *ast.SelectStmt {
	query, ok := stmt.Cores[0].(*ast.SelectQuery)
	if !ok || len(stmt.Cores) > 1 {
		return stmt
	}
	plain, all := *stmt, *query
	all.Distinct = ast.DistinctAll
	plain.Cores = slices.Clone(stmt.Cores)
	plain.Cores[0] = &all
	return &plain
}

// in binds IN without its NOT. If positive, false may stand for NULL.
func (b *binder) in(e *ast.InExpr, sc *scope, positive bool) *expr.Expr {
	x := b.subject(e.X, sc)
	if _, single := soleSubquery(e.List); e.Table == nil && e.Select == nil && !single && (len(x) == 1 || len(e.List) == 0) {
		return b.inList(x[0], e.List, sc)
	}
	return collatedAs(b.inRows(x, e, sc, positive), x[0])
}

// collatedAs gives e the first COLLATE of some operands, and no other. SQLite looks for one neither in a subquery,
// which a list of row values is to it, nor past the first column of a row value.
func collatedAs(e *expr.Expr, operands ...*expr.Expr) *expr.Expr {
	traits, first := e.Traits, expr.New(expr.Call, operands...)
	traits.Collation, traits.Collated = first.Collation, first.Collated
	return e.With(traits)
}

func (b *binder) inRows(x []*expr.Expr, e *ast.InExpr, sc *scope, positive bool) *expr.Expr {
	var q Query
	switch inner, single := soleSubquery(e.List); {
	case e.HasArgs:
		unsupported("it reads the table-valued function %s", e.Table.Name.Name)
	case e.Select != nil:
		q = b.operand(e.Select, sc)
	case single: // SQLite reads IN ((SELECT ...)) as IN (SELECT ...)
		q = b.operand(inner, sc)
	case e.Table != nil:
		rel, src := b.named(e.Table, nil, sc.inner())
		if _, searches := rel.(*Search); searches {
			unsupported("it reads %s without a MATCH that every row must pass", src.name)
		}
		for _, c := range (&scope{sources: []*source{src}}).expand(&ast.Star{}) {
			q = Query{rel, append(q.Outputs, c.own)}
		}
	default:
		rows, last := b.rowList(e.List, sc)
		if !positive || len(rows) == 1 || slices.ContainsFunc(rows, func(row []*expr.Expr) bool { return len(row) != len(x) || !b.areArguments(row) }) {
			return matchesAny(x, rows, last)
		}
		q = b.listed(rows)
		q.Outputs = comparedAsAll(q.Outputs, last)
	}
	exists := func(where ...*expr.Expr) *expr.Expr {
		return b.subquery(&Join{Items: []Item{b.item(q.Rel)}, Where: where}, nil)
	}
	equal := matches(x, q.Outputs)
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

// matches compares the left side of IN with one row of its right.
func matches(x, row []*expr.Expr) *expr.Expr {
	if len(x) != len(row) {
		return null // SQLite checks this as it generates code, so it has accepted the query only by generating none
	}
	equal := compare(expr.Eq, x[0], row[0])
	if len(x) == 1 {
		return equal
	}
	return expr.New(expr.And, equal, matches(x[1:], row[1:]))
}

func soleSubquery(list []ast.Expr) (*ast.SelectStmt, bool) {
	if len(list) == 1 {
		if sub, ok := unparen(list[0]).(*ast.SubqueryExpr); ok {
			return sub.Select, true
		}
	}
	return nil, false
}

func (b *binder) inList(x *expr.Expr, list []ast.Expr, sc *scope) *expr.Expr {
	if len(list) == 0 {
		return zero
	}
	if at := slices.IndexFunc(list, b.isList); at >= 0 {
		in := expr.InItems(x, b.expr(list[at], sc))
		usable(in.By)
		if len(list) == 1 {
			return in
		}
		return expr.New(expr.Or, b.inList(x, slices.Delete(slices.Clone(list), at, at+1), sc), in)
	}
	items := b.exprs(list, sc)
	if len(list) == 1 && isConstant(list[0]) {
		// SQLite reads this as x = +item, unless the item ends in COLLATE: then only x has a say, as in a longer list.
		traits := items[0].Traits
		traits.Affinity = value.NoAffinity
		if isCollated(list[0]) {
			traits.Collation, traits.Collated = nil, expr.Uncollated
		}
		return compareValues(expr.Eq, x, items[0].With(traits))
	}
	in := expr.InList(x, items)
	usable(in.By)
	return in
}

func (b *binder) isList(e ast.Expr) bool {
	param, ok := unparen(e).(*ast.BindParam)
	return ok && b.lists != nil && b.lists[param.Number-1]
}

// rowList binds a list of row values. SQLite reads that as a compound, so all compare as the last does.
func (b *binder) rowList(list []ast.Expr, sc *scope) (rows [][]*expr.Expr, last arm) {
	defer func(was bool) { sc.inRowList = was }(sc.inRowList)
	sc.inRowList = true
	for _, e := range list {
		rows = append(rows, b.vector(e, sc))
	}
	for _, e := range rows[len(rows)-1] {
		last = append(last, selected(e.Traits))
	}
	return rows, last
}

// areArguments reports whether expressions are made of constants and parameters alone.
func (p *Plan) areArguments(list []*expr.Expr) bool { return p.areParams(Mentions(list...)) }

func (p *Plan) areParams(ids expr.Set) bool { return len(ids) == 0 || int(ids[len(ids)-1]) < p.Params }

func matchesAny(x []*expr.Expr, rows [][]*expr.Expr, last arm) *expr.Expr {
	arms := make([]*expr.Expr, len(rows))
	for i, row := range rows {
		arms[i] = matches(x, comparedAsAll(row, last))
	}
	return chain(expr.Or, arms)
}
