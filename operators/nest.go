package operators

import (
	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// Nest appends to each row the values of subqueries that take their arguments from it: scalars,
// nested results and EXISTS. It is lazy if its input is.
//
// Rule:  a row changes when it does itself, or when one of its subqueries' values does.
// State: each row as it was passed on, and one shared partition for each distinct argument tuple.
// Cost:  a changed value costs a step for each row that uses it. An arriving row reads its
// subqueries, unless another row has them open.
type Nest struct {
	correlator
	subqueries []*pool[*cell]
	changed    []*cell
	cells      spares[cell]
	spares     spares[nesting]
}

// Subquery is an Inner of at most one row, and the value that it stands for.
type Subquery struct {
	Inner
	Value  expr.Eval   // of its row
	Absent value.Value // if it has none
}

// cell is the present value of a subquery for one tuple of arguments.
type cell struct {
	share
	users
	nest     *Nest
	subquery *Subquery
	key      string
	value    value.Value
	changed  bool
}

// NewNest returns a Nest.
func NewNest(g *graph.Graph, input graph.Operator, subqueries []Subquery) *Nest {
	inputs := []graph.Operator{input}
	for _, s := range subqueries {
		inputs = append(inputs, s.Input)
	}
	n := &Nest{correlator: newCorrelator(g.Add("Nest", inputs...), input)}
	for _, s := range subqueries {
		n.subqueries = append(n.subqueries, newPool(n.node, s.Inner, func() *cell {
			c := n.cells.get()
			c.nest, c.subquery, c.value = n, &s, s.Absent
			return c
		}))
	}
	n.node.Run, n.node.Sweep = n.run, n.sweep
	return n
}

func (c *cell) Row(key string, row value.Row) bool {
	c.key, c.value = key, c.subquery.Value.Of(row, c.args)
	return true
}

func (c *cell) Push(change graph.Change) {
	if change.New != nil {
		c.Row(change.Key, change.New)
	} else if change.Key == c.key { // not if the row that takes its place came first
		c.key, c.value = "", c.subquery.Absent
	}
	if n := c.nest; !c.changed {
		c.changed, n.changed = true, append(n.changed, c)
		n.node.Changes++
		n.node.Schedule()
	}
}

func (c *cell) Rejected(err error) { c.nest.rejectUsers(&c.users, err) }

func (c *cell) drop() { c.nest.cells.put(c, cell{}) }

func (n *Nest) run() {
	n.mail.deliver(n.node, n.changeRows)
	// A row that has just changed itself is up to date, and comes out of this unchanged.
	for _, c := range n.changed {
		c.changed = false
		for u := range n.usersOf(&c.users) {
			n.refresh(u)
		}
	}
	n.changed = recycle(n.changed)
}

func (n *Nest) sweep() {
	for _, subquery := range n.subqueries {
		subquery.sweep()
	}
}

func (n *Nest) changeRows(o *outer, changes []graph.Change) {
	for _, c := range changes { // departures first: a row that moves then finds its cells' first place free
		if c.Old != nil {
			n.detach(o, c.Key, c.Old)
		}
	}
	for _, c := range changes {
		if c.New == nil {
			c.Old = o.rows.remove(&n.stateful, c.Key)
		} else {
			c.New = n.attach(o, c.Key, c.New)
			c.Old = o.rows.set(&n.stateful, c.Key, c.New)
		}
		pushIfChanged(o.out, c)
	}
}

func (n *Nest) attach(o *outer, key string, row value.Row) value.Row {
	out := append(make(value.Row, 0, len(row)+len(n.subqueries)), row...)
	for _, subquery := range n.subqueries {
		c := subquery.acquire(row, o.args)
		n.addUser(&c.users, user{o, key})
		out = append(out, c.value)
	}
	return out
}

func (n *Nest) detach(o *outer, key string, row value.Row) {
	for _, subquery := range n.subqueries {
		c := subquery.find(row, o.args)
		n.removeUser(&c.users, user{o, key})
		subquery.release(c)
	}
}

func (n *Nest) refresh(u user) {
	n.node.Graph().Enter(u.outer.owner)
	old := u.outer.rows.get(&n.stateful, u.key)
	var row value.Row
	for i, subquery := range n.subqueries {
		c := subquery.find(old, u.outer.args)
		if at := len(old) - len(n.subqueries) + i; !value.Same(old[at], c.value) {
			if row == nil {
				row = append(make(value.Row, 0, len(old)), old...)
			}
			row[at] = c.value
		}
	}
	if row != nil {
		u.outer.rows.set(&n.stateful, u.key, row)
		u.outer.out.Push(graph.Change{Key: u.key, Old: old, New: row})
	}
}

// Open implements graph.Operator.
func (n *Nest) Open(args value.Row, out graph.Consumer) graph.Partition {
	p := n.spares.get()
	p.nest, p.args, p.out = n, args, out
	p.owner = n.node.Graph().Owner()
	p.input = n.input.Open(args, p)
	n.node.Partitions++
	return p
}

type nesting struct {
	outer
	nest *Nest
}

func (p *nesting) Row(key string, row value.Row) bool {
	row = p.nest.attach(&p.outer, key, row)
	p.rows.set(&p.nest.stateful, key, row)
	return p.out.Row(key, row)
}

func (p *nesting) Push(c graph.Change) { p.nest.mail.post(p.nest.node, &p.outer, &p.inbox, c) }

func (p *nesting) detach(key string, row value.Row) { p.nest.detach(&p.outer, key, row) }

func (p *nesting) Read() { p.input.Read() }

func (p *nesting) Trim(key string) {
	p.input.Trim(key)
	p.rows.cut(&p.nest.stateful, key, p.detach)
}

func (p *nesting) Close() {
	p.nest.close(&p.outer, p.detach)
	p.nest.spares.put(p, nesting{})
}
