package operators

import (
	"encoding/binary"
	"slices"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// Timed appends to each row the values of expressions that read the time. It is lazy if its input is.
//
// Rule:  a row changes when it does itself, or when it falls due and its values turn out to differ.
// State: the rows whose values are yet to change, each with a time that is no later than that change.
// Cost:  a few evaluations for each changed row. As its moment nears, a row falls due at ever shorter intervals, about
// ten times in all. Nothing is spent on the others.
type Timed struct {
	stateful
	input      graph.Operator
	spec       TimedSpec
	mail       mail[*timing]
	partitions key.Map[*timing]
	agenda     list // keys alone: a time, a partition's id, and a row's key
	level      int  // of the last search, which suits most rows after it
	row, seen  value.Row
}

// TimedSpec describes a Timed. Its expressions read a row with the time after it.
type TimedSpec struct {
	Values expr.Evals
	// If each of the Witnesses is the same at two times, Values are the same all the way between them.
	Witnesses expr.Evals
}

// NewTimed returns a Timed.
func NewTimed(g *graph.Graph, input graph.Operator, spec TimedSpec) *Timed {
	t := &Timed{stateful: newStateful(g.Add("Timed", input)), input: input, spec: spec}
	t.node.Run, t.node.Sweep = t.run, t.setAlarm
	return t
}

// Open implements graph.Operator.
func (t *Timed) Open(args value.Row, out graph.Consumer) graph.Partition {
	p := &timing{inbox: inbox{owner: t.node.Graph().Owner()}, timed: t, id: t.newID(), args: args, out: out}
	t.partitions.Set(p.id, p)
	p.input = t.input.Open(args, p)
	t.node.Partitions++
	return p
}

type timing struct {
	inbox
	timed   *Timed
	id      string
	args    value.Row
	out     graph.Consumer
	input   graph.Partition
	pending list // each row as it was passed on, and then its place on the agenda
}

// at returns a row with a time after it. It is borrowed.
func (t *Timed) at(row value.Row, time int64) value.Row {
	t.row = append(append(t.row[:0], row...), value.Int(time))
	return t.row
}

// stamp returns a row with its present values.
func (p *timing) stamp(row value.Row) value.Row {
	t := p.timed
	timed := t.at(row, t.node.Graph().Now())
	out := append(make(value.Row, 0, len(row)+len(t.spec.Values)+1), row...)
	for _, v := range t.spec.Values {
		out = append(out, v.Of(timed, p.args))
	}
	return out
}

// admit is stamp for a row that is to be passed on.
func (p *timing) admit(key string, row value.Row) value.Row {
	t, out := p.timed, p.stamp(row)
	if place := p.nextChange(row); place != graph.Never {
		p.pending.set(&t.stateful, key, append(out, value.Int(place)))
		t.agenda.set(&t.stateful, p.agendaKey(place, key), value.Row{})
		t.node.ScheduleSweep()
	}
	return out
}

func (p *timing) agendaKey(place int64, key string) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(place))) + p.id + key
}

// cancel takes a pending row off the agenda.
func (p *timing) cancel(key string, held value.Row) {
	t := p.timed
	t.agenda.remove(&t.stateful, p.agendaKey(held[len(held)-1].Int(), key))
	t.node.ScheduleSweep()
}

// withdraw returns a row as it was passed on, or nil if it is not pending.
func (p *timing) withdraw(key string) value.Row {
	held := p.pending.remove(&p.timed.stateful, key)
	if held == nil {
		return nil
	}
	p.cancel(key, held)
	return slices.Clip(held[:len(held)-1])
}

func (p *timing) Read() { p.input.Read() }

func (p *timing) Row(key string, row value.Row) bool {
	return p.out.Row(key, slices.Clip(p.admit(key, row)))
}

func (p *timing) Push(c graph.Change) { p.timed.mail.post(p.timed.node, p, &p.inbox, c) }

func (p *timing) change(changes []graph.Change) {
	for _, c := range changes {
		if old := p.withdraw(c.Key); old != nil {
			c.Old = old
		} else if c.Old != nil {
			c.Old = p.stamp(c.Old)
		}
		if c.New != nil {
			c.New = slices.Clip(p.admit(c.Key, c.New))
		}
		pushIfChanged(p.out, c)
	}
}

// run takes changed rows first. They then fall due only after now, and so are pushed once.
func (t *Timed) run() {
	g := t.node.Graph()
	t.mail.deliver(t.node, (*timing).change)
	for _, kind := range []int64{0, restless} {
		for time, at := t.first(kind); time <= g.Now(); time, at = t.first(kind) {
			p, key := t.partitions.Get(at[:at[0]]), at[at[0]:]
			g.Enter(p.owner)
			g.Pass()
			old := p.withdraw(key)
			row := p.admit(key, old[:len(old)-len(t.spec.Values)])
			pushIfChanged(p.out, graph.Change{Key: key, Old: old, New: slices.Clip(row)})
		}
	}
}

// first returns the earliest time of a kind on the agenda, and the partition's id and the key that follow it.
func (t *Timed) first(kind int64) (time int64, at string) {
	at, row := t.agenda.ceiling(&t.stateful, string(binary.BigEndian.AppendUint64(nil, uint64(kind))))
	if row == nil {
		return graph.Never, ""
	}
	place := int64(binary.BigEndian.Uint64([]byte(at)))
	if place&restless != kind {
		return graph.Never, ""
	}
	return place - kind, at[8:]
}

func (t *Timed) setAlarm() {
	t.node.Alarm.Due, _ = t.first(0)
	t.node.Alarm.Restless, _ = t.first(restless)
}

func (p *timing) Trim(key string) {
	p.input.Trim(key)
	p.pending.cut(&p.timed.stateful, key, p.cancel)
}

func (p *timing) Close() {
	t := p.timed
	p.pending.cut(&t.stateful, "", p.cancel)
	p.input.Close()
	t.partitions.Delete(p.id)
	t.closed()
}
