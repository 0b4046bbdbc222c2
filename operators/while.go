package operators

import (
	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// While gives the rows of a lazy input up to the first that fails a test. All later rows must fail it too, as they do
// under rank() <= 3. It is not lazy itself.
//
// Rule:  as for Filter. Then trim the input to the first row that fails, or read on to find it.
// State: the key of that row.
// Cost:  a step for each changed row, and a read for each that moves in.
type While struct {
	base
	input graph.Operator
	test  expr.Test
	mail  mail[*whiling]
}

// NewWhile returns a While.
func NewWhile(g *graph.Graph, input graph.Operator, test expr.Test) *While {
	w := &While{base: base{g.Add("While", input)}, input: input, test: test}
	w.node.Run = func() { w.mail.deliver(w.node, (*whiling).change) }
	return w
}

// Open implements graph.Operator.
func (w *While) Open(args value.Row, out graph.Consumer) graph.Partition {
	p := &whiling{inbox: inbox{owner: w.node.Graph().Owner()}, while: w, args: args, out: out, stop: key.End}
	p.input = w.input.Open(args, p)
	w.node.Partitions++
	return p
}

type whiling struct {
	eager
	inbox
	while   *While
	args    value.Row
	out     graph.Consumer
	input   graph.Partition
	stop    string // key.End if no row fails
	pushing bool
}

func (p *whiling) Read() { p.input.Read() }

func (p *whiling) Row(key string, row value.Row) bool {
	switch {
	case !p.while.test.Passes(row, p.args):
		p.stop = key
		return false
	case p.pushing:
		p.out.Push(graph.Change{Key: key, New: row})
	default:
		p.out.Row(key, row)
	}
	return true
}

func (p *whiling) Push(c graph.Change) { p.while.mail.post(p.while.node, p, &p.inbox, c) }

func (p *whiling) change(changes []graph.Change) {
	stop, stands := key.End, true
	for _, c := range changes {
		passing, ok := filter(p.while.test, c, p.args)
		if ok {
			p.out.Push(passing)
		}
		if c.New != nil && passing.New == nil {
			stop = min(stop, c.Key)
		}
		stands = stands && c.Key != p.stop
	}
	if stands {
		stop = min(stop, p.stop)
	}
	p.stop = stop
	if stop != key.End {
		p.input.Trim(stop)
		return
	}
	p.pushing = true
	p.input.Read()
	p.pushing = false
}

func (p *whiling) Close() {
	p.input.Close()
	p.while.node.Partitions--
}
