package plan

import (
	"slices"
	"strconv"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// compound binds VALUES or several SELECTs, with the ORDER BY of the last, if that is not nil.
func (b *binder) compound(stmt *ast.SelectStmt, last *ast.SelectQuery, outer *scope) selection {
	var (
		parts    []selection
		scopes   []*scope
		arms     []arm
		compared []arm // up to the last operator that compares rows: all such operators share their collations
	)
	for i, core := range stmt.Cores {
		var part selection
		if query, ok := core.(*ast.SelectQuery); ok {
			var sc *scope
			part, sc = b.core(query, nil, outer)
			scopes = append(scopes, sc)
		} else {
			part = b.values(core.(*ast.ValuesClause), outer)
		}
		if i > 0 && len(part.arms) > 1 {
			part = wrapped(part)
		}
		parts = append(parts, part)
		arms = append(arms, part.arms...)
		if i > 0 && !stmt.Ops[i-1].All {
			compared = arms
		}
	}
	s := selection{collatedBy(arms, b.combine(parts, stmt.Ops, compared)), parts[0].names, arms}
	if last == nil || len(last.OrderBy) == 0 {
		return s
	}
	// SQLite sorts in a query of its own if the order may differ from the one that rows are compared in.
	if compared != nil && slices.ContainsFunc(last.OrderBy, func(t *ast.OrderingTerm) bool { return isCollated(t.Expr) }) {
		s = wrapped(s)
	}
	s.Rel = &Order{s.Rel, b.order(last.OrderBy, func(e ast.Expr) *expr.Expr { return s.Outputs[b.resultColumn(e, scopes)] })}
	return s
}

// combine applies a compound's operators from left to right.
func (b *binder) combine(parts []selection, ops []ast.CompoundOp, compared []arm) Query {
	run, unique := []Query{parts[0].Query}, false // joined by UNION or UNION ALL so far
	combined := func() Query {
		if unique {
			return b.distinct(collatedBy(compared, b.union(run)))
		}
		return b.union(run)
	}
	for i, op := range ops {
		switch next := parts[i+1].Query; {
		case op.Op != "UNION":
			run = []Query{b.intersect(combined(), next, op.Op == "EXCEPT", compared)}
			unique = false
		case op.All && unique:
			run = []Query{combined(), next}
			unique = false
		default:
			run = append(run, next)
			unique = !op.All
		}
	}
	return combined()
}

// resultColumn finds the column that a compound's ORDER BY term names in any of its SELECTs.
func (b *binder) resultColumn(e ast.Expr, scopes []*scope) int {
	at := b.position(e)
	for i := 0; at < 0; i++ {
		if i == len(scopes) {
			unsupported("its ORDER BY term %s matches no column", ast.String(e))
		}
		at = scopes[i].alias(e)
		if at < 0 {
			_ = Try(func() {
				bound := b.expr(bare(e), scopes[i])
				at = slices.IndexFunc(scopes[i].aliases, func(c column) bool { return expr.Equal(c.merged, bound) })
			})
		}
	}
	return at
}

func (b *binder) values(clause *ast.ValuesClause, outer *scope) selection {
	var (
		s      selection
		rows   [][]*expr.Expr
		nested bool
	)
	streamed := false // the last arm stands for a run of rows
	for i, row := range clause.Rows {
		bound := b.exprs(row, outer.inner())
		rows = append(rows, bound)
		nested = nested || slices.ContainsFunc(bound, b.HasSubquery)
		// SQLite's parser makes a subquery of a run of constant rows, which takes its types from the first.
		// It stops doing so at the first WITH of a statement.
		streamed = i > 0 && row[0].Pos() < b.firstWith && allConstant(row) &&
			(streamed || allConstant(clause.Rows[i-1]) && !slices.ContainsFunc(rows[i-1], hasAffinity))
		described := make(arm, len(row))
		for at, e := range row {
			if streamed {
				described[at] = subqueryColumn(s.arms[len(s.arms)-1:], at)
			} else {
				described[at] = b.written(e, bound[at])
			}
		}
		if streamed {
			s.arms = s.arms[:len(s.arms)-1]
		}
		s.arms = append(s.arms, described)
	}
	for i := range rows[0] {
		s.names = append(s.names, "column"+strconv.Itoa(i+1))
	}
	if nested || len(rows) == 1 {
		var inputs []Query
		for _, row := range rows {
			inputs = append(inputs, Query{&Join{}, row})
		}
		s.Query = b.union(inputs)
		return s
	}
	s.Query = b.listed(rows)
	return s
}

func (b *binder) listed(rows [][]*expr.Expr) Query {
	ids, outputs := b.merge(rows)
	return Query{&Values{rows, ids}, outputs}
}

func allConstant(row []ast.Expr) bool {
	return !slices.ContainsFunc(row, func(e ast.Expr) bool { return !isConstant(e) })
}

func hasAffinity(e *expr.Expr) bool { return e.Affinity != value.NoAffinity }

func (b *binder) union(inputs []Query) Query {
	if len(inputs) == 1 {
		return inputs[0]
	}
	rows := make([][]*expr.Expr, len(inputs))
	for i, input := range inputs {
		rows[i] = input.Outputs
	}
	ids, outputs := b.merge(rows)
	return Query{&Union{inputs, ids}, outputs}
}

// merge returns new columns that take their values from any of the rows. Their affinity only says what the
// values conform to: how they compare is for their user to say.
func (b *binder) merge(rows [][]*expr.Expr) (ids []expr.ID, columns []*expr.Expr) {
	for i, first := range rows[0] {
		traits := expr.Traits{Conforms: true}
		if at := slices.IndexFunc(rows, func(row []*expr.Expr) bool { return hasAffinity(row[i]) }); at >= 0 {
			traits.Affinity = rows[at][i].Affinity
		}
		for _, row := range rows {
			e := row[i]
			fits := e.Conforms && e.Affinity == traits.Affinity || e.Op == expr.Const && value.Same(traits.Affinity.Apply(e.Value), e.Value)
			traits.Conforms = traits.Conforms && fits
			traits.JSON = traits.JSON || e.JSON
		}
		column := expr.Ref(b.NewID(), label(first), traits)
		ids = append(ids, column.ID)
		columns = append(columns, column)
	}
	return ids, columns
}

// intersect returns the distinct rows of left that are in right, or that are not.
func (b *binder) intersect(left, right Query, except bool, compared []arm) Query {
	_, merged := b.merge([][]*expr.Expr{left.Outputs, right.Outputs})
	outputs := collatedBy(compared, Query{Outputs: merged}).Outputs
	same := &Join{Items: []Item{b.item(right.Rel)}}
	for i, x := range left.Outputs {
		y := right.Outputs[i]
		outputs[i] = x.With(outputs[i].Traits)
		// Neither side is converted, so an index serves only if both have its affinity already.
		if !x.Conforms || !y.Conforms || min(x.Affinity, value.NumericAffinity) != min(y.Affinity, value.NumericAffinity) {
			x, y = withoutAffinity(x), withoutAffinity(y)
		}
		equal := expr.New(expr.Is, y, x)
		equal.By = usable(outputs[i].Collation)
		same.Where = append(same.Where, equal)
	}
	rows := &Join{Items: []Item{b.item(left.Rel)}, Where: []*expr.Expr{negated(except, b.subquery(same, nil))}}
	return b.distinct(Query{rows, outputs})
}

func withoutAffinity(e *expr.Expr) *expr.Expr {
	traits := e.Traits
	traits.Affinity = value.NoAffinity
	return e.With(traits)
}
