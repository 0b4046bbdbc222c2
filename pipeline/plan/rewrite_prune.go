package plan

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
)

// demand is what a query makes of a relation's rows.
type demand struct {
	columns expr.Set // that it reads
	asSet   bool     // it does not matter how often a row comes
	padded  bool     // a row of NULLs may stand in for the rows, so a column cannot give way to an expression
}

// prune does away with the joins and groups that add nothing to what a query reads.
func (r *rewriter) prune(q Query) Query { return r.pruneQuery(q, len(q.Outputs) == 0) }

func (r *rewriter) pruneQuery(q Query, asSet bool) Query {
	names := r.newRenaming()
	return Query{r.pruneRel(q.Rel, demand{columns: r.Refs(q.Outputs...), asSet: asSet}, names), names.apply.all(q.Outputs)}
}

func (r *rewriter) pruneRel(rel Rel, d demand, names renaming) Rel {
	switch rel := rel.(type) {
	case *Join:
		return r.mapRel(r.pruneJoin(rel, d, names), unchanged, names.apply)
	case *Aggregate:
		return r.pruneAggregate(rel, d, names)
	case *Union:
		return r.pruneUnion(rel, d)
	case *Order:
		d.columns = d.columns.Union(r.Refs(Exprs(rel.Terms)...))
	case *Limit:
		d.asSet = false
	case *Expand:
		d.columns = d.columns.Union(r.Refs(slices.Concat(rel.Args, rel.On)...))
	case *Window:
		_, exprs, _ := rel.parts()
		d.columns, d.asSet = d.columns.Union(r.Refs(exprs...)), false
	case *Recursive:
		d = demand{columns: expr.SetOf(slices.Concat(rel.Base.Columns, rel.Step.Columns)...), asSet: rel.Keys != nil}
	}
	return r.mapRel(rel, func(input Rel) Rel { return r.pruneRel(input, d, names) }, names.apply)
}

func (r *rewriter) pruneUnion(u *Union, d demand) Rel {
	return u.with(each(u.Inputs, func(input Query) Query {
		outputs := slices.Clone(input.Outputs)
		for i, id := range u.Columns {
			if !d.columns.Has(id) {
				outputs[i] = null
			}
		}
		if pruned := r.pruneQuery(Query{input.Rel, outputs}, d.asSet); pruned.Rel != input.Rel {
			return pruned
		}
		return input
	}, Query.same))
}

func (r *rewriter) pruneJoin(j *Join, d demand, names renaming) *Join {
	items, where := slices.Clone(j.Items), j.Where
	for i, item := range slices.Backward(j.Items) { // an ON clause reads only the items before it
		if !item.Left {
			continue
		}
		own, matches := r.columnsOf(item), &Join{Items: []Item{{Rel: item.Rel, Ordinal: item.Ordinal}}, Where: item.On}
		readers := slices.DeleteFunc(slices.Clone(where), func(e *expr.Expr) bool {
			r.spend(e.Size())
			return !r.Refs(e).Meets(own)
		})
		switch {
		case d.columns.Meets(own), slices.ContainsFunc(readers, func(e *expr.Expr) bool { return !r.asksForNoMatch(e, item, matches) }):
			d.columns = d.columns.Union(r.Refs(item.On...))
		case len(readers) > 0:
			items = slices.Delete(items, i, i+1)
			where = slices.DeleteFunc(slices.Clone(where), func(e *expr.Expr) bool { return slices.Contains(readers, e) })
			where = append(where, expr.New(expr.Not, r.subquery(matches, nil)))
		case d.asSet || r.agreeing(matches, nil).identifies(matches, nil):
			items = slices.Delete(items, i, i+1)
		default:
			d.columns = d.columns.Union(r.Refs(item.On...))
		}
	}
	d.columns = d.columns.Union(r.Refs(where...))
	for i, item := range items {
		items[i].Rel = r.pruneRel(item.Rel, demand{d.columns, d.asSet, d.padded || item.Left}, names)
	}
	return j.with(items, where)
}

// asksForNoMatch reports whether a condition holds for a left join's row of NULLs, and for none of its matches.
func (r *rewriter) asksForNoMatch(e *expr.Expr, item Item, matches *Join) bool {
	matched := assumption{Plan: r.Plan, notNull: r.notNullIn(matches).Intersect(r.Defines(item.Rel))}
	unmatched := assumption{Plan: r.Plan, null: r.columnsOf(item)}
	computed := r.bottomUp(func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.Column && e.ID == item.Present {
			return one
		}
		return e
	})
	return unmatched.outcomes(e) == givesTrue && matched.fails(computed(e))
}

