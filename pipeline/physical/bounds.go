package physical

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// KeyRange is a range of keys that holds every row for which some conditions are true. It need not be
// tight, as the conditions are tested too. It is one of: a comparison of a term; the intersection of
// all; the hull of either; all keys from one that is an argument.
type KeyRange struct {
	compared    comparison
	term        key.Term
	then        *KeyRange // after an equality: the range within it, of the next terms
	all, either []*KeyRange
	from        *expr.Expr // a blob
}

// boundsOf returns nil if the conditions do not bound the order's first term.
func boundsOf(conditions []*expr.Expr, order []expr.Term, own expr.Set) *KeyRange {
	if len(order) == 0 {
		return nil
	}
	var all []*KeyRange
	for _, e := range conditions {
		if compared, ok := asComparison(e, own); ok && compared.on(order[0]) {
			r := &KeyRange{compared: compared, term: order[0].Term}
			if compared.isEquality() {
				r.then = boundsOf(conditions, order[1:], own)
				return r
			}
			all = append(all, r)
		} else if e.Op == expr.Or {
			if a := boundsOf(e.Args[0].Conjuncts(), order, own); a != nil {
				if b := boundsOf(e.Args[1].Conjuncts(), order, own); b != nil {
					all = append(all, &KeyRange{either: []*KeyRange{a, b}})
				}
			}
		}
	}
	if all == nil {
		return nil
	}
	return &KeyRange{all: all}
}

// boundsForReading also leaves out the NULLs of the first term if a condition rejects them. That alone is no
// reason to read an index.
func boundsForReading(conditions []*expr.Expr, order []expr.Term, own expr.Set) *KeyRange {
	if r := boundsOf(conditions, order, own); r != nil || len(order) == 0 {
		return r
	}
	notNull := expr.New(expr.IsNot, order[0].Expr, null)
	if !slices.ContainsFunc(conditions, func(e *expr.Expr) bool { return expr.Equal(e, notNull) }) {
		return nil
	}
	return &KeyRange{compared: comparison{op: expr.IsNot, other: null}, term: order[0].Term}
}

func (r *KeyRange) write(f *expr.Fingerprint) {
	if r == nil {
		f.Int(-1)
		return
	}
	f.Int(int(r.compared.op))
	f.Terms([]expr.Term{{Expr: r.compared.other, Term: r.term}})
	f.Exprs(r.from)
	r.then.write(f)
	for _, parts := range [][]*KeyRange{r.all, r.either} {
		f.Int(len(parts))
		for _, part := range parts {
			part.write(f)
		}
	}
}

// within gives a range [from, to) among the keys that start with prefix.
type within func(prefix string, args value.Row) (from, to string)

// Compile returns what gives the keys [from, to) for some arguments.
func (r *KeyRange) Compile(c expr.Compiler) func(args value.Row) (from, to string) {
	bounds := r.within(c)
	return func(args value.Row) (string, string) { return bounds("", args) }
}

func (r *KeyRange) within(c expr.Compiler) within {
	if r.from != nil {
		from := c.Eval(r.from)
		return func(_ string, args value.Row) (string, string) { return from.Of(nil, args).Text(), key.End }
	}
	if r.all == nil && r.either == nil {
		return r.comparing(c)
	}
	parts := mapped(slices.Concat(r.all, r.either), func(part *KeyRange) within { return part.within(c) })
	return func(prefix string, args value.Row) (from, to string) {
		from, to = parts[0](prefix, args)
		for _, part := range parts[1:] {
			if partFrom, partTo := part(prefix, args); r.all != nil {
				from, to = max(from, partFrom), min(to, partTo)
			} else {
				from, to = min(from, partFrom), max(to, partTo)
			}
		}
		return from, to
	}
}

func (r *KeyRange) comparing(c expr.Compiler) within {
	other, op := c.Eval(r.compared.other), r.compared.op
	if r.term.Desc {
		op = op.Mirrored()
	}
	var then within
	if r.then != nil {
		then = r.then.within(c)
	}
	null := string(r.term.Append(nil, value.Null))
	return func(prefix string, args value.Row) (from, to string) {
		v := other.Of(nil, args)
		if v.IsNull() && op != expr.Is && op != expr.IsNot {
			return key.End, ""
		}
		at := string(r.term.Append([]byte(prefix), v))
		// No inequality holds for NULL, which lies at one end.
		from, to = prefix, prefix+null
		if r.term.Desc == r.term.NullsHigh {
			from, to = to+key.End, prefix+key.End
		}
		switch {
		case op == expr.IsNot:
			return from, to
		case op == expr.Lt:
			return from, at
		case op == expr.Le:
			return from, at + key.End
		case op == expr.Gt:
			return at + key.End, to
		case op == expr.Ge:
			return at, to
		case then != nil:
			return then(at, args)
		}
		return at, at + key.End
	}
}
