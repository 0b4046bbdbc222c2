package expr

import (
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// InItems returns x IN (the items of a list), under the rules of InList.
func InItems(x, list *Expr) *Expr {
	e := New(Member, convert(x, x.Affinity), list)
	e.By, e.To = x.Collation.ForEquality(), min(x.Affinity, value.NumericAffinity)
	return e
}

// AsItem returns an item of a Member's list as the comparison sees it.
func (e *Expr) AsItem(item *Expr) *Expr { return convert(item, e.To) }

// member searches a list, and hashes one that it is given again and again, as by a scan.
func (c Compiler) member(e *Expr) function {
	const searchesPerHashing = 4
	var (
		x, list, term = c.Eval(e.Args[0]), c.Eval(e.Args[1]), key.Term{Collation: e.By}
		last          value.Value
		searches      int
		hashed        map[string]bool
		buf           []byte
	)
	has := func(v value.Value) bool {
		if hashed != nil {
			buf = term.Append(buf[:0], v)
			return hashed[string(buf)]
		}
		for _, item := range last.Elements().All() {
			if value.Compare(v, e.To.Apply(item), e.By) == 0 {
				return true
			}
		}
		return false
	}
	return func(row, args value.Row) value.Value {
		v, items := x.Of(row, args), list.Of(row, args)
		if last.IsNull() || last.Elements() != items.Elements() {
			last, searches, hashed = items, 0, nil
		}
		searches++
		if searches == searchesPerHashing {
			hashed = make(map[string]bool, items.Elements().Len())
			for _, item := range items.Elements().All() {
				hashed[string(term.Append(nil, e.To.Apply(item)))] = true
			}
		}
		switch {
		case items.Elements().Len() == 0:
			return value.Int(0)
		case v.IsNull():
			return v
		case has(v):
			return value.Int(1)
		case has(value.Null):
			return value.Null
		}
		return value.Int(0)
	}
}
