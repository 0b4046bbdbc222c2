package physical

import (
	"cmp"
	"math"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/pipeline/plan"
)

const (
	// Choices multiply with nesting. Once this many nodes have been built to be compared, or this many steps have gone
	// into estimates, each new choice takes its first alternative. At twice as many, so do those under way.
	mostBuilt, mostSteps = 10_000, 50_000
	// churn is how many partitions of an inner side later writes are taken to open.
	churn = 32
	// manyRows is where it starts to be worth weighing a pass over a whole table against seeks.
	manyRows = 1000
)

// alternative builds one way to meet a request.
type alternative func() stream

// mayChoose notes that there is a choice, and reports whether it is to be weighed.
func (b *builder) mayChoose() bool {
	b.choices++
	return !b.blind && b.effort() < 1
}

// effort is the share of its allowance that choosing has used.
func (b *builder) effort() float64 {
	return max(float64(b.built)/mostBuilt, float64(b.steps)/mostSteps)
}

// spendOn counts the steps of an estimate for some conditions.
func (b *builder) spendOn(conditions []*expr.Expr) {
	const termsPerStep = 8
	terms := 0
	for _, e := range conditions {
		terms += e.Size()
	}
	b.steps += 1 + terms/termsPerStep
}

// cheapest builds the alternatives, and returns the one that costs least. The first is the default.
func (b *builder) cheapest(req request, alternatives ...alternative) stream {
	before := b.paramUses
	s := b.least(req, alternatives...)
	if len(alternatives) > 1 && b.paramUses > before && !b.guessing {
		b.sensitive = true
	}
	return s
}

// least is cheapest for a caller that knows better whether other arguments would change the choice.
func (b *builder) least(req request, alternatives ...alternative) stream {
	if len(alternatives) == 1 || !b.mayChoose() {
		return alternatives[0]()
	}
	if b.dice != nil {
		return alternatives[b.dice.IntN(len(alternatives))]()
	}
	var (
		best  stream
		least float64
	)
	began := b.built
	for i, build := range alternatives {
		s := build()
		if price := b.priceOf(s, req); i == 0 || price < least {
			best, least = s, price
		}
		// Once a plan costs less than finding it did, a better one cannot repay the search.
		cheap := !b.guessing && b.views() == 0 && best.penalty <= 1 && least < float64(work.Units(b.built-began)*work.Planned/work.Microsecond)
		if cheap || b.effort() >= 2 {
			break
		}
	}
	return best
}

// priceOf includes what arrange will add.
func (b *builder) priceOf(s stream, req request) float64 {
	e := estimateOf(s.node)
	if req.lazy && !s.meets(req) {
		e = b.indexed(e, len(s.layout()), req.args)
	}
	if req.lazy {
		e = e.first(b.pessimism() * b.wanted(req))
	}
	return b.price(e) * cmp.Or(s.penalty, 1)
}

// pessimism is how much further than expected a lazy stream is taken to be read, since the rows that pass a
// filter are seldom spread evenly.
func (b *builder) pessimism() float64 {
	if b.store.Misjudged {
		return 256
	}
	return 2
}

// price is the cost of as many partitions as are expected.
func (b *builder) price(e Estimate) float64 { return e.setup.Cost + b.opens*(e.Cost-e.setup.Cost) }

// wanted estimates how many rows of a stream will be read.
func (b *builder) wanted(req request) float64 {
	switch {
	case !req.lazy:
		return math.Inf(1)
	case req.wanted > 0:
		return req.wanted
	}
	return max(b.top(req.top), 1)
}

// top estimates a LIMIT.
func (b *builder) top(limit *expr.Expr) float64 {
	const usual = 50
	if limit == nil || limit.CanFail() || !plan.Mentions(limit).Within(b.paramIDs()) {
		return usual
	}
	if n := b.evaluate(limit).Int(); n >= 0 {
		return float64(min(n, math.MaxInt32))
	}
	return math.MaxInt32
}

// forEach starts to plan an inner side that has some arguments and is opened for some outer rows, and returns
// what ends that.
func (b *builder) forEach(rows float64, args expr.Set) (done func()) {
	before := b.opens
	b.opens = max(before*rows, churn)
	if args.Within(b.paramIDs()) {
		b.opens = 1
	} else if rows <= 1 {
		b.opens = before
	}
	return func() { b.opens = before }
}

// magnitude tells numbers apart only as far as a choice is likely to.
func magnitude(n float64) int { return int(math.Log2(min(max(n, 1), mostRows))) / 2 }

// unroutedPenalty is on a plan that gives a changed row to every view, where another would pick those that it affects.
func (b *builder) unroutedPenalty() float64 { return min(1.5+float64(b.views())/2, 4) }
