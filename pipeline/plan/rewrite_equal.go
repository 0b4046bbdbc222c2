package plan

import (
	"maps"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// operand is a column as a comparison sees it. Comparisons apply no affinity, so equality under one collation is
// transitive. But the other side has been converted to suit the column, and a seek relies on that.
type operand struct {
	id        expr.ID
	affinity  value.Affinity // one for all that are numeric
	collation *value.Collation
}

func operandOf(column *expr.Expr, by *value.Collation) operand {
	return operand{column.ID, min(column.Affinity, value.NumericAffinity), by}
}

// givens are the values that conditions have fixed columns to.
type givens map[operand]*expr.Expr

// of returns what can stand for e in a comparison under a collation, or nil.
func (g givens) of(e *expr.Expr, by *value.Collation) *expr.Expr {
	if e.Op != expr.Column {
		return nil
	}
	given := g[operandOf(e, by)]
	if given == nil {
		given = g[operandOf(e, nil)] // what is equal under BINARY is so under any collation
	}
	if given != nil && e.Affinity == value.BlobAffinity { // which says that a TEXT column does not convert it
		return comparedAs(given, selected(e.Traits))
	}
	return given
}

// carryEqualities compares with a constant, a parameter or an outer column in place of a column that equals it. In
// a.x = ? AND b.x = a.x, each table then has a condition of its own, and a subquery in place of b is no longer correlated.
func (r *rewriter) carryEqualities(q Query) Query {
	var walk func(Rel) Rel
	walk = func(rel Rel) Rel {
		if j, ok := rel.(*Join); ok {
			rel = r.carryInJoin(j)
		}
		return r.mapRel(rel, walk, unchanged)
	}
	return Query{walk(q.Rel), q.Outputs}
}

func (r *rewriter) carryInJoin(j *Join) *Join {
	var inner expr.Set
	for _, item := range j.Items {
		if !item.Left {
			inner = inner.Union(r.Defines(item.Rel))
		}
	}
	known, items := givens{}, slices.Clone(j.Items)
	where := r.carry(j, j.Where, inner, known)
	for i, item := range items {
		if item.Left { // what it finds for a row that WHERE rejects does not matter
			items[i].On = r.carry(j, item.On, r.Defines(item.Rel), maps.Clone(known))
		}
	}
	return j.with(items, withoutRepeats(slices.Concat(where, r.onGivens(j, where, known))))
}

// onGivens returns what the conditions on fixed columns ask of the values that they are fixed to. In x = ? AND
// x IN (1, 2), the argument alone may then show that there is nothing to read.
func (r *rewriter) onGivens(j *Join, conditions []*expr.Expr, known givens) (tests []*expr.Expr) {
	if len(known) == 0 {
		return nil
	}
	for _, e := range conditions {
		c := r.againstGivens(e, r.Defines(j))
		if c == nil {
			continue
		}
		if given := known.of(c.Args[0], c.By); given != nil && !expr.Equal(given, c.Args[1]) && !expr.Equal(c.Args[1], null) {
			tests = append(tests, withFirst(c, given))
		}
	}
	return tests
}

// againstGivens returns e with the column first, if it compares a column with values that read none of a join.
func (r *rewriter) againstGivens(e *expr.Expr, joined expr.Set) *expr.Expr {
	candidates := spellings(e)
	if e.Op == expr.In {
		candidates = []*expr.Expr{e}
	}
	for _, c := range candidates {
		if c.Args[0].Op == expr.Column && !Mentions(c.Args[1:]...).Meets(joined) && !r.HasSubquery(c) && !r.mayFail(c) {
			return c
		}
	}
	return nil
}

func withFirst(e, first *expr.Expr) *expr.Expr {
	return withArgs(e, append([]*expr.Expr{first}, e.Args[1:]...))
}

// carry rewrites some conditions of a join, and adds to known what they fix the given columns to.
func (r *rewriter) carry(j *Join, conditions []*expr.Expr, columns expr.Set, known givens) []*expr.Expr {
	for size := -1; size < len(known); {
		size = len(known)
		for _, e := range conditions {
			r.learn(known, e, columns, r.Defines(j))
		}
		if len(known) > 0 {
			conditions = r.substitution(j, known).all(conditions)
		}
	}
	return conditions
}

// learn notes a condition that equates one of the columns with a value that is the same for all rows of a join.
func (r *rewriter) learn(known givens, e *expr.Expr, columns, joined expr.Set) {
	if e.Op != expr.Eq && e.Op != expr.Is {
		return
	}
	for i, column := range e.Args {
		given := e.Args[1-i]
		if column.Op != expr.Column || !columns.Has(column.ID) || given.Reads(joined) || r.HasSubquery(given) || r.mayFail(given) {
			continue
		}
		if at := operandOf(column, e.By); known[at] == nil && !expr.Equal(given, null) {
			known[at] = given
		}
	}
}

// substitution leaves alone the comparisons that read just one item, since its indexes may depend on their spelling.
func (r *rewriter) substitution(j *Join, known givens) exprFunc {
	fixed := map[expr.ID]bool{}
	for at, given := range known {
		// A subquery that read an outer column in place of the join's could no longer be started from.
		fixed[at.id] = fixed[at.id] || !slices.ContainsFunc(Mentions(given), func(id expr.ID) bool { return int(id) >= r.Params })
	}
	replace := func(e *expr.Expr) *expr.Expr {
		if !e.Op.IsComparison() {
			return e
		}
		for i, column := range e.Args {
			if given := known.of(column, e.By); given != nil {
				args := slices.Clone(e.Args)
				args[i] = given
				return withArgs(e, args)
			}
		}
		return e
	}
	inSubquery := r.deeply(func(id expr.ID) bool { return fixed[id] }, replace)
	return r.bottomUp(func(e *expr.Expr) *expr.Expr {
		switch {
		case r.subqueryOf(e) != nil:
			return inSubquery(e)
		case e.Op.IsComparison() && len(r.itemsRead(j, e)) > 1:
			return replace(e)
		}
		return e
	})
}

// itemsRead returns the positions of the items that e reads.
func (r *rewriter) itemsRead(j *Join, e *expr.Expr) (positions []int) {
	r.spend(e.Size() + len(j.Items))
	refs := r.Refs(e)
	for i, item := range j.Items {
		if refs.Meets(r.Defines(item.Rel)) || item.Left && refs.Has(item.Present) {
			positions = append(positions, i)
		}
	}
	return positions
}
