package operators

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

// Aggregate gives one row for each group of its input: the value of each call, then the carried
// values. Without keys there is always exactly one group. It reads its input to the end, and is not lazy.
//
// Rule:  retract each old row from its group and add each new one, as they come. Then pass on the groups
// that differ.
// State: running totals for each group. min, max, Pick, group_concat and json_group_object also keep an
// entry for each row, and DISTINCT one for each value, or for each row if the first of equal values matters.
// Cost:  one lookup for each changed row and one write for each changed group, whatever their size.
type Aggregate struct {
	stateful
	input    graph.Operator
	spec     AggregateSpec
	buf      []byte
	hasLists bool

	hand      hand
	unsettled []*aggregating // in a push, the partitions that have had groups written back early

	// A first read puts off what would be random access to disk, and then does it in key order.
	reading               bool
	laterRows, laterCalls sorter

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
	a.compact = true
	a.hasLists = len(spec.Keys) > 0 || spec.Varies || slices.ContainsFunc(spec.Calls, func(c Call) bool { return c.keepsEntries() })
	a.node.Run = a.run
	return a
}

// Open implements graph.Operator.
func (a *Aggregate) Open(args value.Row, out graph.Consumer) graph.Partition {
	p := a.spares.get()
	p.Aggregate, p.args, p.out = a, args, out
	p.owner = a.node.Graph().Owner()
	p.id, p.sole = a.soles.take(&a.stateful)
	if a.hasLists {
		p.groupLists = &groupLists{}
	}
	p.source = a.input.Open(args, p)
	a.node.Partitions++
	return p
}

type aggregating struct {
	eager
	*Aggregate
	owner       graph.Owner
	id          string // starts the key of each of its groups
	args        value.Row
	out         graph.Consumer
	source      graph.Partition
	sole        *storage.Group // the one group of a partition without keys, if it is resident
	changed     *list          // keys of the groups that this push has written back early
	*groupLists                // nil in the many partitions that need only one group's totals, as a subquery's count does
}

type groupLists struct {
	entries list // by group, call, terms and the row's key
	listed  list // groups, encoded, by their keys less the id
}

// groupKey returns the key of a row's group. It is borrowed.
func (p *aggregating) groupKey(row value.Row) string {
	if len(p.spec.Keys) == 0 {
		return p.id
	}
	p.buf = p.spec.Keys.Append(append(p.buf[:0], p.id...), row, p.args)
	return key.Borrow(p.buf)
}

// newGroup takes an empty group in hand.
func (p *aggregating) newGroup(key string) *storage.Group {
	g := p.sole
	if g == nil || !g.Resident() {
		g = &storage.Group{Key: strings.Clone(key), Totals: make([]storage.Total, len(p.spec.Calls))}
		g.Measure()
	}
	p.node.Held++
	p.hand.add(p, g)
	return g
}

// group returns the group of a row, and takes it in hand.
func (p *aggregating) group(row value.Row) *storage.Group {
	key := p.groupKey(row)
	if g := p.hand.find(key); g != nil {
		return g
	}
	g := p.stored(key)
	if g == nil {
		return p.newGroup(key)
	}
	p.hand.add(p, g)
	return g
}

// Row puts off the rows of the groups that there is no room for in hand.
func (p *aggregating) Row(key string, row value.Row) bool {
	groupKey := p.groupKey(row)
	g := p.hand.find(groupKey)
	if g == nil && p.hand.full(p.node) {
		p.laterRows.add(&p.stateful, groupKey+key, withNumbers(row, len(groupKey)))
		return true
	}
	if g == nil {
		g = p.newGroup(groupKey)
	}
	p.add(g, key, row, +1)
	return true
}

// withNumbers returns a row with some numbers after it, which say what to do with it once it is sorted.
func withNumbers(row value.Row, numbers ...int) value.Row {
	longer := append(make(value.Row, 0, len(row)+len(numbers)), row...)
	for _, n := range numbers {
		longer = append(longer, value.Int(int64(n)))
	}
	return longer
}

