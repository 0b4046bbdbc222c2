package operators

import (
	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

// Aggregate gives one row for each group of its input: the value of each call, then the carried
// values. Without keys there is always exactly one group. It reads its input to the end, and is not lazy.
//
// Rule:  retract each old row from its group, add each new one, then pass on the groups that differ.
// State: running totals for each group. min, max, DISTINCT and Pick also keep an entry for each row.
// Cost:  one lookup for each changed row and one write for each changed group, whatever their size.
type Aggregate struct {
	stateful
	input graph.Operator
	spec  AggregateSpec
	mail  mail[*aggregating]

	// The groups in hand belong to the partition being read or changed, and are not yet written back.
	inHand []*storage.Group
	byKey  map[string]*storage.Group // of inHand, once it is long
	buf    []byte

	spares spares[aggregating]
	soles  parked[*storage.Group]
}

// AggregateSpec describes an Aggregate.
type AggregateSpec struct {
	Keys    expr.Keyer
	Calls   []Call
	Carried expr.Evals
	// If Varies, the rows of a group may differ in their carried values, and those of its first row
	// in the order of Pick are used.
	Varies bool
	Pick   expr.Keyer
}

// NewAggregate returns an Aggregate.
func NewAggregate(g *graph.Graph, input graph.Operator, spec AggregateSpec) *Aggregate {
	a := &Aggregate{stateful: newStateful(g.Add("Aggregate", input)), input: input, spec: spec}
	a.node.Run = func() { a.mail.deliver(a.node, (*aggregating).change) }
	return a
}

// Open implements graph.Operator.
func (a *Aggregate) Open(args value.Row, out graph.Consumer) graph.Partition {
	p := a.spares.get()
	p.Aggregate, p.args, p.out = a, args, out
	p.owner = a.node.Graph().Owner()
	p.id, p.sole = a.soles.take(&a.stateful)
	p.source = a.input.Open(args, p)
	a.node.Partitions++
	return p
}

type aggregating struct {
	eager
	inbox
	*Aggregate
	id      string // starts the key of each of its groups
	args    value.Row
	out     graph.Consumer
	source  graph.Partition
	entries list           // by group, call, terms and the row's key
	sole    *storage.Group // the one group of a partition without keys, if it is resident
	spilled bool           // the first read has had to write groups back
}

const (
	searchedInHand = 8
	mostInHand     = 4096
)

// group returns the group of a row, and takes it in hand.
func (p *aggregating) group(row value.Row, mayBeStored bool) *storage.Group {
	if len(p.spec.Keys) == 0 && len(p.inHand) > 0 {
		return p.inHand[0]
	}
	p.buf = p.spec.Keys.Append(append(p.buf[:0], p.id...), row, p.args)
	if p.byKey != nil {
		if g := p.byKey[string(p.buf)]; g != nil {
			return g
		}
	} else {
		for _, g := range p.inHand {
			if g.Key == string(p.buf) {
				return g
			}
		}
	}
	g := p.sole
	if g == nil && mayBeStored {
		stored, _ := p.store.Get(key.Borrow(p.buf))
		g, _ = stored.(*storage.Group)
	}
	if g == nil {
		g = &storage.Group{Key: string(p.buf), Totals: make([]storage.Total, len(p.spec.Calls))}
		if len(p.spec.Keys) > 0 {
			p.node.Held++
		}
	}
	p.inHand = append(p.inHand, g)
	if p.byKey != nil {
		p.byKey[g.Key] = g
	} else if len(p.inHand) > searchedInHand {
		p.byKey = map[string]*storage.Group{}
		for _, g := range p.inHand {
			p.byKey[g.Key] = g
		}
	}
	return g
}

func (a *Aggregate) clearHand() { a.inHand, a.byKey = recycle(a.inHand), nil }

func (p *aggregating) writeBack() {
	for _, g := range p.inHand {
		p.save(g)
	}
	p.clearHand()
}

func (p *aggregating) save(g *storage.Group) {
	if g.Resident() {
		return
	}
	p.store.Set(g.Key, g)
	if g.Resident() && len(p.spec.Keys) == 0 {
		p.sole = g
	}
}

func (p *aggregating) Row(key string, row value.Row) bool {
	if len(p.inHand) >= mostInHand {
		p.spilled = true
		p.writeBack()
	}
	p.add(p.group(row, p.spilled), key, row, +1)
	return true
}

func (p *aggregating) Read() {
	if len(p.spec.Keys) == 0 {
		p.group(nil, false)
		p.node.Held++
	}
	p.source.Read()
	give := func(g *storage.Group) {
		c := p.settle(g)
		p.out.Row(c.Key, c.New)
	}
	if !p.spilled {
		for _, g := range p.inHand {
			give(g)
		}
		p.clearHand()
		return
	}
	p.writeBack()
	for _, k := range p.groupKeys() {
		stored, _ := p.store.Get(k)
		give(stored.(*storage.Group))
	}
}

func (p *aggregating) groupKeys() (keys []string) {
	for k := range p.store.Scan(p.id) {
		keys = append(keys, k)
	}
	return keys
}

func (p *aggregating) Push(c graph.Change) { p.mail.post(p.node, p, &p.inbox, c) }

func (p *aggregating) change(changes []graph.Change) {
	for _, c := range changes {
		if c.Old != nil {
			p.add(p.group(c.Old, true), c.Key, c.Old, -1)
		}
		if c.New != nil {
			p.add(p.group(c.New, true), c.Key, c.New, +1)
		}
	}
	for _, g := range p.inHand {
		pushIfChanged(p.out, p.settle(g))
	}
	p.clearHand()
}

// add puts a row into its group, or with a sign of -1 takes it out.
func (p *aggregating) add(g *storage.Group, key string, row value.Row, sign int64) {
	g.Rows += sign
	if graph.Invariants {
		p.node.Assert(g.Rows >= 0, "a row leaves a group that it is in")
	}
	for i := range p.spec.Calls {
		p.call(g, i, key, row, sign)
	}
	if p.spec.Varies {
		p.enter(p.entryKey(g, len(p.spec.Calls), p.spec.Pick, row), key, p.spec.Carried, row, sign)
		return
	}
	for i, carried := range p.spec.Carried {
		if sign > 0 && (len(g.Carried) == 0 || !value.Same(g.Carried[i], carried.Of(row, p.args))) {
			g.Carried = p.spec.Carried.Of(row, p.args)
		}
	}
}

// entryKey returns the start of the keys of a call's entries that have a row's terms. It is borrowed.
func (p *aggregating) entryKey(g *storage.Group, call int, terms expr.Keyer, row value.Row) string {
	p.buf = terms.Append(append(append(p.buf[:0], g.Key...), byte(call>>8), byte(call)), row, p.args)
	return key.Borrow(p.buf)
}

func (p *aggregating) enter(prefix, key string, content expr.Evals, row value.Row, sign int64) {
	if sign > 0 {
		p.entries.set(&p.stateful, prefix+key, content.Of(row, p.args))
	} else {
		p.entries.remove(&p.stateful, prefix+key)
	}
}

func (p *aggregating) firstEntry(g *storage.Group, call int) value.Row {
	_, row := p.entries.seek(&p.stateful, p.entryKey(g, call, nil, nil))
	return row
}

// settle writes a group back, and returns how its row has changed.
func (p *aggregating) settle(g *storage.Group) graph.Change {
	c := graph.Change{Key: g.Key[len(p.id):], Old: g.Out}
	if len(p.spec.Keys) == 0 {
		c.Key = soleKey
	} else if g.Rows == 0 {
		p.store.Del(g.Key)
		p.node.Held--
		return c
	}
	calls := len(p.spec.Calls)
	c.New = make(value.Row, calls+len(p.spec.Carried))
	for i := range calls {
		c.New[i] = p.result(g, i)
	}
	if p.spec.Varies {
		copy(c.New[calls:], p.firstEntry(g, calls))
	} else {
		copy(c.New[calls:], g.Carried)
	}
	g.Out = c.New
	p.save(g)
	return c
}

func (p *aggregating) Close() {
	switch g := p.sole; {
	case len(p.spec.Keys) > 0:
		for _, k := range p.groupKeys() {
			p.store.Del(k)
			p.node.Held--
		}
	case g != nil && p.soles.park(&p.stateful, p.id, g):
		clear(g.Totals)
		g.Rows, g.Carried, g.Out = 0, nil, nil
		p.node.Held--
	default:
		p.store.Del(p.id)
		p.node.Held--
	}
	p.entries.cut(&p.stateful, "", nil)
	p.source.Close()
	p.closed()
	if p.node.Partitions == 0 {
		p.soles.purge(&p.stateful)
	}
	p.spares.put(p, aggregating{})
}
