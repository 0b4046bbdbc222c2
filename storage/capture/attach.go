package capture

import (
	"errors"
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/internal/sqlite"
)

var errOtherSnapshot = errors.New("the snapshot is not that of the last read")

// definitionCost is the number of pages that take as long to read as a table's definition.
const definitionCost = 32

// Attach does part of the work of covering the watched tables and of making them whole. It reads about
// budget pages, and reports whether nothing is left to do. The connection must see the snapshot of the last Read.
//
// Read keeps what was attached up to date, so the work can be spread over many snapshots. A Read can also
// leave new work, so call Attach after each: it costs next to nothing when there is none.
// A table that cannot be covered is no error: see Covers and Reason.
func (r *Reader) Attach(conn *sqlite.Conn, budget int) (done bool, err error) {
	now, err := conn.SnapshotPosition()
	if err != nil {
		return false, err
	}
	if r.state != following || committed(r.position, now) {
		return false, errOtherSnapshot
	}
	r.file.conn = conn
	defer r.endStep()
	return r.attach(max(budget, 1))
}

func (r *Reader) attach(budget int) (done bool, err error) {
	start := r.file.reads
	for t := range r.watched {
		if t.defined && (t.root != 0 || t.layout == nil || t.attachIn > 0) {
			continue
		}
		if r.file.reads-start >= budget {
			return false, nil
		}
		if !t.defined {
			budget -= definitionCost
		}
		if err := r.plant(t); err != nil {
			return false, fmt.Errorf("attaching %s: %w", t.name, err)
		}
	}
	for len(r.todo) > 0 || r.plan() {
		if r.file.reads-start >= budget {
			return false, nil
		}
		number := pop(&r.todo)
		e := r.pages.find(number)
		if e == nil || !r.trees[e.tree].lacks(e) {
			continue // a Read has dealt with it since
		}
		t := r.trees[e.tree]
		if err := r.settle(t, r.fill(t, number, *e)); err != nil {
			return false, fmt.Errorf("attaching %s: %w", t.name, err)
		}
	}
	r.todo = nil
	for t := range r.watched {
		if t.root == 0 && t.layout != nil && t.attachIn == 0 {
			return false, nil // there was no room for its leaves, and it starts again without them
		}
	}
	return true, nil
}

// plant enters the root of a tree.
func (r *Reader) plant(t *tree) error {
	if !t.defined {
		if err := r.define(t); err != nil {
			return err
		}
	}
	if t.layout == nil {
		return nil
	}
	t.root = t.definition.Root
	r.todo = nil // so that this tree does not wait for the leaves of another
	height, err := r.height(t, t.root)
	if err == nil {
		_, err = r.enter(t, t.root, 0, height)
	}
	return r.settle(t, err)
}

// plan lists the pages to read next, and reports whether there are any. Interior pages come first, since
// they are few and are all that covering takes.
func (r *Reader) plan() bool {
	var interior, leaves bool
	for t := range r.watched {
		interior = interior || t.unreadInterior > 0
		leaves = leaves || t.lacksLeaves()
	}
	if !interior && !leaves {
		return false
	}
	for number, e := range r.pages.all() {
		if (e.level > 0) == interior && r.trees[e.tree].lacks(e) {
			r.todo = append(r.todo, number)
		}
	}
	slices.Reverse(r.todo)
	return len(r.todo) > 0
}

// fill reads a page that is in the map, and enters its children.
func (r *Reader) fill(t *tree, number uint32, e entry) error {
	defer r.file.takeBack()
	r.edits.removed = append(r.edits.removed, number)
	at, err := r.enter(t, number, e.parent, e.level)
	if err != nil {
		return err
	}
	if t.size > smallTree {
		r.edits.cached = r.cacheSize() // a scan must not push the recently written leaves out
	}
	p, err := r.load(t, at, r.file.borrow())
	for i := 0; err == nil && !p.leaf && i <= p.cells(); i++ {
		_, err = r.enter(t, p.child(i), number, e.level-1)
	}
	return err
}

// settle applies the edits for a tree, or drops it if they ended in an error. It returns only an error of the connection.
func (r *Reader) settle(t *tree, err error) error {
	if err != nil {
		r.undo(edits{})
		r.fail(t, err)
	}
	for _, t := range r.apply() {
		r.fail(t, errShared)
	}
	if isTransient(err) {
		return err
	}
	return nil
}
