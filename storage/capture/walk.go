package capture

import (
	"errors"
	"math"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

var errOrder = errors.New("keys are out of order")

// diff compares one tree in the snapshot with the same in the shadow.
//
// It walks the new tree first, and stops at pages that are not dirty, which are kept with all beneath them.
// It then walks the old tree, and stops at kept pages. The second walk finds pages that were freed without
// being written. Each walk lists, in key order, the rows that are not in a kept page.
type diff struct {
	*Reader
	tree *tree
	// exact is false if only the shadow is to be brought up to date. No leaf is read then.
	exact bool
	limit int // of pages to decode, on either side

	olds, news           []segment
	oldLeaves, newLeaves int
	ranges               []table.KeyRange
}

// count notes one more leaf to decode, and gives up on the rows if that is too many.
func (d *diff) count(leaves *int) {
	*leaves++
	if d.exact && *leaves > d.limit {
		d.exact, d.tree.reason = false, errBacklog // the tree forgets only the leaves that changed
	}
}

// giveBack ends the loan of the buffers of a subtree, unless rows to be merged lie in them.
func (d *diff) giveBack(lent int) {
	if !d.exact || d.tree.layout.byRowid {
		d.file.lent = lent
	}
}

// segment is a leaf, or one row in the interior of a WITHOUT ROWID table.
type segment struct {
	leaf uint32 // 0 for a row
	at   int    // the place of a new leaf among the additions
	row  cell
}

// divider is the cell that bounds a subtree on one side. At the edge of the tree there is none.
type divider struct {
	cell
	set bool
}

func (d *diff) walkNew(number, parent uint32, level uint8) error {
	defer d.giveBack(d.file.lent)
	if e := d.unwritten(d.tree, number); e != nil {
		return d.keep(e, number, parent, level)
	}
	at, err := d.enter(d.tree, number, parent, level)
	if err != nil {
		return err
	}
	if level == 0 {
		d.news = append(d.news, segment{leaf: number, at: at})
		d.count(&d.newLeaves)
		return nil
	}
	if _, isWritten := d.written[number]; !d.exact && !isWritten {
		return nil // it is left to Attach
	}
	p, err := d.load(d.tree, at, d.file.borrow())
	for i := 0; err == nil && i <= p.cells(); i++ {
		err = d.walkNew(p.child(i), number, level-1)
		if err == nil {
			d.news, err = appendRow(d.news, &p, i)
		}
	}
	return err
}

// keep notes that a page is still in the tree as it was, and goes on to those of its children that are dirty.
func (d *diff) keep(e *entry, number, parent uint32, level uint8) error {
	if e.level != level || e.marks&reached != 0 {
		return errShared
	}
	d.mark(e, reached)
	if e.parent != parent {
		d.edits.moved = append(d.edits.moved, move{number, parent})
	}
	if e.marks&dirty == 0 {
		return nil
	}
	p, err := d.image(number)
	first, last := d.dirtySpan(&p, e)
	for i := first; err == nil && i <= last; i++ {
		if child := p.child(i); d.isDirty(child) {
			err = d.walkNew(child, number, level-1)
		}
	}
	return err
}

func (d *diff) walkOld(number uint32, low, high *divider) error {
	defer d.giveBack(d.file.lent)
	e := d.pages.find(number)
	kept := e.marks&reached != 0
	if !kept {
		d.edits.removed = append(d.edits.removed, number)
	}
	switch {
	case kept && e.marks&dirty == 0:
		return nil
	case e.level == 0 && e.image != 0:
		d.olds = append(d.olds, segment{leaf: number})
		if d.tree.whole() { // or else the cache bounds them
			d.count(&d.oldLeaves)
		}
		return nil
	case e.level == 0:
		return d.replace(low, high)
	case !e.read:
		return nil
	}
	p, err := d.image(number)
	first, last := 0, p.cells()
	if kept {
		first, last = d.dirtySpan(&p, e)
	}
	for i := first; err == nil && i <= last; i++ {
		if !kept || d.isDirty(p.child(i)) {
			err = d.walkOldChild(&p, i, *low, *high)
		}
		if err == nil && !kept {
			d.olds, err = appendRow(d.olds, &p, i)
		}
	}
	return err
}

// walkOldChild narrows a page's dividers to those of one child.
func (d *diff) walkOldChild(p *page, i int, low, high divider) error {
	if d.pages.find(p.child(i)).marks == reached {
		return nil
	}
	if i > 0 {
		low.set = true
		if err := p.cell(i-1, &low.cell); err != nil {
			return err
		}
	}
	if i < p.cells() {
		high.set = true
		if err := p.cell(i, &high.cell); err != nil {
			return err
		}
	}
	return d.walkOld(p.child(i), &low, &high)
}

func (d *diff) isDirty(number uint32) bool { return d.pages.find(number).marks&dirty != 0 }

// dirtySpan returns two children of an unwritten page that have all its dirty ones between them. It looks
// from the right, where new rows go.
func (d *diff) dirtySpan(p *page, e *entry) (first, last int) {
	last = p.cells()
	for last > 0 && !d.isDirty(p.child(last)) {
		last--
	}
	if e.marks&forked != 0 {
		return 0, last
	}
	return last, last
}

// appendRow lists cell i of an interior page, if there is one and it is a row.
func appendRow(list []segment, p *page, i int) ([]segment, error) {
	if p.byRowid || i == p.cells() {
		return list, nil
	}
	list = append(list, segment{})
	return list, p.cell(i, &list[len(list)-1].row)
}

// image returns an interior page as the shadow has it.
func (d *diff) image(number uint32) (page, error) {
	data, err := d.images.get(d.pages.find(number).image, d.file.borrow())
	if err != nil {
		return page{}, err
	}
	return parsePage(data, number)
}

// peekOld is the pageSource of the shadow.
func (d *diff) peekOld(number uint32) ([]byte, error) {
	e := d.pages.find(number)
	if e == nil {
		return nil, errMalformed
	}
	return d.images.get(e.image, d.file.spare)
}

// replace reports the keys that an old leaf could hold, since without its image its rows are unknown.
// By rowid they are (low, high]. In a WITHOUT ROWID table the dividers are rows, and they are (low, high).
func (d *diff) replace(low, high *divider) error {
	if !d.exact {
		return nil
	}
	from, err := d.bound(low, "")
	if err != nil {
		return err
	}
	to, err := d.bound(high, key.End)
	if err != nil {
		return err
	}
	if low.set && !d.tree.layout.byRowid {
		from += key.End
	}
	last := len(d.ranges) - 1
	switch {
	case from > to || last >= 0 && d.ranges[last].To > from:
		return errOrder
	case last >= 0 && d.ranges[last].To == from:
		d.ranges[last].To = to
	case from < to:
		d.ranges = append(d.ranges, table.KeyRange{From: from, To: to})
	}
	return nil
}

// bound returns the least locator that is not to the left of a divider.
func (d *diff) bound(at *divider, edge string) (string, error) {
	l, record := d.tree.layout, at.local
	var err error
	switch {
	case !at.set:
		return edge, nil
	case l.byRowid && at.rowid == math.MaxInt64:
		return key.End, nil
	case at.overflow != 0:
		record, err = gather(nil, &at.cell, len(l.locator), d.peekOld)
		if err != nil {
			return "", err
		}
	}
	values, err := l.appendKey(make(value.Row, 0, 4), at.rowid+1, record)
	if err != nil {
		return "", err
	}
	return string(l.appendLocator(nil, values)), nil
}
