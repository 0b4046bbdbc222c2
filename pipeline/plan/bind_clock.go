package plan

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// What reads the time is a subquery on the Clock, so that the rest of planning places it as it does any value that
// can change while its row does not. Such a subquery takes in as much as is monotone in time: that of
// unixepoch() - created < 60 changes once, where unixepoch() alone would every second.

// ReadsTime reports whether the plan has a clock.
func (p *Plan) ReadsTime() bool { return p.clock != nil }

// Time returns the analysis of what reads the plan's clock.
func (p *Plan) Time() expr.Time { return expr.Time{Now: p.clock.Now, BuiltIn: p.catalog.BuiltIn} }

// Timed returns the subquery that e stands for if that is an expression of the time, or nil.
func (p *Plan) Timed(e *expr.Expr) *Subquery {
	if sub := p.subqueryOf(e); sub != nil && sub.Output != nil && sub.Rel == Rel(p.clock) {
		return sub
	}
	return nil
}

func (p *Plan) now() *expr.Expr { return expr.Ref(p.clock.Now, "now", expr.Traits{}) }

// dateCall returns a call of a date function on the time, or nil if it is no such thing.
func (b *binder) dateCall(name string, args []*expr.Expr) *expr.Expr {
	if b.clock == nil {
		if expr.WithTime(name, args, expr.Ref(-1, "", expr.Traits{})) == nil {
			return nil
		}
		b.clock = &Clock{Now: b.NewID()}
	}
	if call := expr.WithTime(name, args, b.now()); call != nil {
		return b.timed(b.inlined(call))
	}
	return nil
}

// timed returns what stands for an expression of the time. Equal ones get the same.
func (b *binder) timed(e *expr.Expr) *expr.Expr {
	name := spelling(e)
	if b.times[name] == nil {
		b.times[name] = b.onClock(e, false)
	}
	return b.times[name].With(e.Traits)
}

func (p *Plan) onClock(e *expr.Expr, steady bool) *expr.Expr {
	ref := p.subquery(p.clock, e).With(e.Traits)
	p.Subqueries[ref.ID].Steady = steady
	ref.Name = "timed" + ref.Name[len("subquery"):]
	return ref
}

// inlined writes out the expressions of the time in e.
func (b *binder) inlined(e *expr.Expr) *expr.Expr {
	return e.Replace(func(e *expr.Expr) *expr.Expr {
		if sub := b.Timed(e); sub != nil && sub.Guard == nil {
			return sub.Output
		}
		return nil
	})
}

// absorbed returns e with its largest monotone parts as expressions of the time.
func (b *binder) absorbed(e *expr.Expr) *expr.Expr {
	if b.clock == nil || len(e.Args) == 0 || !e.Any(func(e *expr.Expr) bool { return b.Timed(e) != nil && b.Timed(e).Guard == nil }) {
		return e
	}
	if whole := b.inlined(e); b.Time().Monotone(whole) {
		return b.timed(whole)
	}
	return withArgs(e, exprFunc(b.absorbed).all(e.Args))
}

// Deadline returns e as a comparison of a row's term, on the left, with an expression of the time and the arguments.
// It returns nil if e is no such thing.
func (p *Plan) Deadline(e *expr.Expr) *expr.Expr {
	sub := p.Timed(e)
	if sub == nil || sub.Guard != nil || sub.Output.Op < expr.Lt || sub.Output.Op > expr.Ge || p.HasSubquery(sub.Output) {
		return nil
	}
	now := expr.Set{p.clock.Now}
	for _, c := range spellings(sub.Output) {
		if !c.Args[0].Reads(now) && p.areParams(Mentions(c.Args[1]).Minus(now)) {
			return c
		}
	}
	return nil
}

// boundByTime adds, beside some deadlines, a looser bound that moves only every quarter of an hour. An index can then
// seek where it could not just stop: at the start of a page, or at both ends of a range.
func (r *rewriter) boundByTime(q Query) Query {
	var walk func(Rel, []expr.Term, bool) Rel
	walk = func(rel Rel, paged []expr.Term, limited bool) Rel {
		var order []expr.Term
		_, limits := rel.(*Limit)
		switch rel := rel.(type) {
		case *Order:
			if limited {
				order = rel.Terms[:1]
			}
		case *Join:
			if bounds := r.looseBounds(rel.Where, paged); len(bounds) > 0 {
				return r.mapRel(&Join{rel.Items, slices.Concat(rel.Where, bounds), rel.Implied}, func(input Rel) Rel { return walk(input, nil, false) }, unchanged)
			}
		}
		return r.mapRel(rel, func(input Rel) Rel { return walk(input, order, limits) }, unchanged)
	}
	if r.clock == nil {
		return q
	}
	return Query{walk(q.Rel, nil, len(q.Outputs) == 0), q.Outputs}
}

func (r *rewriter) looseBounds(conditions []*expr.Expr, paged []expr.Term) (bounds []*expr.Expr) {
	var deadlines []*expr.Expr
	for _, e := range conditions {
		if c := r.Deadline(e); c != nil && r.isRegular(c.Args[1]) {
			deadlines = append(deadlines, c)
		}
	}
	for _, c := range deadlines {
		closes := func(other *expr.Expr) bool {
			return expr.Equal(other.Args[0], c.Args[0]) && isLowerBound(other) != isLowerBound(c)
		}
		if slices.ContainsFunc(deadlines, closes) || len(paged) > 0 && expr.Equal(paged[0].Expr, c.Args[0]) {
			bounds = append(bounds, r.looseBound(c))
		}
	}
	return bounds
}

func isLowerBound(c *expr.Expr) bool { return c.Op == expr.Gt || c.Op == expr.Ge }

// isRegular reports whether an expression is monotone throughout each quarter of an hour.
func (r *rewriter) isRegular(e *expr.Expr) bool {
	return !slices.ContainsFunc(r.Time().Pieces(e), func(piece *expr.Expr) bool {
		before := piece.Args[0].Args
		return len(before) > 1 || before[0].Op != expr.Builtin
	})
}

func (r *rewriter) looseBound(c *expr.Expr) *expr.Expr {
	number := func(n int64) *expr.Expr { return expr.Constant(value.Int(n)) }
	const quarter = 1000 * expr.QuarterHour
	start := expr.New(expr.Mul, expr.New(expr.Div, r.now(), number(quarter)), number(quarter))
	at := func(time *expr.Expr) *expr.Expr {
		return c.Args[1].Replace(func(e *expr.Expr) *expr.Expr {
			if e.Op == expr.Column && e.ID == r.clock.Now {
				return time
			}
			return nil
		})
	}
	extreme := expr.New(expr.Greatest, at(start), at(expr.New(expr.Add, start, number(quarter-1))))
	if isLowerBound(c) {
		extreme.Op = expr.Least
	}
	extreme.By = c.By
	return withArgs(c, []*expr.Expr{c.Args[0], r.onClock(extreme.With(c.Args[1].Traits), true)})
}
