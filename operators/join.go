package operators

import (
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// Join pairs each outer row with the rows of the inner partition that its values select. The join
// condition is the inner input's filter, so it can be anything. Join is lazy if its outer input is.
//
// Rule:  changed outer rows step aside; then inner changes meet the rows that stay; then each changed
// row's old pairs are compared with its new ones. So each pair is pushed once, as it is found.
// State: the outer rows up to the frontier, and the rows of each inner partition that they use. The
// columns that neither pairs nor the condition use may be out of date in them.
// Cost:  one step for each pair that changes. A push holds its changed rows, and none of their pairs.
type Join struct {
	correlator
	spec       JoinSpec
	inner      *pool[*matches]
	innerMail  mail[*matches]
	departures []departure // one for each change in the mail
	arrived    int         // of those
}

// JoinSpec describes a Join. A pair has the chosen outer columns, the chosen inner ones, and in a
// left join one more that is 1, or NULL where there is no inner row.
type JoinSpec struct {
	Inner
	Left                       bool
	OuterColumns, InnerColumns []int
	// A pair's key is the outer key, OuterEnd, the inner key and InnerEnd. If Single, an inner
	// partition has at most one row, and its key is left out so that the pair keeps its identity.
	OuterEnd, InnerEnd string
	Single             bool
}

// matches is the rows of one inner partition.
type matches struct {
	share
	users
	inbox
	join *Join
	rows list
}

// NewJoin returns a Join.
func NewJoin(g *graph.Graph, input graph.Operator, spec JoinSpec) *Join {
	name := "Join"
	if spec.Left {
		name = "LeftJoin"
	}
	j := &Join{correlator: newCorrelator(g.Add(name, input, spec.Input), input), spec: spec}
	j.compact = true
	j.inner = newPool(j.node, spec.Inner, func() *matches { return &matches{join: j} })
	j.node.Run, j.node.Sweep = j.run, j.inner.sweep
	return j
}

func (m *matches) Row(key string, row value.Row) bool {
	m.rows.set(&m.join.stateful, key, row)
	return true
}

func (m *matches) Push(c graph.Change) {
	j := m.join
	if c.Old != nil && c.New != nil && value.SameIn(j.spec.InnerColumns, c.Old, c.New) {
		j.node.Changes++
		return
	}
	j.innerMail.post(j.node, m, &m.inbox, c)
}

func (m *matches) Rejected(err error) { m.join.rejectUsers(&m.users, err) }

func (m *matches) drop() { m.rows.cut(&m.join.stateful, "", nil) }

// key returns the key of a pair. The inner key of an unmatched row is "".
func (j *Join) key(outerKey, innerKey string) string {
	if j.spec.Single {
		innerKey = ""
	}
	return outerKey + j.spec.OuterEnd + innerKey + j.spec.InnerEnd
}

// pair returns nil if there is no such pair.
func (j *Join) pair(outerRow, innerRow value.Row) value.Row {
	spec := &j.spec
	if outerRow == nil || innerRow == nil && !spec.Left {
		return nil
	}
	width := len(spec.OuterColumns) + len(spec.InnerColumns)
	if spec.Left {
		width++
	}
	row := appendColumns(make(value.Row, 0, width), outerRow, spec.OuterColumns)
	if innerRow != nil {
		row = appendColumns(row, innerRow, spec.InnerColumns)
		if spec.Left {
			row = append(row, value.Int(1))
		}
	}
	return row[:width]
}

// pairs yields the pairs of an outer row, from an inner key on, and reports whether it reached their end.
func (j *Join) pairs(m *matches, outerKey string, outerRow value.Row, from string, yield func(string, value.Row) bool) bool {
	if m.rows.len == 0 && j.spec.Left {
		return yield(j.key(outerKey, ""), j.pair(outerRow, nil))
	}
	for innerKey, innerRow := range m.rows.from(&j.stateful, from) {
		if !yield(j.key(outerKey, innerKey), j.pair(outerRow, innerRow)) {
			return false
		}
	}
	return true
}

func (j *Join) attach(o *outer, key string, row value.Row) *matches {
	o.rows.set(&j.stateful, key, row)
	m := j.inner.acquire(row, o.args)
	j.addUser(&m.users, user{o, key})
	return m
}

func (j *Join) detach(o *outer, key string, m *matches) {
	j.removeUser(&m.users, user{o, key})
	j.inner.release(m)
}

// Open implements graph.Operator.
func (j *Join) Open(args value.Row, out graph.Consumer) graph.Partition {
	p := &joining{outer{args: args, out: out}, j}
	p.owner = j.node.Graph().Owner()
	p.input = j.input.Open(args, p)
	j.node.Partitions++
	return p
}

type joining struct {
	outer
	join *Join
}

// Read first finishes the outer row among whose pairs the frontier lies.
func (p *joining) Read() {
	j, frontier := p.join, p.frontier
	if frontier == key.End {
		return
	}
	p.frontier = key.End
	if last := p.rows.last(&j.stateful); last.Val != nil && strings.HasPrefix(frontier, last.Key) {
		m := j.inner.find(last.Val, p.args)
		from := frontier[len(last.Key)+len(j.spec.OuterEnd):]
		rest := func(key string, row value.Row) bool { return key <= frontier || p.give(key, row) }
		if !j.pairs(m, last.Key, last.Val, from, rest) {
			return
		}
	}
	p.input.Read()
}

func (p *joining) give(key string, row value.Row) bool {
	more := !p.join.node.Graph().Stopped() && p.out.Row(key, row)
	if !more {
		p.frontier = key
	}
	return more
}

func (p *joining) Row(key string, row value.Row) bool {
	return p.join.pairs(p.join.attach(&p.outer, key, row), key, row, "", p.give)
}

func (p *joining) Push(c graph.Change) { p.join.mail.post(p.join.node, &p.outer, &p.inbox, c) }

func (p *joining) detach(key string, row value.Row) {
	p.join.detach(&p.outer, key, p.join.inner.find(row, p.args))
}

// Trim passes key on as it is: it starts with the key of the last outer row to keep.
func (p *joining) Trim(key string) {
	p.frontier = min(p.frontier, key)
	p.input.Trim(key)
	p.rows.cut(&p.join.stateful, key, p.detach)
}

func (p *joining) Close() { p.join.close(&p.outer, p.detach) }
