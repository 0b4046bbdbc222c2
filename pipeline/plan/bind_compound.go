package plan

import (
	"slices"
	"strconv"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/operators"
)

// compound binds VALUES or several SELECTs, with the ORDER BY of the last, if that is not nil.
func (b *binder) compound(stmt *ast.SelectStmt, last *ast.SelectQuery, outer *scope) selection {
	var (
		s      selection
		run    []Query // joined by UNION or UNION ALL so far
		unique bool
		scopes []*scope
	)
	settle := func() Query {
		if unique {
			return b.distinct(b.union(run))
		}
		return b.union(run)
	}
	for i, core := range stmt.Cores {
		var arm selection
		if query, ok := core.(*ast.SelectQuery); ok {
			var sc *scope
			arm, sc = b.core(query, nil, outer)
			scopes = append(scopes, sc)
		} else {
			arm = b.values(core.(*ast.ValuesClause), outer)
		}
		switch {
		case i == 0:
			s, run = arm, []Query{arm.Query}
		case stmt.Ops[i-1].Op != "UNION":
			run, unique = []Query{b.intersect(settle(), arm.Query, stmt.Ops[i-1].Op == "EXCEPT")}, false
		case stmt.Ops[i-1].All && unique:
			run, unique = []Query{settle(), arm.Query}, false
		default:
			run, unique = append(run, arm.Query), !stmt.Ops[i-1].All
		}
		if s.last = arm.last; s.last == nil {
			s.last = arm.Outputs
		}
	}
	if s.Query = settle(); last != nil && len(last.OrderBy) > 0 {
		s.Rel = &Order{s.Rel, b.order(last.OrderBy, func(e ast.Expr) *expr.Expr { return s.Outputs[b.resultColumn(e, scopes)] })}
	}
	return s
}

// resultColumn finds the column that a compound's ORDER BY term names in any of its SELECTs.
func (b *binder) resultColumn(e ast.Expr, scopes []*scope) int {
	at := b.position(e)
	for i := 0; at < 0; i++ {
		if i == len(scopes) {
			unsupported("its ORDER BY term %s matches no column", ast.String(e))
		}
		if at = scopes[i].alias(e); at < 0 {
			_ = try(func() {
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
	for _, row := range clause.Rows {
		rows = append(rows, b.exprs(row, outer.inner()))
		nested = nested || slices.ContainsFunc(rows[len(rows)-1], b.HasSubquery)
	}
	s.last = rows[len(rows)-1]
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
	values := &Values{Rows: rows}
	values.Columns, s.Outputs = b.merge(rows)
	s.Rel = values
	return s
}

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

// merge returns new columns that take their values from any of the rows.
func (b *binder) merge(rows [][]*expr.Expr) (ids []expr.ID, columns []*expr.Expr) {
	for i, first := range rows[0] {
		traits := expr.Traits{Conforms: true}
		for _, row := range rows {
			if e := row[i]; traits.Affinity == value.NoAffinity {
				traits.Affinity = e.Affinity
			}
			if e := row[i]; traits.Collated == expr.Uncollated {
				traits.Collation, traits.Collated = e.Collation, min(e.Collated, expr.Implicit)
			}
		}
		affinity := traits.Affinity
		for _, row := range rows {
			e := row[i]
			if clashes(affinity, e) {
				traits.Affinity = value.BlobAffinity
			}
			fits := e.Conforms && e.Affinity == affinity || e.Op == expr.Const && value.Same(affinity.Apply(e.Value), e.Value)
			traits.Conforms, traits.JSON = traits.Conforms && fits, traits.JSON || e.JSON
		}
		column := expr.Ref(b.NewID(), label(first), traits)
		ids, columns = append(ids, column.ID), append(columns, column)
	}
	return ids, columns
}

// clashes reports whether e may be of the type that the affinity would convert. SQLite then gives
// a compound's column no affinity.
func clashes(affinity value.Affinity, e *expr.Expr) bool {
	var number, text bool
	switch {
	case e.Op == expr.Const:
		class := e.Value.Class()
		number, text = class == value.KindInt || class == value.KindReal, class == value.KindText
	case e.Op == expr.Concat || e.Affinity == value.TextAffinity:
		text = true
	case e.Op >= expr.Eq && e.Op <= expr.In || e.Affinity >= value.NumericAffinity:
		number = true
	default:
		number, text = true, true
	}
	return affinity == value.TextAffinity && number || affinity >= value.NumericAffinity && text
}

// intersect counts each side's rows of a kind.
func (b *binder) intersect(left, right Query, except bool) Query {
	for i, q := range []*Query{&left, &right} {
		q.Outputs = append(slices.Clip(q.Outputs), expr.Constant(value.Int(int64(i))))
	}
	both := b.union([]Query{left, right})
	width := len(both.Outputs) - 1
	fromRight := both.Outputs[width]
	q := b.distinct(Query{both.Rel, both.Outputs[:width]})
	groups, join := q.Rel.(*Aggregate), &Join{Items: []Item{b.item(q.Rel)}}
	for _, side := range []*expr.Expr{expr.New(expr.Not, fromRight), fromRight} {
		call := Call{ID: b.NewID(), Name: "count", Function: operators.Count, Filter: []*expr.Expr{side}}
		groups.Calls, join.Where = append(groups.Calls, call), append(join.Where, expr.Ref(call.ID, "count", expr.Traits{}))
	}
	if except {
		join.Where[1] = expr.New(expr.Not, join.Where[1])
	}
	return Query{join, q.Outputs}
}
