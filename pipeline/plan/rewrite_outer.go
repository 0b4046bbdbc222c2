package plan

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
)

// rejection reports whether the rows in which some columns are all NULL are of no use further up.
type rejection func(columns expr.Set) bool

func rejectsNothing(expr.Set) bool { return false }

// reduceOuterJoins makes an inner join of each left join whose row of NULLs is rejected anyway. A full join is a
// union, and loses the branch that is rejected.
func (r *rewriter) reduceOuterJoins(q Query) Query { return r.reduceQuery(q, rejectsNothing) }

func (r *rewriter) reduceQuery(q Query, rejects rejection) Query {
	names := r.newRenaming()
	return Query{r.reduce(q.Rel, rejects, names), names.apply.all(q.Outputs)}
}

func (r *rewriter) reduce(rel Rel, rejects rejection, names renaming) Rel {
	switch rel := rel.(type) {
	case *Join:
		return r.mapRel(r.reduceJoin(rel, rejects, names), unchanged, names.apply)
	case *Union:
		return r.reduceUnion(rel, rejects)
	case *Aggregate: // a row goes only with its whole group
		if len(rel.Keys) > 0 {
			rejects = r.through(rejects, rel.Columns, Exprs(rel.Keys))
		} else {
			rejects = rejectsNothing
		}
	case *Limit, *Window, *Recursive:
		rejects = rejectsNothing
	}
	return r.mapRel(rel, func(input Rel) Rel { return r.reduce(input, rejects, names) }, names.apply)
}

// rejecting adds to what is rejected the rows that cannot pass the conditions.
func (r *rewriter) rejecting(rejects rejection, conditions []*expr.Expr) rejection {
	return func(columns expr.Set) bool {
		return slices.ContainsFunc(conditions, func(e *expr.Expr) bool {
			r.spend(e.Size())
			return r.RejectsNulls(e, columns)
		}) || rejects(columns)
	}
}

// through returns what is rejected of the rows from which some columns are computed.
func (r *rewriter) through(rejects rejection, ids []expr.ID, definitions []*expr.Expr) rejection {
	return func(columns expr.Set) bool {
		var nulls []expr.ID
		for i, e := range definitions {
			r.spend(e.Size())
			if (assumption{Plan: r.Plan, null: columns}).outcomes(e) == givesNull {
				nulls = append(nulls, ids[i])
			}
		}
		return len(nulls) > 0 && rejects(expr.SetOf(nulls...))
	}
}

func (r *rewriter) reduceJoin(j *Join, rejects rejection, names renaming) *Join {
	items, where := slices.Clone(j.Items), j.Where
	rejects = r.rejecting(rejects, j.Where)
	for i, item := range slices.Backward(items) { // an ON clause reads only the items before it
		if item.Left && rejects(r.columnsOf(item)) {
			items[i] = Item{Rel: item.Rel, Ordinal: item.Ordinal}
			where = slices.Concat(item.On, where) // first, since it may guard the others
			rejects = r.rejecting(rejects, item.On)
			names.by[item.Present] = one
		}
	}
	for i, item := range items {
		if item.Left {
			items[i].Rel = r.reduce(item.Rel, r.rejecting(rejectsNothing, item.On), names)
		} else {
			items[i].Rel = r.reduce(item.Rel, rejects, names)
		}
	}
	return j.with(items, where)
}

// columnsOf returns the columns that an item adds to a join.
func (p *Plan) columnsOf(item Item) expr.Set {
	if item.Left {
		return p.Defines(item.Rel).Union(expr.Set{item.Present})
	}
	return p.Defines(item.Rel)
}

func (r *rewriter) reduceUnion(u *Union, rejects rejection) *Union {
	var inputs []Query
	for _, input := range u.Inputs {
		if within := r.through(rejects, u.Columns, input.Outputs); !within(nil) {
			inputs = append(inputs, r.reduceQuery(input, within))
		}
	}
	if len(inputs) == 0 {
		return u
	}
	return u.with(inputs)
}
