package plan

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
)

// agreement is what two rows of a relation are known to have in common. It grows by unique keys and equalities.
type agreement struct {
	*Plan
	open  expr.Set    // the columns in which they may differ
	alike []expr.Term // what is equal in both, under the term's collation
}

// agreeing returns the agreement of rows that are equal under some terms.
func (p *Plan) agreeing(rel Rel, terms []expr.Term) *agreement {
	a := &agreement{Plan: p, open: p.Defines(rel)}
	for _, t := range terms {
		a.add(t)
	}
	return a
}

func (a *agreement) add(t expr.Term) {
	a.alike = append(a.alike, t)
	if t.Expr.Op == expr.Column && t.Exact() {
		a.open = a.open.Minus(expr.Set{t.Expr.ID})
	}
}

func (a *agreement) has(t expr.Term) bool {
	return !a.Refs(t.Expr).Meets(a.open) || slices.ContainsFunc(a.alike, func(known expr.Term) bool {
		return (known.Collation == nil || known.Collation == t.Collation) && expr.Equal(known.Expr, t.Expr)
	})
}

// identifies reports whether the two rows are one row of rel, given that the columns in notNull are not NULL.
func (a *agreement) identifies(rel Rel, notNull expr.Set) (same bool) {
	switch rel := rel.(type) {
	case *Scan:
		same = a.hasKey(rel.Locator, notNull.Union(a.notNullIn(rel))) || slices.ContainsFunc(rel.Indexes, func(index Index) bool {
			return index.Unique && index.Where == "" && a.hasKey(index.Keys, notNull.Union(a.notNullIn(rel)))
		})
	case *Join:
		same = !slices.Contains(a.identifiedItems(rel, notNull), false)
	case *Aggregate:
		same = true
		for i, key := range rel.Keys {
			same = same && a.has(expr.Term{Expr: expr.Ref(rel.Columns[i], "", expr.Traits{}), Term: key.Term})
		}
	case *Search:
		same = a.has(expr.Term{Expr: rel.Rowid})
	case *Window:
		same = a.identifies(rel.Input, notNull)
	case *Order:
		same = a.identifies(rel.Input, notNull)
	case *Limit:
		same = expr.Equal(rel.Count, one) || a.identifies(rel.Input, notNull)
	}
	if same {
		a.open = a.open.Minus(a.Defines(rel))
	}
	return same
}

// hasKey reports whether the rows agree on a unique key. Such a key may repeat where it holds NULL.
func (a *agreement) hasKey(key []expr.Term, notNull expr.Set) bool {
	return !slices.ContainsFunc(key, func(t expr.Term) bool {
		return !a.has(t) || assumption{Plan: a.Plan, notNull: notNull}.nullable(t.Expr)
	})
}

// identifiedItems reports, for each item of a join, whether both rows have one and the same row of it.
func (a *agreement) identifiedItems(j *Join, notNull expr.Set) []bool {
	notNull = notNull.Union(a.notNullIn(j))
	same, equalities := make([]bool, len(j.Items)), j.Where
	for grown := true; grown; {
		before := len(equalities)
		equalities = slices.DeleteFunc(slices.Clone(equalities), a.follow)
		grown = len(equalities) < before
		for i, item := range j.Items {
			if !same[i] && a.identifiesItem(item, notNull) {
				same[i], grown = true, true
			}
		}
	}
	return same
}

// follow learns from an equality with one side agreed on, and reports whether the condition is then of no more use.
func (a *agreement) follow(e *expr.Expr) bool {
	if e.Op != expr.Eq && e.Op != expr.Is {
		return true
	}
	left, right := expr.Term{Expr: e.Args[0]}, expr.Term{Expr: e.Args[1]}
	left.Collation, right.Collation = e.By, e.By
	switch {
	case a.has(left):
		a.add(right)
	case a.has(right):
		a.add(left)
	default:
		return false
	}
	return true
}

func (a *agreement) identifiesItem(item Item, notNull expr.Set) bool {
	if !item.Left {
		return a.identifies(item.Rel, notNull)
	}
	// If they agree on what it is matched with, either both rows have a match or neither has.
	matches := &Join{Items: []Item{{Rel: item.Rel}}, Where: item.On}
	if a.Free(matches).Meets(a.open) || !a.identifies(matches, nil) {
		return false
	}
	a.open = a.open.Minus(expr.Set{item.Present})
	return true
}
