package operators

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// Recursion gives the rows of a recursive common table under UNION ALL: those of its base, and for each of its own rows
// those of the step that it is the argument of. They come level by level, as from SQLite. It is not lazy.
//
// Rule:  a row that a base or a step loses goes with all that was derived from it. Then new rows are derived.
// State: each row, and one shared partition of the step for each distinct argument tuple.
// Cost:  a step for each row that comes or goes, so moving a subtree costs the subtree.
type Recursion struct {
	correlator
	spec       RecursionSpec
	steps      *pool[*step]
	stepMail   mail[*step]
	emitted    []graph.Change
	seed       maphash.Seed
	partitions map[*outer]*recursing
}

// RecursionSpec describes a Recursion.
type RecursionSpec struct {
	Step Inner
	// Course is the columns that decide how a row goes on, as a depth or a path that is only carried along does not.
	Course expr.Evals
	// Keys, if set, make it a UNION, which recursion_distinct.go describes.
	Keys    expr.Keyer
	Ordered bool // a UNION's rows too must come level by level
}

// MostLevels bounds a recursion.
const MostLevels = 1_000_000

// ErrRunaway is the error of a recursion that does not end.
var ErrRunaway = errors.New("a recursive common table does not end")

var (
	errCycle   = fmt.Errorf("%w: under UNION ALL, a row leads back to itself", ErrRunaway)
	errTooDeep = fmt.Errorf("%w within %d levels", ErrRunaway, MostLevels)
)

// derivedBytes is pinned for each row, so that a recursion which only grows wider meets the budget and does not fill the disk.
const derivedBytes = 48

// NewRecursion returns a Recursion.
func NewRecursion(g *graph.Graph, base graph.Operator, spec RecursionSpec) *Recursion {
	r := &Recursion{correlator: newCorrelator(g.Add("Recursion", base, spec.Step.Input), base), spec: spec, seed: maphash.MakeSeed()}
	r.compact, r.partitions = true, map[*outer]*recursing{}
	r.steps = newPool(r.node, spec.Step, func() *step { return &step{recursion: r} })
	r.node.Run, r.node.Sweep = r.run, r.steps.sweep
	return r
}

// step is the rows that follow from one tuple of arguments.
type step struct {
	share
	users
	inbox
	recursion *Recursion
	rows      list
}

func (s *step) Row(key string, row value.Row) bool {
	s.rows.set(&s.recursion.stateful, key, row)
	return true
}

func (s *step) Push(c graph.Change) { s.recursion.stepMail.post(s.recursion.node, s, &s.inbox, c) }
func (s *step) Rejected(err error)  { s.recursion.rejectUsers(&s.users, err) }
func (s *step) drop()               { s.rows.cut(&s.recursion.stateful, "", nil) }

// derived is a row of the result. It is held with its level and its mark after it.
type derived struct {
	key   string // "" for the parent of the base's rows
	row   value.Row
	level int64
	// mark is a hash of the course of the ancestor at the last level that is a power of two. A row on a cycle soon meets it again.
	mark int64
}

var origin = derived{level: -1}

// derivation is how one kind of recursion follows the rows that a base or a step gives.
type derivation interface {
	// link notes the change of a row that follows from a parent.
	link(parent derived, c graph.Change)
	// settle removes and adds rows until they agree with the links.
	settle()
	clear()
}

type recursing struct {
	eager
	outer
	derivation
	recursion *Recursion
	pushing   bool
}

// Open implements graph.Operator.
func (r *Recursion) Open(args value.Row, out graph.Consumer) graph.Partition {
	p := &recursing{outer: outer{args: args, out: out}, recursion: r}
	p.owner, p.derivation = r.node.Graph().Owner(), &paths{recursing: p}
	if r.spec.Keys != nil {
		p.derivation = &closure{recursing: p}
	}
	r.partitions[&p.outer] = p
	p.input = r.input.Open(args, p)
	r.node.Partitions++
	return p
}

func (p *recursing) Read() {
	p.input.Read()
	p.settle()
	p.pushing = true
}

func (p *recursing) Row(key string, row value.Row) bool {
	p.link(origin, graph.Change{Key: key, New: row})
	return true
}

func (p *recursing) Push(c graph.Change) {
	p.recursion.mail.post(p.recursion.node, &p.outer, &p.inbox, c)
}

func (r *Recursion) run() {
	r.stepMail.deliver(r.node, func(s *step, changes []graph.Change) {
		for _, c := range changes {
			s.rows.apply(&r.stateful, c)
		}
		for u := range r.usersOf(&s.users) {
			p := r.partitions[u.outer]
			r.mail.wake(r.node, u.outer, &u.outer.inbox)
			parent := p.get(u.key)
			for _, c := range changes {
				r.node.Graph().Pass()
				p.link(parent, c)
			}
		}
	})
	r.mail.deliver(r.node, func(o *outer, changes []graph.Change) {
		p := r.partitions[o]
		for _, c := range changes {
			p.link(origin, c)
		}
		p.settle()
		pushNet(p.out, r.emitted)
		r.emitted = recycle(r.emitted)
	})
}

// get returns one without a row if there is none.
func (p *recursing) get(key string) derived {
	held := p.rows.get(&p.recursion.stateful, key)
	if held == nil {
		return derived{key: key}
	}
	width := len(held) - 2
	return derived{key, held[:width:width], held[width].Int(), held[width+1].Int()}
}

