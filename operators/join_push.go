package operators

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/value"
)

// departure is what has become of a changed outer row before the inner changes are applied.
type departure struct {
	from     *matches // that its old row used; nil if it had none
	attached bool     // it uses them still
	moot     bool     // and its pairs are as they were, but for the inner changes
}

func (j *Join) run() {
	for _, b := range j.mail.boxes {
		j.node.Graph().Enter(b.to.owner)
		for _, c := range b.changes {
			j.departures = append(j.departures, j.depart(b.to, c))
		}
	}
	for _, b := range j.innerMail.boxes {
		j.changeMatches(b.to, b.changes)
	}
	j.mail.deliver(j.node, j.arrive)
	j.innerMail.deliver(j.node, func(*matches, []graph.Change) {}) // arrivals needed them until now
	j.departures, j.arrived = recycle(j.departures), 0
}

func (j *Join) depart(o *outer, c graph.Change) departure {
	if c.Old == nil {
		return departure{}
	}
	m := j.inner.find(c.Old, o.args)
	switch {
	case c.New == nil:
		o.rows.remove(&j.stateful, c.Key)
	case j.inner.find(c.New, o.args) != m:
	case value.SameIn(j.spec.OuterColumns, c.Old, c.New):
		return departure{from: m, attached: true, moot: true}
	case len(j.innerMail.waiting(&m.inbox)) == 0:
		return departure{from: m, attached: true}
	}
	j.detach(o, c.Key, m)
	return departure{from: m}
}

func (j *Join) arrive(o *outer, changes []graph.Change) {
	for _, c := range changes {
		d := j.departures[j.arrived]
		j.arrived++
		switch {
		case d.moot:
		case d.attached:
			o.rows.set(&j.stateful, c.Key, c.New)
			j.rematch(o, c, d.from, d.from)
		case c.New != nil:
			j.rematch(o, c, d.from, j.attach(o, c.Key, c.New))
		default:
			j.rematch(o, c, d.from, nil)
		}
	}
}

// emit pushes the change of one pair if it is within the frontier, and reports whether it is.
func (j *Join) emit(o *outer, outerKey, innerKey string, old, row value.Row) bool {
	j.node.Graph().Pass()
	if old == nil && row == nil {
		return true
	}
	key := j.key(outerKey, innerKey)
	if key > o.frontier {
		return false
	}
	pushIfChanged(o.out, graph.Change{Key: key, Old: old, New: row})
	return true
}

// unmatched returns an outer row's pair with no inner row, if it has none and the join keeps it.
func (j *Join) unmatched(outerRow value.Row, none bool) value.Row {
	if !none {
		return nil
	}
	return j.pair(outerRow, nil)
}

// matched returns a pair, or nil if either row is missing.
func (j *Join) matched(outerRow, innerRow value.Row) value.Row {
	if innerRow == nil {
		return nil
	}
	return j.pair(outerRow, innerRow)
}

// changeMatches applies inner changes, which it sorts, and pairs them with the outer rows that stay.
func (j *Join) changeMatches(m *matches, changes []graph.Change) {
	slices.SortFunc(changes, func(a, b graph.Change) int { return strings.Compare(a.Key, b.Key) })
	wasEmpty := m.rows.len == 0
	var net graph.Change // under Single
	for _, c := range changes {
		m.rows.apply(&j.stateful, c)
		if c.Old != nil {
			net.Old = c.Old
		}
		if c.New != nil {
			net.New = c.New
		}
	}
	for u := range j.usersOf(&m.users) {
		j.node.Graph().Enter(u.outer.owner)
		row := u.outer.rows.get(&j.stateful, u.key)
		if j.spec.Single {
			j.emit(u.outer, u.key, "", j.pair(row, net.Old), j.pair(row, net.New))
			continue
		}
		if j.spec.Left {
			j.emit(u.outer, u.key, "", j.unmatched(row, wasEmpty), j.unmatched(row, m.rows.len == 0))
		}
		for _, c := range changes {
			if !j.emit(u.outer, u.key, c.Key, j.matched(row, c.Old), j.matched(row, c.New)) {
				break
			}
		}
	}
}

// rematch pushes how a changed outer row's pairs differ. Its old row went with from as that was before the
// push, and its new one goes with to. Each is nil if there is no such row.
func (j *Join) rematch(o *outer, c graph.Change, from, to *matches) {
	var (
		was formerCursor
		is  cursor
	)
	if from != nil {
		was.open(&j.stateful, &from.rows, j.innerMail.waiting(&from.inbox))
	}
	if to != nil {
		is.open(&j.stateful, &to.rows, "")
	}
	if j.spec.Single {
		j.emit(o, c.Key, "", j.pair(c.Old, was.Val), j.pair(c.New, is.Val))
		return
	}
	if j.spec.Left {
		j.emit(o, c.Key, "", j.unmatched(c.Old, was.Val == nil), j.unmatched(c.New, is.Val == nil))
	}
	for within := true; within && (was.Val != nil || is.Val != nil); {
		key := was.Key
		if was.Val == nil || is.Val != nil && is.Key < key {
			key = is.Key
		}
		var old, row value.Row
		if was.Val != nil && was.Key == key {
			old = j.pair(c.Old, was.Val)
			was.next()
		}
		if is.Val != nil && is.Key == key {
			row = j.pair(c.New, is.Val)
			is.next()
		}
		within = j.emit(o, c.Key, key, old, row)
	}
}

// formerCursor reads a list as it was before some changes, which are in key order.
type formerCursor struct {
	entry   // Val is nil at the end
	now     cursor
	changes []graph.Change
}

func (f *formerCursor) open(s *stateful, l *list, changes []graph.Change) {
	f.now.open(s, l, "")
	f.changes = changes
	f.next()
}

func (f *formerCursor) next() {
	for len(f.changes) > 0 && (f.now.Val == nil || f.changes[0].Key <= f.now.Key) {
		c := f.changes[0]
		f.changes = f.changes[1:]
		if c.New != nil {
			f.now.next()
		}
		if c.Old != nil {
			f.entry = entry{c.Key, c.Old}
			return
		}
	}
	f.entry = f.now.entry
	if f.now.Val != nil {
		f.now.next()
	}
}