func (r *rewriter) pruneAggregate(a *Aggregate, d demand, names renaming) Rel {
	// Other columns come from the row that has a min or max, so that matters even if it is not read.
	calls := slices.DeleteFunc(slices.Clone(a.Calls), func(c Call) bool { return !d.columns.Has(c.ID) && c.Function != expr.AggFirst })
	if len(calls) < len(a.Calls) {
		fewer := *a
		fewer.Calls = calls
		a = &fewer
	}
	_, exprs, _ := a.parts()
	rows := demand{
		columns: d.columns.Union(r.Refs(exprs...)),
		asSet:   !slices.ContainsFunc(calls, func(c Call) bool { return c.Function != expr.AggFirst && c.Distinct == nil }),
		padded:  d.padded || len(a.Keys) == 0,
	}
	a = r.mapRel(a, func(input Rel) Rel { return r.pruneRel(input, rows, names) }, names.apply).(*Aggregate)
	for _, id := range a.Columns { // the groups still give it, even if their input no longer does
		delete(names.by, id)
	}
	if len(a.Calls) > 0 || len(a.Keys) == 0 || d.padded && !a.keysAreColumns() {
		return a
	}
	_, exprs, _ = a.parts()
	for _, id := range d.columns {
		exprs = append(exprs, names.apply(expr.Ref(id, "", expr.Traits{})))
	}
	single := r.oneRowEach(a, r.Refs(exprs...))
	if single == nil {
		return a
	}
	names.ungroup(a)
	if a.Distinct {
		return single
	}
	return &Order{single, a.Keys} // as SQLite gives groups
}

func (a *Aggregate) keysAreColumns() bool {
	return slices.EqualFunc(a.Keys, a.Columns, func(key expr.Term, id expr.ID) bool { return key.Expr.Op == expr.Column && key.Expr.ID == id })
}

// oneRowEach returns the input of groups with one row for each group, or nil. The items of a join that would add more
// rows become an EXISTS, unless they are read.
func (r *rewriter) oneRowEach(a *Aggregate, read expr.Set) Rel {
	j, ok := a.Input.(*Join)
	if !ok {
		j = &Join{Items: []Item{{Rel: a.Input}}}
	}
	r.spend(len(j.Items) * (len(j.Where) + len(a.Keys)))
	single := r.agreeing(j, a.Keys).identifiedItems(j, nil)
	if !slices.Contains(single, false) {
		return a.Input
	}
	rest := j
	for i, item := range j.Items {
		if single[i] || !r.Defines(rest).Meets(r.columnsOf(item)) {
			continue
		}
		rest = r.semiJoin(rest, r.connected(rest, item, read), read)
		if rest == nil {
			return nil
		}
	}
	return rest
}

// connected returns the columns of an item, and of the unread items that a chain of conditions ties to it.
func (r *rewriter) connected(j *Join, first Item, read expr.Set) expr.Set {
	var ties []expr.Set
	for _, e := range j.Where {
		ties = append(ties, r.Refs(e))
	}
	for _, item := range j.Items {
		ties = append(ties, r.Refs(item.On...).Union(r.columnsOf(item)))
	}
	columns := r.columnsOf(first)
	for size := 0; size < len(columns); {
		size = len(columns)
		r.spend(len(j.Items) * len(ties))
		for _, item := range j.Items {
			own := r.columnsOf(item)
			if !own.Meets(read) && slices.ContainsFunc(ties, func(tie expr.Set) bool { return tie.Meets(own) && tie.Meets(columns) }) {
				columns = columns.Union(own)
			}
		}
	}
	return columns
}

// semiJoin moves the items that give some columns into an EXISTS. It returns nil if they are read, or tied to the rest
// by more than equalities: the planner could then no longer start from them.
func (r *rewriter) semiJoin(j *Join, moved, read expr.Set) *Join {
	inner, outer := &Join{}, &Join{}
	kept := r.Defines(j).Minus(moved)
	for _, item := range j.Items {
		side, other := outer, moved
		if r.columnsOf(item).Meets(moved) {
			side, other = inner, kept
		}
		if item.Left && (len(side.Items) == 0 || r.Refs(item.On...).Meets(other)) {
			return nil
		}
		side.Items = append(side.Items, item)
	}
	for _, e := range j.Where {
		switch refs := r.Refs(e); {
		case !refs.Meets(moved):
			outer.Where = append(outer.Where, e)
		case refs.Meets(kept) && !r.equates(e, moved, kept), r.mayFail(e): // what stays may be its guard
			return nil
		default:
			inner.Where = append(inner.Where, e)
		}
	}
	if len(outer.Items) == 0 || read.Meets(moved) {
		return nil
	}
	outer.Where = append(outer.Where, r.subquery(inner, nil))
	return outer
}

// equates reports whether e is an equality with each of two sets of columns on a side of its own.
func (r *rewriter) equates(e *expr.Expr, a, b expr.Set) bool {
	return (e.Op == expr.Eq || e.Op == expr.Is) && slices.ContainsFunc(spellings(e), func(e *expr.Expr) bool {
		return !r.Refs(e.Args[0]).Meets(b) && !r.Refs(e.Args[1]).Meets(a)
	})
}