func (p *recursing) put(d derived) {
	p.rows.set(&p.recursion.stateful, d.key, append(slices.Clip(d.row), value.Int(d.level), value.Int(d.mark)))
}

func (p *recursing) emit(d derived, old, row value.Row) {
	r := p.recursion
	if r.spec.Keys == nil || r.spec.Ordered {
		d.key = ordinal(int(d.level), false) + d.key
	}
	if p.pushing {
		r.emitted = append(r.emitted, graph.Change{Key: d.key, Old: old, New: row})
	} else {
		p.out.Row(d.key, row)
	}
}

// add passes a new row on, and links what follows from it. It reports whether the recursion may go on.
func (p *recursing) add(d derived) bool {
	r, g := p.recursion, p.recursion.node.Graph()
	g.Pass()
	s := r.steps.acquire(d.row, p.args)
	r.addUser(&s.users, user{&p.outer, d.key})
	cycles := r.spec.Keys == nil && p.meetsMark(&d)
	r.node.Pin(derivedBytes)
	p.put(d)
	p.emit(d, nil, d.row)
	switch {
	case cycles:
		g.Reject(errCycle)
		return false
	case d.level >= MostLevels:
		g.Reject(errTooDeep)
		return false
	}
	for key, row := range s.rows.from(&r.stateful, "") {
		p.link(d, graph.Change{Key: key, New: row})
	}
	return !g.Stopped()
}

// meetsMark reports whether a row repeats an ancestor's course, and gives it the mark for its own offspring.
func (p *recursing) meetsMark(d *derived) bool {
	r := p.recursion
	r.buf = r.buf[:0]
	for _, column := range r.spec.Course {
		r.buf = appendContent(r.buf, column.Of(d.row, p.args))
	}
	course := int64(maphash.Bytes(r.seed, r.buf))
	meets := d.level > 0 && course == d.mark
	if d.level&(d.level-1) == 0 {
		d.mark = course
	}
	return meets
}

// remove is the inverse of add.
func (p *recursing) remove(d derived) {
	r := p.recursion
	r.node.Graph().Pass()
	for key, row := range r.steps.find(d.row, p.args).rows.from(&r.stateful, "") {
		p.link(d, graph.Change{Key: key, Old: row})
	}
	p.detach(d.key, p.rows.remove(&r.stateful, d.key))
	p.emit(d, d.row, nil)
}

func (p *recursing) detach(key string, row value.Row) {
	r := p.recursion
	s := r.steps.find(row, p.args)
	r.removeUser(&s.users, user{&p.outer, key})
	r.steps.release(s)
	r.node.Pin(-derivedBytes)
}

func (p *recursing) Close() {
	p.clear()
	delete(p.recursion.partitions, &p.outer)
	p.recursion.close(&p.outer, p.detach)
}

// paths is the derivation of UNION ALL. A row's key is its path: the keys, in the base and in the steps, that lead to it.
type paths struct {
	*recursing
	gone []string
	come []offspring
}

type offspring struct {
	derived
	parent string
}

// offspringBytes is the charge for one that waits.
const offspringBytes = 192

// pathKey cuts a long path short with a hash, so that deep rows have small keys. Those of a level then come in no order.
func pathKey(parent, step string) string {
	const longest = 128
	var path string
	if parent != "" {
		values, _ := key.Values(parent, 1)
		path = values[0].Text()
	}
	path += step
	if len(path) > longest {
		sum := sha256.Sum256([]byte(path))
		path = path[:longest/2] + string(sum[:16])
	}
	return string(key.Term{Identity: true}.Append(nil, value.Blob(path)))
}

func (p *paths) link(parent derived, c graph.Change) {
	r, at := p.recursion, pathKey(parent.key, c.Key)
	if c.Old != nil && (c.New == nil || r.steps.find(c.Old, p.args) != r.steps.find(c.New, p.args)) {
		p.gone = append(p.gone, at)
	}
	if c.New != nil {
		p.come = append(p.come, offspring{derived{at, c.New, parent.level + 1, parent.mark}, parent.key})
		r.node.Pin(offspringBytes)
	}
}

func (p *paths) settle() {
	for i := 0; i < len(p.gone); i++ { // it grows meanwhile
		if d := p.get(p.gone[i]); d.row != nil {
			p.remove(d)
		}
	}
	waiting := len(p.come)
	p.come = slices.DeleteFunc(p.come, func(o offspring) bool { return o.parent != "" && p.get(o.parent).row == nil })
	p.recursion.node.Pin((len(p.come) - waiting) * offspringBytes)
	for more := true; more && len(p.come) > 0; {
		d := p.come[0].derived
		p.come[0], p.come = offspring{}, p.come[1:]
		p.recursion.node.Pin(-offspringBytes)
		more = p.addOrUpdate(d)
	}
	p.clear()
}

// addOrUpdate leaves alone what follows from a row that has changed only in columns that the step does not read.
func (p *paths) addOrUpdate(d derived) bool {
	var held derived
	if p.pushing {
		held = p.get(d.key)
	}
	if held.row == nil {
		return p.add(d)
	}
	p.emit(held, held.row, d.row)
	held.row = d.row
	p.put(held)
	return true
}

func (p *paths) clear() {
	p.recursion.node.Pin(-len(p.come) * offspringBytes)
	p.gone, p.come = nil, nil
}