func (p *aggregating) Read() {
	p.reading = true
	if len(p.spec.Keys) == 0 {
		p.newGroup(p.id)
	}
	p.source.Read()
	p.give()
	p.laterRows.drain(&p.stateful, func(key string, row value.Row) {
		last := len(row) - 1
		groupKey, rowKey := key[:row[last].Int()], key[row[last].Int():]
		g := p.hand.find(groupKey)
		if g == nil {
			p.give()
			g = p.newGroup(groupKey)
		}
		p.add(g, rowKey, row[:last], +1)
	})
	p.give()
	p.reading = false
}

// give finishes the groups in hand, and passes them on.
func (p *aggregating) give() {
	p.laterCalls.drain(&p.stateful, p.resumeCall)
	p.hand.release(p.node, func(p *aggregating, g *storage.Group) {
		c := p.settle(g)
		p.out.Row(c.Key, c.New)
	})
}

func (p *aggregating) Push(c graph.Change) {
	p.node.Changes++
	p.node.Schedule()
	p.node.Graph().Pass()
	if c.Old != nil {
		p.add(p.group(c.Old), c.Key, c.Old, -1)
	}
	if c.New != nil {
		p.add(p.group(c.New), c.Key, c.New, +1)
	}
	if p.hand.crowded(p.node) {
		p.hand.release(p.node, (*aggregating).writeBack)
	}
}

// writeBack saves a group that may change again in this push, and notes that it is yet to be passed on.
func (p *aggregating) writeBack(g *storage.Group) {
	if p.changed == nil {
		p.changed, p.unsettled = &list{}, append(p.unsettled, p)
	}
	p.save(g)
	p.changed.set(&p.stateful, g.Key, value.Row{})
}

func (a *Aggregate) run() {
	a.hand.release(a.node, (*aggregating).pass)
	for _, p := range a.unsettled {
		p.changed.cut(&a.stateful, "", func(key string, _ value.Row) {
			if g := p.stored(key); g != nil { // one that was in hand again is gone, or comes out unchanged
				p.pass(g)
			}
		})
		p.changed = nil
	}
	a.unsettled = recycle(a.unsettled)
}

func (p *aggregating) pass(g *storage.Group) {
	p.node.Graph().Enter(p.owner)
	pushIfChanged(p.out, p.settle(g))
}

// add puts a row into its group, or with a sign of -1 takes it out.
func (p *aggregating) add(g *storage.Group, key string, row value.Row, sign int64) {
	g.Rows += sign
	if graph.Invariants {
		p.node.Assert(g.Rows >= 0, "a row leaves a group that it is in")
	}
	if !addSubtotals(g, key, row) {
		for i := range p.spec.Calls {
			p.call(g, i, key, row, sign)
		}
	}
	if p.spec.Varies {
		p.callWithEntry(g, len(p.spec.Calls), key, row, sign)
		return
	}
	for i, carried := range p.spec.Carried {
		if sign > 0 && (len(g.Carried) == 0 || !value.Same(g.Carried[i], carried.Of(row, p.args))) {
			g.Carried = p.spec.Carried.Of(row, p.args)
		}
	}
}

// settle writes a group back, and returns how its row has changed.
func (p *aggregating) settle(g *storage.Group) graph.Change {
	c := graph.Change{Key: g.Key[len(p.id):], Old: g.Out}
	if len(p.spec.Keys) == 0 {
		c.Key = soleKey
	} else if g.Rows == 0 {
		p.delete(g)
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
		p.deleteGroups()
	case g != nil && g.Resident() && p.soles.park(&p.stateful, p.id, g):
		clear(g.Totals)
		g.Rows, g.Carried, g.Out = 0, nil, nil
		g.Measure()
		p.node.Held--
	default:
		p.store.Del(p.id)
		p.node.Held--
	}
	if p.groupLists != nil {
		p.entries.cut(&p.stateful, "", nil)
	}
	p.source.Close()
	p.closed()
	if p.node.Partitions == 0 {
		p.soles.purge(&p.stateful)
	}
	p.spares.put(p, aggregating{})
}
