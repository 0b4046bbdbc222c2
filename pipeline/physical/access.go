package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage/table"
)

// access is a way to read a table through one of its declared indexes, or in its own order.
type access struct {
	index   *plan.Index  // nil for the rowid
	seek    []comparison // the equalities on the index's first terms
	rest    []expr.Term  // the order of the rows that they leave, down to the locator
	unique  bool         // they leave one row at most
	seeksBy bool         // an argument is among them
	ranged  bool         // a condition bounds the first of rest
	served  int          // how many terms of the wanted order are those of rest
	sorts   bool         // that is all of them
}

// path returns the way along an access, for rows that have the given columns and are in the given order.
func (a access) path(scan *plan.Scan, columns []int, order []expr.Term) table.Path {
	path := table.Path{First: scan.Columns[0].ID, Columns: columns, Equal: rowTerms(a.seek), Order: order, Sought: len(order)}
	if a.index != nil {
		path.Index, path.Keys = a.index.Index, a.index.Keys
	}
	return path
}

// nullable reports whether an expression over a table can be NULL.
func nullable(scan *plan.Scan, e *expr.Expr) bool {
	at := position(scan, e)
	return at < 0 || !scan.Table.Columns[at].NotNull
}

// position returns the table's column that e is, or -1.
func position(scan *plan.Scan, e *expr.Expr) int {
	if at := int(e.ID - scan.Columns[0].ID); e.Op == expr.Column && at >= 0 && at < len(scan.Columns) {
		return at
	}
	return -1
}

// narrows reports whether the access leaves out some of the table.
func (a access) narrows() bool { return len(a.seek) > 0 || a.ranged || a.isPartial() }

func (a access) isPartial() bool { return a.index != nil && a.index.Where != "" }

// conditions returns those that hold for every row that the access passes over.
func (a access) conditions(c conditions) []*expr.Expr {
	list := mapped(a.seek, func(c comparison) *expr.Expr { return c.whole })
	for _, e := range slices.Concat(c.constant, c.residual) {
		if boundsOf([]*expr.Expr{e}, a.rest, c.own) != nil {
			list = append(list, e)
		}
	}
	if a.isPartial() {
		list = append(list, slices.DeleteFunc(slices.Clone(a.index.Condition), func(e *expr.Expr) bool {
			return slices.ContainsFunc(list, func(given *expr.Expr) bool { return expr.Equal(given, e) })
		})...)
	}
	return list
}

// has reports whether the access has some columns without a look at the table.
func (a access) has(scan *plan.Scan, columns []int) bool {
	return a.index == nil || a.index.Primary && scan.Table.Rowid < 0 || !slices.ContainsFunc(columns, func(at int) bool {
		return !slices.ContainsFunc(slices.Concat(a.index.Keys, scan.Locator), func(t expr.Term) bool { return position(scan, t.Expr) == at })
	})
}

// accesses lists the ways to read the rows that pass c, given an order without fixed terms.
func (b *builder) accesses(scan *plan.Scan, c conditions, order []expr.Term) []access {
	var list []access
	if scan.Table.Rowid >= 0 {
		list = append(list, newAccess(scan, nil, c, order))
	}
	for i, index := range scan.Indexes {
		if index.Refused || slices.ContainsFunc(index.Condition, func(e *expr.Expr) bool { return !b.implies(c, e) }) {
			continue
		}
		a := newAccess(scan, &scan.Indexes[i], c, order)
		if own := index.Primary && scan.Table.Rowid < 0; own {
			list = slices.Insert(list, 0, a)
		} else if a.narrows() || a.served > 0 {
			list = append(list, a)
		}
	}
	return list
}

func newAccess(scan *plan.Scan, index *plan.Index, c conditions, order []expr.Term) access {
	a, keys := access{index: index, unique: index == nil || index.Unique}, scan.Locator
	if index != nil {
		keys = index.Keys
	}
	for _, t := range keys {
		compared, ok := c.equalityOn(t)
		if !ok {
			break
		}
		a.seek = append(a.seek, compared)
		a.seeksBy = a.seeksBy || compared.other.Op != expr.Const
		a.unique = a.unique && (compared.op == expr.Eq || !nullable(scan, t.Expr))
	}
	a.unique = a.unique && len(a.seek) == len(keys)
	if a.unique {
		a.sorts = true
		return a
	}
	a.rest = c.varying(slices.Concat(keys[len(a.seek):], scan.Locator))
	if len(order) > 0 && len(a.rest) > 0 && sameTerm(order[0], a.rest[0]) && order[0].Desc != a.rest[0].Desc {
		for i := range a.rest {
			a.rest[i].Desc = !a.rest[i].Desc
		}
	}
	for i, t := range order {
		if i == len(a.rest) || !sameTerm(t, a.rest[i]) {
			break
		}
		// A reader can go through each term in either direction, and take its NULLs first or last.
		a.rest[i].Desc, a.rest[i].NullsHigh, a.served = t.Desc, t.NullsHigh && nullable(scan, t.Expr), i+1
	}
	a.sorts = a.served == len(order) || identifies(slices.Concat(rowTerms(a.seek), order[:a.served]), scan)
	a.ranged = boundsOf(slices.Concat(c.constant, c.residual), a.rest, c.own) != nil
	return a
}

