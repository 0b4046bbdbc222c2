package operators

import (
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// Threshold keeps the rows whose term comes before the value of a subquery, as in score > (SELECT avg(score) ...).
// It is lazy if its input is, unless that is sorted.
//
// Rule:  a changed row is tested against the old value. Then the rows between that and the new one arrive or depart.
// State: the rows up to the frontier, by their terms. Of a sorted input, those that pass and one more.
// Those of a lazy input are held by key, and by term only as far as a horizon, since sorting them all is dear.
// Cost:  a step for each row that crosses, and one for each partition when the value moves. If it passes the horizon,
// all rows are looked at. The horizon then moves four times as far, so that happens three times at most.
type Threshold struct {
	stateful
	input   graph.Operator
	spec    ThresholdSpec
	bounds  *pool[*bound]
	mail    mail[*limiting]
	emitted []graph.Change
	buf     []byte
}

// ThresholdSpec describes a Threshold.
type ThresholdSpec struct {
	Bound     Subquery // of the partition's arguments; it always has a row
	Of        expr.Eval
	Term      key.Term
	Inclusive bool
	Sorted    bool // the input is lazy and in the order of the term, which is never NULL
	Lazy      bool
}

// NewThreshold returns a Threshold.
func NewThreshold(g *graph.Graph, input graph.Operator, spec ThresholdSpec) *Threshold {
	t := &Threshold{stateful: newStateful(g.Add("Threshold", input, spec.Bound.Input)), input: input, spec: spec}
	t.bounds = newPool(t.node, spec.Bound.Inner, func() *bound { return &bound{threshold: t, watchers: map[*limiting]struct{}{}} })
	t.node.Run = func() { t.mail.deliver(t.node, (*limiting).change) }
	t.node.Sweep = t.bounds.sweep
	return t
}

// bound is the subquery's value for one tuple of arguments.
type bound struct {
	share
	threshold *Threshold
	cutoff    string // a row passes if its place is before this
	watchers  map[*limiting]struct{}
}

func (b *bound) Row(_ string, row value.Row) bool {
	spec := &b.threshold.spec
	v := spec.Bound.Value.Of(row, b.args)
	b.cutoff = string(spec.Term.Append(nil, v))
	if v.IsNull() {
		b.cutoff = ""
	} else if spec.Inclusive {
		b.cutoff += key.End
	}
	return true
}

func (b *bound) Push(c graph.Change) {
	if c.New != nil {
		b.Row(c.Key, c.New)
	}
	for p := range b.watchers {
		b.threshold.mail.wake(b.threshold.node, p, &p.inbox)
	}
}

func (b *bound) Rejected(err error) {
	for p := range b.watchers {
		b.threshold.node.Graph().RejectFor(p.owner, err)
	}
}

func (*bound) drop() {}

type limiting struct {
	inbox
	threshold *Threshold
	args      value.Row
	out       graph.Consumer
	input     graph.Partition
	bound     *bound
	cutoff    string // that the consumer's rows are for
	byPlace   list   // a row's place is its term, then its key
	byKey     list   // if it is lazy
	horizon   string // byPlace has the rows up to it
	sparsity  int    // one row in this many is to lie between the cutoff and the horizon
	placed    int    // rows that fail, since the horizon last moved
	pushing   bool
}

// Open implements graph.Operator.
func (t *Threshold) Open(args value.Row, out graph.Consumer) graph.Partition {
	p := &limiting{inbox: inbox{owner: t.node.Graph().Owner()}, threshold: t, args: args, out: out, bound: t.bounds.acquire(nil, args)}
	p.cutoff, p.horizon = p.bound.cutoff, key.End
	if t.spec.Lazy && !t.spec.Sorted {
		p.sparsity = 64
	}
	p.bound.watchers[p] = struct{}{}
	p.input = t.input.Open(args, p)
	t.node.Partitions++
	return p
}

// place returns "" for a row that can never pass.
func (p *limiting) place(key string, row value.Row) string {
	t := p.threshold
	v := t.spec.Of.Of(row, p.args)
	if v.IsNull() {
		return ""
	}
	t.buf = append(t.spec.Term.Append(t.buf[:0], v), key...)
	return string(t.buf)
}

// keyAt is the inverse of place.
func (p *limiting) keyAt(place string, row value.Row) string { return place[len(p.place("", row)):] }

// hold keeps a row, and reports whether it passes.
func (p *limiting) hold(key string, row value.Row) bool {
	t, place := p.threshold, p.place(key, row)
	if place == "" {
		return false
	}
	if t.spec.Lazy {
		p.byKey.set(&t.stateful, key, row)
	}
	p.index(place, row)
	return place < p.cutoff
}

// index enters a row by its place, and draws the horizon in when too many rows lie before it.
func (p *limiting) index(place string, row value.Row) {
	if place > p.horizon {
		return
	}
	t, cutoff := p.threshold, max(p.cutoff, p.bound.cutoff)
	p.byPlace.set(&t.stateful, place, row)
	if p.sparsity <= 1 || place < cutoff {
		return
	}
	margin := p.byKey.len/p.sparsity + 1
	if p.placed++; p.placed <= margin {
		return
	}
	p.placed = 0
	for place := range p.byPlace.from(&t.stateful, cutoff) {
		if margin--; margin < 0 {
			p.horizon = strings.Clone(place)
			break
		}
	}
	p.byPlace.cut(&t.stateful, p.horizon, nil)
}

// widen moves the horizon past the bound.
func (p *limiting) widen() {
	old := p.horizon
	p.horizon, p.sparsity = key.End, p.sparsity/4
	for key, row := range p.byKey.from(&p.threshold.stateful, "") {
		if place := p.place(key, row); place > old {
			p.index(place, row)
		}
	}
}

// forget is the inverse of hold.
func (p *limiting) forget(key string, row value.Row) bool {
	t, place := p.threshold, p.place(key, row)
	p.byPlace.remove(&t.stateful, place)
	p.byKey.remove(&t.stateful, key)
	return place != "" && place < p.cutoff
}

func (p *limiting) Read() { p.input.Read() }

func (p *limiting) Row(key string, row value.Row) bool {
	t := p.threshold
	switch {
	case !p.hold(key, row):
		return !t.spec.Sorted
	case p.pushing:
		t.emitted = append(t.emitted, graph.Change{Key: key, New: row})
		return true
	}
	return p.out.Row(key, row)
}

func (p *limiting) Push(c graph.Change) { p.threshold.mail.post(p.threshold.node, p, &p.inbox, c) }

func (p *limiting) change(changes []graph.Change) {
	t := p.threshold
	for _, c := range changes {
		if c.Old != nil && !p.forget(c.Key, c.Old) {
			c.Old = nil
		}
		if c.New != nil && !p.hold(c.Key, c.New) {
			c.New = nil
		}
		t.emitted = append(t.emitted, c)
	}
	p.moveTo(p.bound.cutoff)
	if t.spec.Sorted {
		p.settle()
	}
	pushNet(p.out, t.emitted)
	t.emitted = recycle(t.emitted)
}

func (p *limiting) moveTo(cutoff string) {
	t := p.threshold
	if cutoff > p.horizon {
		p.widen()
	}
	for place, row := range p.byPlace.from(&t.stateful, min(p.cutoff, cutoff)) {
		if place >= max(p.cutoff, cutoff) {
			break
		}
		c := graph.Change{Key: p.keyAt(place, row), New: row}
		if place >= cutoff {
			c.Old, c.New = row, nil
		}
		t.emitted = append(t.emitted, c)
	}
	p.cutoff = cutoff
}

// settle has a sorted input read as far as the first row that fails.
func (p *limiting) settle() {
	t := p.threshold
	place, row := p.byPlace.ceiling(&t.stateful, p.cutoff)
	if row == nil {
		p.pushing = true
		p.input.Read()
		p.pushing = false
		return
	}
	p.byPlace.cut(&t.stateful, place, nil)
	p.input.Trim(p.keyAt(place, row))
}

func (p *limiting) Trim(key string) {
	t := p.threshold
	p.input.Trim(key)
	p.byKey.cut(&t.stateful, key, func(key string, row value.Row) { p.byPlace.remove(&t.stateful, p.place(key, row)) })
}

func (p *limiting) Close() {
	t := p.threshold
	p.byPlace.cut(&t.stateful, "", nil)
	p.byKey.cut(&t.stateful, "", nil)
	p.input.Close()
	delete(p.bound.watchers, p)
	t.bounds.release(p.bound)
	t.closed()
}
