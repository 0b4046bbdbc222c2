package operators

import (
	"iter"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// EquiJoin pairs the rows of two inputs that agree on some terms. It reads both to their ends, and is not lazy. Where most
// rows of a large table take part, that costs far less than a Join's partition for each key, and all of it can move to disk.
//
// Rule:  among the rows that share a join key, a pair changes if either of its rows does.
// State: both inputs, by their join keys.
// Cost:  one step for each pair that changes.
type EquiJoin struct {
	stateful
	inputs [2]graph.Operator
	spec   EquiJoinSpec
	mail   mail[*equating]
	buf    []byte
}

// EquiJoinSpec describes an EquiJoin. A pair's key starts with its join key, and goes on as in a Join.
type EquiJoinSpec struct {
	Keys    [2]expr.Keyer // of an outer row, and of an inner one
	Columns [2][]int      // that a pair has of each
	// If Left, a pair has one more column that is 1, or NULL where there is no inner row. If Marks, there are no pairs, and
	// each outer row has one more that says whether it has a match.
	Left, Marks        bool
	OuterEnd, InnerEnd string
}

const outerSide, innerSide = 0, 1

// NewEquiJoin returns an EquiJoin.
func NewEquiJoin(g *graph.Graph, outer, inner graph.Operator, spec EquiJoinSpec) *EquiJoin {
	j := &EquiJoin{stateful: newStateful(g.Add("EquiJoin", outer, inner)), inputs: [2]graph.Operator{outer, inner}, spec: spec}
	j.node.Run = func() { j.mail.deliver(j.node, (*equating).change) }
	return j
}

type equating struct {
	eager
	inbox
	join  *EquiJoin
	args  value.Row
	out   graph.Consumer
	sides [2]side
}

// side is one input of a partition. A row's place is its join key and then its own, and it has only the columns of pairs.
type side struct {
	of      *equating
	number  int
	input   graph.Partition
	rows    list
	changes []graph.Change // by place, of this push
}

// Open implements graph.Operator.
func (j *EquiJoin) Open(args value.Row, out graph.Consumer) graph.Partition {
	p := &equating{inbox: inbox{owner: j.node.Graph().Owner()}, join: j, args: args, out: out}
	for i := range p.sides {
		p.sides[i] = side{of: p, number: i}
		p.sides[i].input = j.inputs[i].Open(args, &p.sides[i])
	}
	j.node.Partitions++
	return p
}

func (p *equating) Read() {
	p.sides[innerSide].input.Read()
	p.sides[outerSide].input.Read()
}

func (p *equating) Close() {
	for i := range p.sides {
		p.sides[i].rows.cut(&p.join.stateful, "", nil)
		p.sides[i].input.Close()
	}
	p.join.closed()
}

func (s *side) place(key string, row value.Row) (string, value.Row) {
	if row == nil {
		return "", nil
	}
	j := s.of.join
	j.buf = append(j.spec.Keys[s.number].Append(j.buf[:0], row, s.of.args), key...)
	columns := j.spec.Columns[s.number]
	return string(j.buf), appendColumns(make(value.Row, 0, len(columns)), row, columns)
}

func (j *EquiJoin) joinKey(place string) string {
	return key.FirstTerms(place, len(j.spec.Keys[outerSide]))
}

func (s *side) Row(key string, row value.Row) bool {
	p := s.of
	place, row := s.place(key, row)
	s.rows.set(&p.join.stateful, place, row)
	if s.number == innerSide {
		return true
	}
	p.pairUp(graph.Change{Key: place, New: row}, nil, func(c graph.Change) { p.out.Row(c.Key, c.New) })
	return !p.join.node.Graph().Stopped()
}

func (s *side) Push(c graph.Change) {
	p, node := s.of, s.of.join.node
	node.Changes++
	from, old := s.place(c.Key, c.Old)
	to, row := s.place(c.Key, c.New)
	if from == to && value.SameRow(old, row) {
		return
	}
	move(graph.Change{Old: old, New: row}, from, to, func(c graph.Change) { s.changes = append(s.changes, c) })
	p.join.mail.wake(node, p, &p.inbox)
}

func (p *equating) change([]graph.Change) {
	j, outer, inner := p.join, &p.sides[outerSide], &p.sides[innerSide]
	for i := range p.sides {
		slices.SortFunc(p.sides[i].changes, func(a, b graph.Change) int { return strings.Compare(a.Key, b.Key) })
	}
	push := func(c graph.Change) { pushIfChanged(p.out, c) }
	for len(outer.changes)+len(inner.changes) > 0 {
		joinKey := min(outer.nextJoinKey(), inner.nextJoinKey())
		outerChanges, innerChanges := outer.take(joinKey), inner.take(joinKey)
		affected := slices.Values(outerChanges)
		if len(innerChanges) > 0 {
			affected = outer.beforeAndAfter(joinKey, outerChanges)
		}
		for c := range affected {
			p.pairUp(c, innerChanges, push)
		}
		for _, c := range outerChanges {
			outer.rows.apply(&j.stateful, c)
		}
		for _, c := range innerChanges {
			inner.rows.apply(&j.stateful, c)
		}
	}
	outer.changes, inner.changes = nil, nil
}

func (s *side) nextJoinKey() string {
	if len(s.changes) == 0 {
		return key.End
	}
	return s.of.join.joinKey(s.changes[0].Key)
}

// take removes and returns the first changes, as far as they have a join key.
func (s *side) take(joinKey string) []graph.Change {
	n := 0
	for n < len(s.changes) && strings.HasPrefix(s.changes[n].Key, joinKey) {
		n++
	}
	taken := s.changes[:n]
	s.changes = s.changes[n:]
	return taken
}

// beforeAndAfter yields each row with a join key as it is and as it will be after some changes.
func (s *side) beforeAndAfter(joinKey string, all []graph.Change) iter.Seq[graph.Change] {
	return func(yield func(graph.Change) bool) {
		var at cursor
		changes := all
		for at.open(&s.of.join.stateful, &s.rows, joinKey); ; {
			held := at.Val != nil && strings.HasPrefix(at.Key, joinKey)
			c := graph.Change{Key: at.Key, Old: at.Val, New: at.Val}
			if len(changes) > 0 && (!held || changes[0].Key <= at.Key) {
				c, changes = changes[0], changes[1:]
			} else if !held {
				return
			}
			if c.Old != nil {
				at.next()
			}
			if !yield(c) {
				return
			}
		}
	}
}

// pairUp gives the changes of an outer row's pairs, for some changes of the inner rows that are yet to be applied.
func (p *equating) pairUp(outer graph.Change, innerChanges []graph.Change, give func(graph.Change)) {
	j, spec := p.join, &p.join.spec
	joinKey := j.joinKey(outer.Key)
	inner := p.sides[innerSide].beforeAndAfter(joinKey, innerChanges)
	if spec.Left || spec.Marks {
		var had, has bool
		for c := range inner {
			had, has = had || c.Old != nil, has || c.New != nil
			if had && has {
				break
			}
		}
		c := graph.Change{Key: outer.Key + spec.OuterEnd + spec.InnerEnd, Old: spec.alone(outer.Old, had), New: spec.alone(outer.New, has)}
		if c.Old != nil || c.New != nil {
			give(c)
		}
	}
	if spec.Marks {
		return
	}
	if outer.Old != nil && outer.New != nil && value.SameRow(outer.Old, outer.New) {
		inner = slices.Values(innerChanges)
	}
	for c := range inner {
		j.node.Graph().Pass()
		if old, row := spec.pair(outer.Old, c.Old), spec.pair(outer.New, c.New); old != nil || row != nil {
			give(graph.Change{Key: outer.Key + spec.OuterEnd + c.Key[len(joinKey):] + spec.InnerEnd, Old: old, New: row})
		}
	}
}

func (s *EquiJoinSpec) pair(outer, inner value.Row) value.Row {
	if outer == nil || inner == nil {
		return nil
	}
	row := append(append(make(value.Row, 0, len(outer)+len(inner)+1), outer...), inner...)
	if s.Left {
		row = append(row, value.Int(1))
	}
	return row
}

// alone returns the row that an outer one gives apart from its pairs, or nil.
func (s *EquiJoinSpec) alone(outer value.Row, matched bool) value.Row {
	if outer == nil || matched && !s.Marks {
		return nil
	}
	row := make(value.Row, len(outer)+len(s.Columns[innerSide])+1)
	copy(row, outer)
	if s.Marks {
		row[len(row)-1] = value.Bool(matched)
	}
	return row
}
