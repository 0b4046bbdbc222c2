package physical

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// Joins are ordered by a beam search: each round extends the cheapest orders so far by one part. A step is priced by
// planning its item alone, so whatever an item can do with its conditions is known here too.

// path is a start of a join order.
type path struct {
	steps  []step
	done   expr.Set
	e      Estimate
	sorted bool // its rows come lazily in the wanted order, so later steps are paid only for those that are read
	score  float64
}

func (p path) then(s step, e Estimate) path {
	return path{steps: append(slices.Clip(p.steps), s), done: s.done, e: e, sorted: p.sorted || s.sorts}
}

// search is one search for the best order.
type search struct {
	*joinGraph
	// rows is what the whole join gives, if it is to be read lazily. Otherwise it is 0.
	rows float64
	// fixed is items that must come in this order, before any other inner one.
	fixed []int
}

// share is how much of a sorted stream is read.
func (s search) share() float64 {
	if s.rows == 0 {
		return 1
	}
	return min(s.pessimism()*s.wanted(s.req)/s.rows, 1)
}

// best completes a path.
func (s search) best(start path) path {
	width := 1
	if s.mayChoose() {
		width = min(max(1000/(s.parts()*s.parts()), 1), 6)
	}
	rounds := make([][]path, s.parts()+1) // by the parts that are done
	rounds[len(start.done)] = []path{start}
	for _, round := range rounds[:s.parts()] { // the later ones fill meanwhile
		for _, p := range s.prune(round, width) {
			for _, next := range s.extensions(p) {
				rounds[len(next.done)] = append(rounds[len(next.done)], next)
			}
		}
	}
	whole := rounds[s.parts()]
	for i, p := range whole {
		if s.rows > 0 && !p.sorted {
			p.e = s.indexed(p.e, len(s.req.need), s.req.args)
		}
		whole[i].score = s.shaken(s.price(p.e.part(s.share())))
	}
	return slices.MinFunc(whole, byScore)
}

func byScore(a, b path) int { return cmp.Compare(a.score, b.score) }

func (b *builder) shaken(score float64) float64 {
	if b.dice != nil {
		return b.dice.Float64()
	}
	return score
}

// prune keeps the best path to each set of parts, and of those the best that are sorted and the best that are not.
func (s search) prune(paths []path, width int) (kept []path) {
	for i, p := range paths {
		const perRow = 1 // what later steps cost at least
		e := p.e.plus(Work{Cost: perRow * p.e.Rows})
		if p.sorted {
			e = e.part(s.share())
		}
		paths[i].score = s.shaken(s.price(e))
	}
	slices.SortStableFunc(paths, byScore)
	var taken [2]int
	for _, p := range paths {
		same := func(other path) bool { return other.sorted == p.sorted && slices.Equal(other.done, p.done) }
		if taken[count(p.sorted)] < width && !slices.ContainsFunc(kept, same) {
			taken[count(p.sorted)]++
			kept = append(kept, p)
		}
	}
	return kept
}

// extensions returns the paths that are one step longer. A product is tried only where nothing connects, or if it
// does not multiply the rows.
func (s search) extensions(p path) (paths []path) {
	due := slices.IndexFunc(s.fixed, func(i int) bool { return !p.done.Has(expr.ID(i)) })
	var products []int
	var tried [2]int // left joins, and tests
	connected := false
	for part := range s.parts() {
		isInner := part < len(s.Items) && !s.Items[part].Left
		if !s.canFollow(p.done, part) || due >= 0 && isInner && part != s.fixed[due] {
			continue
		}
		if !isInner {
			const mostTried = 16 // since all of them may be ready at once
			kind := count(part >= len(s.Items))
			tried[kind]++
			if tried[kind] > mostTried {
				continue
			}
		}
		next := s.follow(p.done, part)
		if isInner && len(p.steps) > 0 && !s.connects(next) {
			products = append(products, part)
			continue
		}
		connected = connected || isInner
		paths = s.appendPaths(paths, p, next)
	}
	for _, part := range products {
		const manyParts = 12
		if connected && s.parts() > manyParts {
			break
		}
		next := s.follow(p.done, part)
		if !connected || s.try(next, request{}, 1).Rows < 2 {
			paths = s.appendPaths(paths, p, next)
		}
	}
	return paths
}

// appendPaths adds a path with one more step, and the same sorted there if that is the first chance or a later one.
func (s search) appendPaths(paths []path, p path, next step) []path {
	e := s.estimateStep(p, next)
	if len(p.steps) > 0 && !p.sorted && s.mayReadWhole(p) && s.wholeOf(next) != nil {
		other := next
		other.whole = true
		if whole := s.estimateStep(p, other); s.shaken(s.price(whole)) < s.shaken(s.price(e)) {
			next, e = other, whole
		}
	}
	paths = append(paths, p.then(next, e))
	if s.rows == 0 || p.sorted {
		return paths
	}
	next.sorts = true
	leading := s.leadingOrder(s.Items[max(next.item, 0)])
	switch whole := s.itemsOf(plan.Exprs(s.req.order)...).Within(next.done); {
	case len(p.steps) == 0 && (whole || len(leading) > 0):
		lazy := request{lazy: true, order: leading, wanted: max(e.Rows*s.share()/s.pessimism(), 1)}
		e = s.try(next, lazy, 1).Estimate
		if !whole {
			e = s.partlySorted(e, leading, len(s.req.need))
		}
		return append(paths, p.then(next, e))
	case whole && len(next.done) < s.parts():
		return append(paths, p.then(next, s.indexed(e, len(s.req.need), s.req.args)))
	}
	return paths
}

