package operators

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// sweep computes the rows of one PARTITION BY group in turn. It starts far enough back to have all that their frames
// hold, or else a row whose stored states stand for all before it.
//
// A row is disturbed if it has changed, if the one before it has gone, or if its states have. Once the frames have left
// the last such row behind, no later row can differ.
type sweep struct {
	*windowing
	partition string
	loaded    []*swept // from the index first on
	first, at int      // at is the next to compute
	edges     []edges  // by frame
	buf       []byte

	unloaded []entry // the next rows, in the partition or not
	from     string  // where those after them start
	batch    int
	needed   string // the last key that has been looked at, or key.End
	ended    bool   // the partition's rows are all loaded

	pending   []disturbance // that it has not come to
	disturbed int           // the index of the last row that is
	lowest    int           // the first index that the last row computed has depended on
}

// swept is a row in a sweep.
type swept struct {
	entry
	old        value.Row // as it was passed on, if it was
	index      int
	group      int // counts groups of peers
	groupStart int
	order      string
	own, upTo  []tally // by frame: over this row, and where one is kept, over all up to it
}

const firstBatch, largestBatch = 4, 256

func (p *windowing) newSweep(partition, from string) *sweep {
	return &sweep{windowing: p, partition: partition, from: from, batch: firstBatch, edges: make([]edges, len(p.frames)), disturbed: math.MaxInt}
}

// sweepFrom returns a sweep whose next row is the first from a key on, or nil if there is none.
func (p *windowing) sweepFrom(from string) *sweep {
	rows := p.following(from, firstBatch)
	if len(rows) == 0 {
		return nil
	}
	s := p.newSweep(string(p.window.spec.Partition.Append(nil, rows[0].Val, p.args)), rows[0].Key)
	s.rewind(s.describe(rows[0]))
	return s
}

// nextPartition returns the sweep that follows one which has come to its end, or nil.
func (s *sweep) nextPartition() *sweep {
	if len(s.unloaded) == 0 {
		return nil
	}
	clear(s.edges)
	s.partition = string(s.window.spec.Partition.Append(s.buf[:0], s.unloaded[0].Val, s.args))
	s.loaded, s.first, s.at, s.ended = s.loaded[:0], 0, 0, false
	return s
}

// sweepReaching returns a sweep whose next row is the first that the first of some disturbances may change, or nil
// if that has not been passed on.
func (p *windowing) sweepReaching(pending []disturbance) *sweep {
	s := p.newSweep(pending[0].partition, pending[0].key)
	s.pending = pending
	// A frame that holds the changed row, or held it, ends no earlier than at the row before it.
	var last, start *swept
	for row := range s.backFrom(pending[0].key, nil) {
		if last != nil && !slices.ContainsFunc(p.frames, func(f frame) bool { return s.compare(last, row, f.upper) <= 0 }) {
			break
		}
		last, start = cmp.Or(last, row), row
	}
	if start != nil && start.Key > p.frontier {
		return nil
	}
	if start != nil {
		s.from = start.Key
		s.rewind(start)
	}
	return s
}

// rewind has a sweep that is to start at a row load the rows before it that it needs.
func (s *sweep) rewind(start *swept) {
	for row := range s.backFrom(start.Key, start) {
		s.from = row.Key
		s.at++
		if !slices.ContainsFunc(s.frames, func(f frame) bool { return s.needs(f, row, start) }) {
			return
		}
	}
}

// needs reports whether a frame of the current row, or of a later one, depends on more than the states of an earlier row.
func (s *sweep) needs(f frame, row, current *swept) bool {
	if f.state < 0 {
		return s.compare(row, current, f.lower) >= 0
	}
	return s.compare(row, current, f.upper) > 0 || f.Frame.Exclude >= expr.ExcludeGroup && row.group == current.group
}

// backFrom yields the partition's rows before a key, last first, numbered on from the row that is there, if known.
func (s *sweep) backFrom(key string, later *swept) iter.Seq[*swept] {
	return func(yield func(*swept) bool) {
		for key, held := range s.rows.before(&s.window.stateful, key) {
			if !s.inPartition(held) {
				return
			}
			s.window.node.Graph().Pass()
			row := s.describe(entry{key, held})
			if later != nil {
				row.index, row.group = later.index-1, later.group
				if row.order != later.order {
					row.group--
				}
			}
			if !yield(row) {
				return
			}
			later = row
		}
	}
}

