package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// conditions is a filter without subqueries, sorted by how an index can use it.
type conditions struct {
	own      expr.Set
	constant []*expr.Expr // on the row alone
	possible []*expr.Expr // on the arguments alone
	equal    []comparison // of the row with arguments; those that can fail come last
	fixed    []comparison // of the row with constants; these are among constant too
	residual []*expr.Expr // the rest
}

// comparison is a condition that compares an expression of the row with one that has none of it.
type comparison struct {
	whole      *expr.Expr
	op         expr.Op // with the row on the left
	row, other *expr.Expr
}

func asComparison(e *expr.Expr, own expr.Set) (comparison, bool) {
	if !e.Op.IsComparison() || e.Op == expr.Ne || e.Op == expr.IsNot || !e.Reads(own) {
		return comparison{}, false
	}
	for _, c := range []comparison{{e, e.Op, e.Args[0], e.Args[1]}, {e, e.Op.Mirrored(), e.Args[1], e.Args[0]}} {
		if row := plan.Mentions(c.row); len(row) > 0 && row.Within(own) && !plan.Mentions(c.other).Meets(own) {
			return c, true
		}
	}
	return comparison{}, false
}

// comparing returns a comparison whose operands need no conversion.
func comparing(op expr.Op, x, y *expr.Expr, by *value.Collation) *expr.Expr {
	e := expr.New(op, x, y)
	e.By = by
	return e
}

func (c comparison) isEquality() bool { return c.op == expr.Eq || c.op == expr.Is }

func (c comparison) term() expr.Term {
	return expr.Term{Expr: c.row, Term: key.Term{Collation: c.whole.By}}
}

// on reports whether an index's term can answer the comparison. A seek in SQLite gives the sought value
// the term's affinity, which must then be what the comparison did: not so for +a, or for TEXT against an
// untyped column.
func (c comparison) on(t expr.Term) bool {
	affinity := min(t.Expr.Affinity, value.NumericAffinity)
	return sameTerm(c.term(), t) && min(c.row.Affinity, value.NumericAffinity) == affinity &&
		(affinity != value.TextAffinity || c.other.Affinity != value.BlobAffinity)
}

// sameTerm ignores direction.
func sameTerm(a, b expr.Term) bool { return a.Collation == b.Collation && expr.Equal(a.Expr, b.Expr) }

func hasTerm(list []expr.Term, t expr.Term) bool {
	return slices.ContainsFunc(list, func(other expr.Term) bool { return sameTerm(other, t) })
}

func rowTerms(list []comparison) []expr.Term { return mapped(list, comparison.term) }

func (b *builder) classify(filter []*expr.Expr, own expr.Set) conditions {
	c := conditions{own: own}
	for _, e := range filter {
		refs := plan.Mentions(e)
		compared, ok := asComparison(e, own)
		switch equality := ok && compared.isEquality(); {
		case !refs.Meets(own):
			c.possible = append(c.possible, e)
		case refs.Within(own):
			c.constant = append(c.constant, e)
			if equality && compared.other.Op == expr.Const {
				c.fixed = append(c.fixed, compared)
			}
		case equality:
			c.equal = append(c.equal, compared)
		default:
			c.residual = append(c.residual, e)
		}
	}
	// An error in a bucket's term reaches all partitions that agree on the terms before it.
	fallible, safe := partition(c.equal, func(compared comparison) bool { return compared.row.CanFail() })
	c.equal = append(safe, fallible...)
	return c
}

// asWritten merges two parts of a filter in its own order, in which a condition may guard those after it.
func asWritten(filter, a, b []*expr.Expr) []*expr.Expr {
	merged, _ := partition(filter, func(e *expr.Expr) bool { return slices.Contains(a, e) || slices.Contains(b, e) })
	return merged
}

// equalityOn returns the equality that fixes a term.
func (c conditions) equalityOn(t expr.Term) (comparison, bool) {
	for _, compared := range slices.Concat(c.equal, c.fixed) {
		if compared.on(t) {
			return compared, true
		}
	}
	return comparison{}, false
}

// varying drops from an order constants, the terms that an equality fixes, and repeats.
func (c conditions) varying(order []expr.Term) (rest []expr.Term) {
	for _, t := range order {
		if _, fixed := c.equalityOn(t); !fixed && t.Expr.Varies() && !hasTerm(rest, t) {
			rest = append(rest, t)
		}
	}
	return rest
}

// ranged returns a term that an argument bounds.
func (c conditions) ranged() (term expr.Term, found bool) {
	for _, e := range c.residual {
		e.Any(func(e *expr.Expr) bool {
			compared, ok := asComparison(e, c.own)
			if !found && ok && c.bounds([]expr.Term{compared.term()}) {
				term = compared.term()
				found = true
			}
			return found
		})
	}
	return term, found
}

// bounds reports whether arguments confine the rows to a range in this order.
func (c conditions) bounds(order []expr.Term) bool { return boundsOf(c.residual, order, c.own) != nil }

// selection returns how partitions select from an index whose buckets are the given equalities.
func (c conditions) selection(equal []comparison, order []expr.Term) Selection {
	s := Selection{
		Bucket: rowTerms(equal), Order: order, Wanted: wantedTerms(equal),
		Possible: slices.Clip(c.possible), Residual: c.residual, Bounds: boundsOf(c.residual, order, c.own),
	}
	for _, compared := range equal {
		if compared.op == expr.Eq {
			s.Possible = append(s.Possible, expr.New(expr.IsNot, compared.other, null))
		}
	}
	s.where = slices.Concat(mapped(c.equal, func(c comparison) *expr.Expr { return comparing(c.op, c.row, c.other, c.whole.By) }), c.constant, c.possible, c.residual)
	s.by = order
	s.unrouted = len(equal) == 0 && s.Bounds == nil && !plan.Mentions(c.residual...).Within(c.own)
	return s
}

// wantedTerms returns the sides of equalities that have none of the row.
func wantedTerms(equal []comparison) []expr.Term {
	return mapped(equal, func(c comparison) expr.Term { return expr.Term{Expr: c.other, Term: c.term().Term} })
}