// rank is greatest for the access that is likely to read least. Order counts only for a consumer that may stop early.
func (a access) rank(lazy bool) []int {
	return []int{
		count(a.unique), count(a.seeksBy), count(lazy && a.served > 0 && a.sorts), len(a.seek), count(a.ranged), count(a.isPartial()),
		count(lazy && a.served > 0), count(len(a.seek) > 0 && a.sorts),
	}
}

func best(list []access, lazy bool) access {
	return slices.MaxFunc(list, func(a, b access) int { return slices.Compare(a.rank(lazy), b.rank(lazy)) })
}

// contenders returns, the likeliest first, the accesses that no other beats whatever the rows are.
func contenders(list []access, c conditions, lazy bool) (kept []access) {
	slices.SortStableFunc(list, func(a, b access) int { return slices.Compare(b.rank(lazy), a.rank(lazy)) })
	for _, a := range list {
		beats := func(other access) bool {
			applied := other.conditions(c)
			narrower := !slices.ContainsFunc(a.conditions(c), func(e *expr.Expr) bool { return !slices.Contains(applied, e) })
			return other.unique || narrower && (!lazy || other.sorts || !a.sorts && other.served >= a.served)
		}
		if !slices.ContainsFunc(kept, beats) {
			kept = append(kept, a)
		}
	}
	return kept
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// keyTerms completes an order to a row's key. The first sought of its terms are enough to tell rows apart.
func keyTerms(scan *plan.Scan, c conditions, order []expr.Term) (terms []expr.Term, sought int) {
	for _, t := range c.varying(slices.Concat(order, scan.Locator)) {
		terms = append(terms, t)
		if identifies(slices.Concat(rowTerms(slices.Concat(c.equal, c.fixed)), terms), scan) {
			break
		}
	}
	sought = len(terms)
	for _, t := range identityTerms(scan) {
		at := slices.IndexFunc(terms, func(other expr.Term) bool { return sameTerm(other, t) })
		if at < 0 {
			t.Desc = false
			at = len(terms)
			terms = append(terms, t)
		}
		terms[at].Identity = true
	}
	return terms, sought
}

// identityTerms prefers a declared primary key to the rowid, which REPLACE and VACUUM change.
func identityTerms(scan *plan.Scan) []expr.Term {
	identity := scan.Locator
	for _, index := range scan.Indexes {
		if !index.Primary || scan.Table.Rowid < 0 {
			continue
		}
		identity = slices.Clone(index.Keys)
		for _, k := range index.Keys { // SQLite lets such a key hold NULL, and more than once
			if nullable(scan, k.Expr) {
				rowid := expr.New(expr.Case, expr.New(expr.Is, k.Expr, null), scan.Locator[0].Expr, null)
				identity = append(identity, expr.Term{Expr: rowid})
			}
		}
	}
	return identity
}

// covers reports whether all of some keys are among the terms.
func covers(terms, keys []expr.Term) bool {
	return !slices.ContainsFunc(keys, func(k expr.Term) bool { return !hasTerm(terms, k) })
}

// identifies reports whether rows of a table that agree on the terms are one row.
func identifies(terms []expr.Term, scan *plan.Scan) bool {
	return covers(terms, scan.Locator) || slices.ContainsFunc(scan.Indexes, func(x plan.Index) bool {
		return x.Unique && x.Where == "" && covers(terms, x.Keys) && !slices.ContainsFunc(x.Keys, func(k expr.Term) bool { return nullable(scan, k.Expr) })
	})
}

// uniqueKey returns a key among the terms that no two rows share unless it holds NULL, or nil.
func uniqueKey(scan *plan.Scan, terms []expr.Term) []expr.Term {
	if covers(terms, scan.Locator) {
		return scan.Locator
	}
	for _, x := range scan.Indexes {
		if x.Unique && x.Where == "" && covers(terms, x.Keys) {
			return x.Keys
		}
	}
	return nil
}