func (s *sweep) inPartition(row value.Row) bool {
	s.buf = s.window.spec.Partition.Append(s.buf[:0], row, s.args)
	return key.Borrow(s.buf) == s.partition
}

func (s *sweep) describe(e entry) *swept {
	s.buf = s.window.spec.Order.Append(s.buf[:0], e.Val, s.args)
	row := s.window.spares.get()
	row.entry, row.order = e, string(s.buf)
	return row
}

func (s *sweep) row(index int) *swept { return s.loaded[index-s.first] }

// load reports whether the partition has a row at an index.
func (s *sweep) load(index int) bool {
	for !s.ended && index >= s.first+len(s.loaded) {
		if len(s.unloaded) == 0 {
			s.unloaded = s.following(s.from, s.batch)
			s.batch = min(2*s.batch, largestBatch)
		}
		if len(s.unloaded) == 0 {
			s.needed, s.ended = key.End, true
			break
		}
		next := s.unloaded[0]
		s.needed, s.from = next.Key, after(s.unloaded[len(s.unloaded)-1].Key)
		s.ended = !s.inPartition(next.Val)
		if !s.ended {
			s.unloaded = s.unloaded[1:]
			s.append(s.describe(next))
		}
	}
	return index < s.first+len(s.loaded)
}

func (s *sweep) append(row *swept) {
	var previous *swept
	if len(s.loaded) > 0 {
		previous = s.loaded[len(s.loaded)-1]
		row.index, row.group, row.groupStart = previous.index+1, previous.group, previous.groupStart
		if row.order != previous.order {
			row.group, row.groupStart = row.group+1, row.index
		}
	}
	s.loaded = append(s.loaded, row)
	width := s.window.spec.Width + len(s.frames)
	var stored value.Row
	if len(row.Val) >= width {
		row.old, stored = s.shown(row.Val), row.Val[width:]
	}
	for len(s.pending) > 0 && s.pending[0].key <= row.Key {
		if s.pending[0].key == row.Key {
			row.old = s.pending[0].old
		}
		s.pending, s.disturbed = s.pending[1:], row.index
	}
	if row.own == nil {
		row.own, row.upTo = make([]tally, len(s.frames)), make([]tally, len(s.frames))
	}
	for i := range s.frames {
		f := &s.frames[i]
		row.own[i] = f.tally(row, s.args)
		switch {
		case f.state < 0:
			continue
		case previous != nil:
			row.upTo[i] = f.join(previous.upTo[i], row.own[i])
		case s.at > 0:
			row.upTo[i] = storedTally(f, stored)
		default:
			row.upTo[i] = row.own[i]
		}
		if s.disturbed != math.MaxInt && (stored == nil || !row.upTo[i].isStored(f, stored)) {
			s.disturbed = row.index
		}
	}
}

// values returns the next row with its values and states.
func (s *sweep) values() value.Row {
	row, width := s.row(s.at), s.window.spec.Width
	held := append(make(value.Row, 0, width+len(s.frames)+s.states), row.Val[:width]...)
	s.lowest = row.index
	for i := range s.frames {
		held = append(held, s.value(i, row))
	}
	for i, f := range s.frames {
		if f.state >= 0 {
			held = row.upTo[i].store(held)
		}
	}
	return held
}

// compute brings the next row up to date, and returns it as it is passed on.
func (s *sweep) compute() (*swept, value.Row) {
	row, held := s.row(s.at), s.values()
	if !value.SameRow(held, row.Val) {
		s.rows.set(&s.window.stateful, row.Key, held)
	}
	s.at++
	if spare := s.lowest - 1 - s.first; spare > 0 {
		for _, passed := range s.loaded[:spare] {
			s.window.spares.put(passed, swept{own: passed.own, upTo: passed.upTo})
		}
		clear(s.loaded[:spare])
		s.loaded, s.first = s.loaded[spare:], s.first+spare
	}
	return row, s.shown(held)
}

// calm reports whether the rows from here on are as they were, up to the next disturbance.
func (s *sweep) calm() bool { return s.disturbed < s.lowest }
