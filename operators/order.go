package operators

import (
	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// Order puts sort terms in front of each key, for a consumer that reads everything and keeps it in
// key order itself. It is not lazy; Index is the operator that sorts.
//
// Rule:  a row whose terms change departs and arrives.
// State: none.
type Order struct {
	base
	input graph.Operator
	rekeyer
}

// NewOrder returns an Order.
func NewOrder(g *graph.Graph, input graph.Operator, terms expr.Keyer) *Order {
	return &Order{base{g.Add("Order", input)}, input, rekeyer{terms: terms}}
}

// Open implements graph.Operator.
func (o *Order) Open(args value.Row, out graph.Consumer) graph.Partition {
	return o.input.Open(args, &ordering{o, args, out})
}

type ordering struct {
	*Order
	args value.Row
	out  graph.Consumer
}

func (o *ordering) Row(key string, row value.Row) bool {
	return o.out.Row(o.key(key, row, o.args), row)
}

func (o *ordering) Push(c graph.Change) {
	o.node.Changes++
	move(c, o.key(c.Key, c.Old, o.args), o.key(c.Key, c.New, o.args), o.out.Push)
}

type rekeyer struct {
	terms expr.Keyer
	buf   []byte
}

func (r *rekeyer) key(key string, row, args value.Row) string {
	if row == nil || len(r.terms) == 0 {
		return key
	}
	r.buf = append(r.terms.Append(r.buf[:0], row, args), key...)
	return string(r.buf)
}

// move pushes a change whose old and new rows have the keys from and to.
func move(c graph.Change, from, to string, push func(graph.Change)) {
	if from == to {
		push(graph.Change{Key: to, Old: c.Old, New: c.New})
		return
	}
	if c.Old != nil {
		push(graph.Change{Key: from, Old: c.Old})
	}
	if c.New != nil {
		push(graph.Change{Key: to, New: c.New})
	}
}
