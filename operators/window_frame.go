package operators

import (
	"cmp"
	"errors"
	"math"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// frame is a window function for one tuple of arguments. Its edges are in the order of sweeps.
type frame struct {
	*WindowCall
	lower, upper edge
	backward     bool
	nth          int64 // the place that nth_value asks for, if its state is kept
	state        int   // where in a row's states its own starts, or -1 if it keeps none
}

// edge is an end of a frame.
type edge struct {
	unit   expr.Unit
	side   expr.Side
	offset value.Value
	open   int // where it is unbounded: how every row compares with it
}

// edges is how far a sweep has come with a frame.
type edges struct {
	start, end int // of the last row's
	peersEnd   int
	// The frame is in two runs, before and after what it excludes.
	runs [2]slider
}

var (
	errOffset = errors.New("the offset of a frame, of lag() or of lead() must not be negative, and unless it is of a RANGE must be an integer")
	errNth    = errors.New("second argument to nth_value must be a positive integer")
)

func (p *windowing) openFrames() {
	spec := &p.window.spec
	for i := range spec.Calls {
		c := &spec.Calls[i]
		f := frame{WindowCall: c, lower: p.edge(c, c.Frame.Start, 0), upper: p.edge(c, c.Frame.End, 1), backward: spec.Backward, state: -1}
		if spec.Backward {
			f.lower, f.upper = f.upper, f.lower
		}
		f.lower.open, f.upper.open = +1, -1
		if c.Function == expr.WinNth && c.Fixed && c.Frame.Exclude == expr.ExcludeNone && f.lower.side == expr.Unbounded {
			f.nth, _ = value.NumericAffinity.Apply(c.Args[1].Of(nil, p.args)).AsInt()
		}
		if f.lower.side == expr.Unbounded && (c.Function.Folds() || f.nth > 0) {
			f.state = p.states
			p.states += tallyWidth
		}
		p.frames = append(p.frames, f)
	}
}

func (p *windowing) edge(c *WindowCall, declared expr.Edge, which int) edge {
	e := edge{unit: c.Frame.Unit, side: declared.Side, offset: value.Int(0)}
	if declared.Offset != nil {
		if offset := c.Offsets[which].Of(nil, p.args); c.Function < expr.WinLag || !offset.IsNull() {
			e.offset = p.offset(offset, e.unit == expr.Range)
		}
	}
	return e
}

func (p *windowing) offset(v value.Value, mayBeReal bool) value.Value {
	v = value.NumericAffinity.Apply(v)
	if v.Kind() != value.KindInt && (!mayBeReal || v.Kind() != value.KindReal) || v.Real() < 0 {
		p.window.node.Graph().Reject(errOffset)
		return value.Int(0)
	}
	return v
}

func (f frame) looksAhead() bool {
	return f.upper.side == expr.Unbounded || f.upper.side == expr.Following || f.upper.unit != expr.Rows
}

// compare says whether a row comes before an edge of the current row's frame, at it, or after it.
func (s *sweep) compare(row, current *swept, e edge) int {
	if e.side == expr.Unbounded {
		return e.open
	}
	direction := 1
	if s.window.spec.Backward {
		direction = -1
	}
	if e.unit == expr.Range && e.side != expr.Current {
		return direction * s.compareRange(row, current, e)
	}
	distance, offset := row.group-current.group, e.offset.Int()*int64(direction)
	if e.unit == expr.Rows {
		distance = row.index - current.index
	}
	if e.side == expr.Preceding {
		offset = -offset
	}
	return cmp.Compare(int64(distance), offset)
}

// compareRange adds the offset to the earlier value, as SQLite does, so that reals are rounded alike.
func (s *sweep) compareRange(row, current *swept, e edge) int {
	spec := &s.window.spec
	moved := func(r *swept) string {
		s.buf = spec.RangedTerm.Append(s.buf[:0], expr.Moved(spec.Ranged.Of(r.Val, s.args), e.offset, spec.RangedTerm.Desc))
		return key.Borrow(s.buf)
	}
	if e.side == expr.Preceding {
		return strings.Compare(moved(row), current.order)
	}
	return strings.Compare(row.order, moved(current))
}

// pastEdge moves an index on over the rows that come before an edge, or at it too if inclusive. It loads no row
// that it need not look at.
func (s *sweep) pastEdge(index int, current *swept, e edge, inclusive bool) int {
	for ; ; index++ {
		row := &swept{index: index}
		if e.unit != expr.Rows && e.side != expr.Unbounded {
			if !s.load(index) {
				return index
			}
			row = s.row(index)
		}
		if order := s.compare(row, current, e); order > 0 || order == 0 && !inclusive || !s.load(index) {
			return index
		}
	}
}

// value returns that of a frame's function for the current row, and notes how far back it depends.
func (s *sweep) value(i int, current *swept) value.Value {
	f, at := &s.frames[i], &s.edges[i]
	at.end = s.pastEdge(at.end, current, f.upper, true)
	if f.lower.side != expr.Unbounded {
		for at.start < at.end && s.compare(s.row(at.start), current, f.lower) < 0 {
			at.start++
		}
	}
	if f.state < 0 {
		s.lowest = min(s.lowest, at.start)
	}
	if f.Function >= expr.WinLag {
		return s.shifted(f, current)
	}
	runs := s.runs(f, at, current)
	if !f.Function.Folds() && f.state < 0 {
		return s.nth(f, runs, current)
	}
	var sum tally
	if f.state < 0 {
		sum = at.runs[0].over(s, i, runs[0])
	} else {
		s.lowest = min(s.lowest, runs[0].end-1)
		if runs[0].end > 0 {
			sum = s.row(runs[0].end - 1).upTo[i]
		}
	}
	if runs[1].start < runs[1].end {
		sum = f.join(sum, current.own[i])
	}
	return f.result(f.join(sum, at.runs[1].over(s, i, runs[2])), s.window.node.Graph())
}

// indexes is those from start up to, but not including, end.
type indexes struct{ start, end int }

// runs returns the rows of a frame: those before what it excludes, the current one if it is spared, and those after.
func (s *sweep) runs(f *frame, at *edges, current *swept) (runs [3]indexes) {
	from, to := current.index, current.index+1
	switch f.Frame.Exclude {
	case expr.ExcludeNone:
		return [3]indexes{{at.start, at.end}}
	case expr.ExcludeGroup, expr.ExcludeTies:
		at.peersEnd = max(at.peersEnd, to)
		for at.peersEnd < at.end && s.row(at.peersEnd).group == current.group {
			at.peersEnd++
		}
		from, to = current.groupStart, at.peersEnd
	default:
	}
	if f.Frame.Exclude == expr.ExcludeTies && at.start <= current.index && current.index < at.end {
		runs[1] = indexes{current.index, current.index + 1}
	}
	runs[0], runs[2] = indexes{at.start, min(at.end, from)}, indexes{max(at.start, to), at.end}
	return runs
}

// shifted is lag or lead.
func (s *sweep) shifted(f *frame, current *swept) value.Value {
	distance := f.Args[1].Of(current.Val, s.args)
	if distance.IsNull() {
		return f.Args[2].Of(current.Val, s.args)
	}
	rows := int(min(s.offset(distance, false).Int(), math.MaxInt32))
	if f.Function == expr.WinLag {
		rows = -rows
	}
	if at := current.index + rows; at >= s.first && s.load(at) {
		return f.Args[0].Of(s.row(at).Val, s.args)
	}
	return f.Args[2].Of(current.Val, s.args)
}

func (s *sweep) nth(f *frame, runs [3]indexes, current *swept) value.Value {
	n, ok := value.NumericAffinity.Apply(f.Args[1].Of(current.Val, s.args)).AsInt()
	if !ok || n <= 0 {
		s.window.node.Graph().Reject(errNth)
		return value.Null
	}
	for _, run := range runs {
		length := int64(max(run.end-run.start, 0))
		if n <= length {
			return f.Args[0].Of(s.row(run.start+int(n)-1).Val, s.args)
		}
		n -= length
	}
	return value.Null
}

// slider folds a run of rows whose ends only move on, at a constant cost for each. It has the tally from each of
// its older rows up to a middle, and one for the rest.
type slider struct {
	middle, end int
	older       []tally // the last is of the run's first row
	newer       tally
}

func (w *slider) over(s *sweep, frame int, run indexes) tally {
	f := &s.frames[frame]
	if run.start >= run.end {
		return tally{}
	}
	if run.start >= w.middle {
		w.middle, w.end, w.older, w.newer = run.end, run.end, w.older[:0], tally{}
		var sum tally
		for i := run.end - 1; i >= run.start; i-- {
			sum = f.join(s.row(i).own[frame], sum)
			w.older = append(w.older, sum)
		}
	}
	for ; w.end < run.end; w.end++ {
		w.newer = f.join(w.newer, s.row(w.end).own[frame])
	}
	return f.join(w.older[w.middle-1-run.start], w.newer)
}
