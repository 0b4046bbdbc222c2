package operators

import (
	"math"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// Window appends to each row the values of window functions that have one PARTITION BY and one ORDER BY. Its input's
// keys are in that order. It is lazy if its input is, and then reads on only as far as its frames reach.
//
// Rule:  from the first row whose frame reaches a change, rows are computed anew until none can differ (see sweep).
// State: each row with its values, and for a frame without a start, the function's state over all rows up to it.
// Cost:  the rows whose values or states change, and one frame on either side of them.
type Window struct {
	stateful
	input    graph.Operator
	spec     WindowSpec
	mail     mail[*windowing]
	unsorted sorter
	spares   spares[swept]
}

// WindowSpec describes a Window.
type WindowSpec struct {
	Width            int // of the input's rows
	Partition, Order expr.Keyer
	// Ranged is the one term of Order, if a RANGE has an offset.
	Ranged     expr.Eval
	RangedTerm key.Term
	Calls      []WindowCall
	// Backward has rows taken from the last to the first, so that frames without an end are as cheap as others without a start.
	Backward bool
	Lazy     bool
}

// WindowCall is one use of a window function.
type WindowCall struct {
	Function expr.Windowed
	Args     expr.Evals
	Filter   expr.Test
	By       *value.Collation
	Frame    expr.Frame
	Offsets  [2]expr.Eval // of the frame's start and end, where they have one
	Fixed    bool         // the second of Args reads only the arguments
}

// NewWindow returns a Window.
func NewWindow(g *graph.Graph, input graph.Operator, spec WindowSpec) *Window {
	w := &Window{stateful: newStateful(g.Add("Window", input)), input: input, spec: spec}
	w.compact = true
	w.node.Run = func() { w.mail.deliver(w.node, (*windowing).change) }
	return w
}

// Open implements graph.Operator.
func (w *Window) Open(args value.Row, out graph.Consumer) graph.Partition {
	p := &windowing{inbox: inbox{owner: w.node.Graph().Owner()}, window: w, args: args, out: out}
	p.openFrames()
	p.input = w.input.Open(args, p)
	w.node.Partitions++
	return p
}

type windowing struct {
	inbox
	window *Window
	args   value.Row
	out    graph.Consumer
	input  graph.Partition
	frames []frame
	states int // values that a row holds after those of its functions

	// rows has, past the frontier, those that frames reach. A row that is yet to be computed has only the input's values.
	rows      list
	frontier  string
	exhausted bool // the input is
	wanted    int  // rows, of the read under way
}

// place turns an input's key into that of rows, or back.
func (w *Window) place(key string) string {
	if !w.spec.Backward {
		return key
	}
	flipped := []byte(key)
	for i := range flipped {
		flipped[i] = ^flipped[i]
	}
	flipped[0] &= 0x7f // a key's first byte is a tag, and stays below key.End
	return string(flipped)
}

func (p *windowing) Row(key string, row value.Row) bool {
	w := p.window
	if w.spec.Lazy || !w.store.OnDisk() {
		p.rows.set(&w.stateful, w.place(key), row)
	} else {
		w.unsorted.add(&w.stateful, w.place(key), row)
	}
	p.wanted--
	p.exhausted = p.wanted > 0
	return p.exhausted
}

// following returns up to n rows from a key on. It reads the input if it holds none.
func (p *windowing) following(from string, n int) (rows []entry) {
	w := p.window
	rows = make([]entry, 0, n)
	for {
		for key, row := range p.rows.from(&w.stateful, from) {
			rows = append(rows, entry{key, row})
			if len(rows) == n {
				break
			}
		}
		if len(rows) > 0 || p.exhausted || w.node.Graph().Stopped() {
			return rows
		}
		p.wanted, p.exhausted = n, true
		if !w.spec.Lazy {
			p.wanted = math.MaxInt
		}
		p.input.Read()
		w.unsorted.drain(&w.stateful, func(key string, row value.Row) { p.rows.set(&w.stateful, key, row) })
	}
}

// after returns the least string that is greater than a key.
func after(key string) string { return key + "\x00" }

// shown returns a row as it is passed on.
func (p *windowing) shown(held value.Row) value.Row {
	width := p.window.spec.Width + len(p.frames)
	return held[:width:width]
}

func (p *windowing) Read() {
	if p.frontier == key.End {
		return
	}
	w, from := p.window, after(p.frontier)
	p.frontier = key.End
	for s := p.sweepFrom(from); s != nil; s = s.nextPartition() {
		for s.load(s.at) {
			at, row := s.compute()
			if w.node.Graph().Stopped() || !p.out.Row(w.place(at.Key), row) {
				p.frontier = at.Key
				p.keepUpTo(s)
				return
			}
		}
	}
}

func (p *windowing) Push(c graph.Change) { p.window.mail.post(p.window.node, p, &p.inbox, c) }

// disturbance is a changed row, whose partition is to be swept from there on.
type disturbance struct {
	key, partition string
	old            value.Row // as it was passed on, if it was
}

func (p *windowing) change(changes []graph.Change) {
	w := p.window
	var pending []disturbance
	for _, c := range changes {
		at := w.place(c.Key)
		var held value.Row
		if c.New == nil {
			held = p.rows.remove(&w.stateful, at)
		} else {
			held = p.rows.set(&w.stateful, at, c.New)
		}
		d := disturbance{key: at}
		if held != nil && at <= p.frontier {
			d.old = p.shown(held)
		}
		if c.New == nil && d.old != nil {
			p.out.Push(graph.Change{Key: c.Key, Old: d.old})
		}
		if c.New == nil {
			c.New = c.Old
		}
		d.partition = string(w.spec.Partition.Append(nil, c.New, p.args))
		pending = append(pending, d)
	}
	slices.SortFunc(pending, func(a, b disturbance) int { return strings.Compare(a.key, b.key) })
	for len(pending) > 0 {
		pending = p.mend(pending)
	}
	p.keepReach()
}

// mend sweeps from the first of some disturbances, and returns those that it has not come to.
func (p *windowing) mend(pending []disturbance) []disturbance {
	w, partition := p.window, pending[0].partition
	s := p.sweepReaching(pending)
	for s != nil && s.load(s.at) && s.row(s.at).Key <= p.frontier {
		at, row := s.compute()
		w.node.Changes++
		w.node.Graph().Pass()
		pushIfChanged(p.out, graph.Change{Key: w.place(at.Key), Old: at.old, New: row})
		if s.calm() {
			return s.pending
		}
	}
	if s != nil {
		pending = s.pending // it may have passed a row that went from a partition whose value has since changed
	}
	for len(pending) > 0 && pending[0].partition == partition {
		pending = pending[1:]
	}
	return pending
}

// keepReach lets go of the rows past the frontier that no frame reaches.
func (p *windowing) keepReach() {
	if p.frontier == key.End {
		return
	}
	var s *sweep
	if slices.ContainsFunc(p.frames, frame.looksAhead) {
		for last := range p.rows.before(&p.window.stateful, after(p.frontier)) {
			s = p.sweepFrom(last)
			break
		}
	}
	if s != nil && s.load(s.at) {
		s.values()
	}
	p.keepUpTo(s)
}

// keepUpTo lets go of the rows past both the frontier and those that a sweep, which may be nil, has needed.
func (p *windowing) keepUpTo(s *sweep) {
	last := p.frontier
	if s != nil {
		last = max(last, s.needed)
	}
	if last != key.End && p.window.spec.Lazy {
		p.rows.cut(&p.window.stateful, last, nil)
		p.input.Trim(last)
		p.exhausted = false
	}
}

func (p *windowing) Trim(key string) {
	if key < p.frontier {
		p.frontier = key
		p.keepReach()
	}
}

func (p *windowing) Close() {
	p.rows.cut(&p.window.stateful, "", nil)
	p.input.Close()
	p.window.closed()
}
