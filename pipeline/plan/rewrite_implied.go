package plan

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
)

// addImplied gives each join the conditions on single items that follow from its others.
func (r *rewriter) addImplied(q Query) Query {
	var walk func(Rel) Rel
	walk = func(rel Rel) Rel {
		rel = r.mapRel(rel, walk, unchanged)
		j, ok := rel.(*Join)
		if !ok || len(j.Items) < 2 {
			return rel
		}
		implied := r.fromDisjunctions(j)
		implied = append(implied, r.acrossEqualities(j, slices.Concat(j.Where, implied))...)
		if len(implied) == 0 {
			return j
		}
		written := withoutRepeats(slices.Clone(j.Where))
		return &Join{Items: j.Items, Where: j.Where, Implied: withoutRepeats(append(written, implied...))[len(written):]}
	}
	return Query{walk(q.Rel), q.Outputs}
}

// fromDisjunctions returns, for each OR over several items, what it asks of each item alone.
func (r *rewriter) fromDisjunctions(j *Join) (implied []*expr.Expr) {
	for _, e := range j.Where {
		if e.Op != expr.Or {
			continue
		}
		read := r.itemsRead(j, e)
		for _, at := range read {
			if len(read) == 1 || j.Items[at].Left {
				continue
			}
			if own := r.weakened(j, e, at); own != nil {
				implied = assumption{Plan: r.Plan}.appendConjuncts(implied, own)
			}
		}
	}
	return implied
}

// weakened returns a condition on one item that follows from e, or nil.
func (r *rewriter) weakened(j *Join, e *expr.Expr, item int) *expr.Expr {
	if e.Op != expr.And && e.Op != expr.Or {
		if slices.Equal(r.itemsRead(j, e), []int{item}) && !r.HasSubquery(e) && !r.mayFail(e) {
			return e
		}
		return nil
	}
	left, right := r.weakened(j, e.Args[0], item), r.weakened(j, e.Args[1], item)
	switch {
	case left != nil && right != nil:
		return expr.New(e.Op, left, right)
	case e.Op == expr.Or:
		return nil
	case left != nil:
		return left
	}
	return right
}

// acrossEqualities returns the ranges and lists among some conditions, for each column that equals theirs.
func (r *rewriter) acrossEqualities(j *Join, conditions []*expr.Expr) (implied []*expr.Expr) {
	equals := map[operand][]*expr.Expr{}
	for _, e := range j.Where {
		if e.Op != expr.Eq || e.Args[0].Op != expr.Column || e.Args[1].Op != expr.Column || r.HasSubquery(e) {
			continue
		}
		left, right := operandOf(e.Args[0], e.By), operandOf(e.Args[1], e.By)
		read := r.itemsRead(j, e)
		if left.affinity == right.affinity && len(read) == 2 && !j.Items[read[0]].Left && !j.Items[read[1]].Left {
			equals[left] = append(equals[left], e.Args[1])
			equals[right] = append(equals[right], e.Args[0])
		}
	}
	if len(equals) == 0 {
		return nil
	}
	for _, e := range conditions {
		bounded := r.againstGivens(e, r.Defines(j))
		if bounded == nil || e.Op != expr.In && (e.Op < expr.Lt || e.Op > expr.Ge) {
			continue
		}
		class := []*expr.Expr{bounded.Args[0]}
		for i := 0; i < len(class); i++ { // it grows meanwhile
			for _, column := range equals[operandOf(class[i], e.By)] {
				r.spend(len(class) + e.Size())
				if !slices.ContainsFunc(class, func(member *expr.Expr) bool { return member.ID == column.ID }) {
					class = append(class, column)
					implied = append(implied, withFirst(bounded, column))
				}
			}
		}
	}
	return implied
}
