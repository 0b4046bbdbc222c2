package operators

import (
	"math"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/value"
)

// Take is LIMIT and OFFSET over a lazy input. It is not lazy itself.
//
// Rule:  apply the whole delta, refill or evict, then trim the input to the last row held.
// State: the rows shown, and the rows skipped: with a margin, only the last of those, and the number of the others.
// Cost:  a step for each changed row within the window, and a read for each row that moves in.
type Take struct {
	stateful
	input   graph.Operator
	window  func(args value.Row) (limit, offset int64)
	margin  int
	mail    mail[*taking]
	pushing bool
	emitted []graph.Change
	spares  spares[taking]
}

// NewTake returns a Take whose window depends on the arguments. A negative limit is none.
func NewTake(g *graph.Graph, input graph.Operator, window func(args value.Row) (limit, offset int64)) *Take {
	t := &Take{stateful: newStateful(g.Add("Take", input)), input: input, window: window}
	t.node.Run = func() { t.mail.deliver(t.node, (*taking).change) }
	return t
}

// NewTakeWithMargin returns a Take that holds at most twice margin of the rows that it skips. It reads its input
// anew when arrivals before the window have used those up. The input's changes must bring their old rows, or it must count blocks.
func NewTakeWithMargin(g *graph.Graph, input *Source, window func(args value.Row) (limit, offset int64), margin int) *Take {
	t := NewTake(g, input, window)
	t.margin = margin
	return t
}

// Open implements graph.Operator.
func (t *Take) Open(args value.Row, out graph.Consumer) graph.Partition {
	limit, offset := t.window(args)
	if limit == 0 {
		return empty{}
	}
	if limit < 0 {
		limit = math.MaxInt
	}
	p := t.spares.get()
	p.take, p.out, p.limit, p.offset = t, out, int(min(limit, math.MaxInt)), int(min(max(offset, 0), math.MaxInt))
	p.owner = t.node.Graph().Owner()
	p.input = t.input.Open(args, p)
	t.node.Partitions++
	return p
}

type taking struct {
	eager
	inbox
	take           *Take
	out            graph.Consumer
	input          graph.Partition
	limit, offset  int
	skipped, shown list
	// Rows up to floor are counted in passed, and not held. offset is what is left of the window's after those.
	floor  string
	passed int
}

func (p *taking) Read() {
	p.skip()
	p.input.Read()
}

// skipper is a partition of a source that can pass over rows.
type skipper interface {
	skip(n int, by *taking) (skipped int, frontier string)
}

// skip has the source pass over the rows before the margin.
func (p *taking) skip() {
	if source, ok := p.input.(skipper); ok && p.take.margin > 0 {
		p.passed, p.floor = source.skip(p.offset-p.take.margin, p)
		p.offset -= p.passed
	}
}

// pass counts rows in or out of those that are not held.
func (p *taking) pass(rows int) {
	p.passed += rows
	p.offset -= rows
}

// recounted is pass for a source that has counted them again.
func (p *taking) recounted(more int) {
	p.pass(more)
	p.take.mail.wake(p.take.node, p, &p.inbox)
}

// shed lets go of the skipped rows that are beyond the margin.
func (p *taking) shed() {
	for t := p.take; t.margin > 0 && p.skipped.len > 2*t.margin; p.pass(1) {
		p.floor = p.skipped.popFirst(&t.stateful).Key
	}
}

// restart drops all rows, and finds the margin anew.
func (p *taking) restart() {
	t := p.take
	p.skipped.cut(&t.stateful, "", nil)
	p.shown.cut(&t.stateful, "", func(key string, row value.Row) { t.emitted = append(t.emitted, graph.Change{Key: key, Old: row}) })
	p.pass(-p.passed)
	p.input.Trim("")
	p.skip()
}

func (p *taking) Row(key string, row value.Row) bool {
	t := p.take
	switch {
	case p.skipped.len < p.offset:
		p.skipped.set(&t.stateful, key, row)
		p.shed()
	case t.pushing:
		p.show(graph.Change{Key: key, New: row})
	default:
		p.shown.set(&t.stateful, key, row)
		p.out.Row(key, row)
	}
	return p.shown.len < p.limit
}

func (p *taking) Push(c graph.Change) { p.take.mail.post(p.take.node, p, &p.inbox, c) }

func (p *taking) show(c graph.Change) {
	p.shown.apply(&p.take.stateful, c)
	p.take.emitted = append(p.take.emitted, c)
}

func (p *taking) change(changes []graph.Change) {
	t, s := p.take, &p.take.stateful
	if graph.Invariants {
		p.checkFrontier(changes)
	}
	lastSkipped := p.skipped.last(s).Key
	for _, c := range changes {
		switch {
		case c.Key > p.floor && c.Key <= lastSkipped:
			p.skipped.apply(s, c)
		case c.Key > p.floor:
			p.show(c)
		case c.Old == nil:
			p.pass(+1)
		case c.New == nil:
			p.pass(-1)
		}
	}
	if p.offset < 0 {
		p.restart()
	}
	for p.skipped.len > p.offset {
		e := p.skipped.popLast(s)
		p.show(graph.Change{Key: e.Key, New: e.Val})
	}
	for p.skipped.len < p.offset && p.shown.len > 0 {
		e := p.shown.popFirst(s)
		p.skipped.set(s, e.Key, e.Val)
		t.emitted = append(t.emitted, graph.Change{Key: e.Key, Old: e.Val})
	}
	for p.shown.len > p.limit {
		e := p.shown.popLast(s)
		t.emitted = append(t.emitted, graph.Change{Key: e.Key, Old: e.Val})
	}
	p.shed()
	if p.shown.len == p.limit {
		p.input.Trim(p.shown.last(s).Key)
	} else {
		t.pushing = true
		p.input.Read()
		t.pushing = false
	}
	if graph.Invariants {
		p.checkWindow()
	}
	pushNet(p.out, t.emitted)
	t.emitted = recycle(t.emitted)
}

func (p *taking) checkFrontier(changes []graph.Change) {
	last := p.shown.last(&p.take.stateful).Key
	for _, c := range changes {
		p.take.node.Assert(p.shown.len < p.limit || c.Key <= last, "no change is past the frontier")
	}
}

func (p *taking) checkWindow() {
	t := p.take
	t.node.Assert(p.skipped.len <= p.offset && p.shown.len <= p.limit, "the window is within its bounds")
	if p.shown.len > 0 {
		first, _ := p.shown.seek(&t.stateful, "")
		t.node.Assert(p.skipped.len == p.offset, "rows are shown only after the whole offset")
		t.node.Assert(p.skipped.last(&t.stateful).Key < first, "skipped rows come before those shown")
	}
}

func (p *taking) Close() {
	p.skipped.cut(&p.take.stateful, "", nil)
	p.shown.cut(&p.take.stateful, "", nil)
	p.input.Close()
	p.take.closed()
	p.take.spares.put(p, taking{})
}