// mayReadWhole reports whether an EquiJoin is worth weighing. Its rows come in an order that nobody would expect.
func (s search) mayReadWhole(p path) bool {
	if !s.req.anyOrder && len(s.req.order) == 0 {
		return false
	}
	// Were the outer rows far fewer than thought, a whole side would be read for nothing. So their number must not be a guess.
	return s.dice != nil || !s.guessing && p.e.Rows >= manyRows && !slices.ContainsFunc(p.steps, func(done step) bool {
		return done.item >= 0 && !isSampled(s.Items[done.item].Rel, done.inside)
	})
}

// isSampled reports whether samples of tables tell how many rows of a relation pass some conditions.
func isSampled(rel plan.Rel, conditions []*expr.Expr) bool {
	switch rel := rel.(type) {
	case *plan.Scan:
		return true
	case *plan.Aggregate:
		return len(conditions) == 0 && isSampled(rel.Input, nil)
	case *plan.Join:
		return !slices.ContainsFunc(rel.Items, func(item plan.Item) bool { return !isSampled(item.Rel, rel.Where) })
	}
	return false
}

// leadingOrder returns the first terms of the wanted order, as far as they read only one item.
func (g *joinGraph) leadingOrder(item plan.Item) []expr.Term {
	n := 0
	for n < len(g.req.order) && g.Refs(g.req.order[n].Expr).Intersect(g.all).Within(g.Defines(item.Rel)) {
		n++
	}
	return g.req.order[:n]
}

func (s search) estimateStep(p path, next step) Estimate {
	const copiedPerStep = 16 // a longer path is a copy
	s.spendOn(next.inside)
	s.steps += len(p.steps) / copiedPerStep
	e, read := p.e, p.e.Rows
	if p.sorted {
		read *= s.share()
	}
	switch {
	case next.whole:
		w := s.wholeOf(next)
		e = s.estimateWhole(e, next, w)
		next.after = slices.Concat(w.after, next.after)
		if w.mark != nil {
			s.subqueriesIn(next.after, nil, read) // for the chance that it is true
			return filtered(e, s.selectivity(next.after, s.all))
		}
	case next.item < 0:
	case len(p.steps) == 0:
		e = s.try(next, request{}, 1).Estimate
	default:
		inner := s.try(next, request{}, read)
		e = joined(e, inner.Estimate, inner.keys, s.Items[next.item].Left, len(s.req.need))
	}
	if len(next.after) == 0 {
		return e
	}
	if subqueries := s.subqueriesIn(next.after, nil, read); len(subqueries) > 0 {
		e = s.nested(e, subqueries, s.all, len(s.req.need))
	}
	return filtered(e, s.selectivity(next.after, s.all))
}

// trial is what came of planning an item alone.
type trial struct {
	Estimate
	keys    float64 // the distinct arguments that outer rows give it
	single  bool
	byParam bool // the view's arguments select its rows
}

type trialID struct {
	rel           plan.Rel
	conditions    string
	opens, wanted int
	lazy          bool
	order         string
}

// try plans a step's item for some outer rows. Of a lazy request it takes the order and how many rows are wanted.
func (g *joinGraph) try(s step, req request, outerRows float64) trial {
	item := g.Items[s.item]
	own := g.Defines(item.Rel)
	outer := g.Refs(s.inside...).Minus(own)
	defer g.forEach(outerRows, outer.Union(g.Free(item.Rel)))()
	id := trialID{item.Rel, nameOf(s.inside), magnitude(g.opens) / 2, magnitude(req.wanted), req.lazy, nameOfOrder(req.order)}
	t, known := g.trials[id]
	if known {
		return t
	}
	req.filter, req.need, req.anyOrder = s.inside, g.need.Intersect(own), g.req.anyOrder
	var passed binding
	if outer.Meets(g.all) {
		req.filter = mapped(req.filter, func(e *expr.Expr) *expr.Expr { return g.hoist(&passed, e, own) })
	}
	before := g.paramUses
	built := g.inner(item.Rel, req)
	t = trial{Estimate: estimateOf(built.node), keys: g.keys(columnRefs(outer), g.all), single: built.single, byParam: g.paramUses > before}
	for _, hoisted := range g.subqueriesIn(passed.values, nil, outerRows) {
		t.Estimate = t.opening(estimateOf(hoisted.Inner.Input), 1)
	}
	g.trials[id] = t
	return t
}

func nameOfOrder(order []expr.Term) string {
	var f expr.Fingerprint
	f.Terms(order)
	return f.Sum()
}
