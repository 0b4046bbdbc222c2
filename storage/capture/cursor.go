package capture

import (
	"bytes"

	"github.com/freshet-db/freshet/internal/value"
)

// cursor steps through the rows of a walk's segments, holding one leaf at a time.
type cursor struct {
	diff     *diff
	old      bool // it reads the shadow, and not the snapshot
	segments []segment
	leaf     page
	at       int // the next cell of leaf
	buf      []byte

	valid  bool // it is on a row
	err    error
	cell   cell
	record []byte // as far as it is needed

	gathered []byte
	key      value.Row
	locator  []byte // empty until locate is called
}

func (c *cursor) start(d *diff, segments []segment, old bool) {
	*c = cursor{diff: d, old: old, segments: segments, buf: d.file.borrow(), key: c.key, locator: c.locator}
	c.next()
}

// stop lets go of pages and records, which may be large.
func (c *cursor) stop() { *c = cursor{key: emptied(c.key), locator: emptied(c.locator)} }

func (c *cursor) next() {
	if c.err == nil {
		c.valid, c.err = c.advance()
	}
	c.record, c.locator = c.cell.local, c.locator[:0]
	if !c.valid || c.err != nil || c.cell.overflow == 0 {
		return
	}
	source := c.diff.file.peek
	if c.old {
		source = c.diff.peekOld
	}
	c.gathered, c.err = gather(c.gathered, &c.cell, c.diff.tree.layout.needed, source)
	c.record = c.gathered
}

func (c *cursor) advance() (valid bool, err error) {
	for c.at == c.leaf.cells() {
		if len(c.segments) == 0 {
			return false, nil
		}
		s := &c.segments[0]
		c.segments = c.segments[1:]
		if s.leaf == 0 {
			c.cell = s.row
			return true, nil
		}
		c.at = 0
		c.leaf, err = c.open(s)
		if err != nil {
			return false, err
		}
	}
	previous := c.cell.rowid
	c.at++
	err = c.leaf.cell(c.at-1, &c.cell)
	if err == nil && c.valid && c.leaf.byRowid && c.cell.rowid <= previous {
		return false, errOrder
	}
	return true, err
}

// skipAlike has the next calls of next pass over the cells that the two cursors' leaves go on with alike. Those are
// nearly all of a written leaf.
func (c *cursor) skipAlike(other *cursor) {
	var found cell
	for ; c.at < c.leaf.cells() && other.at < other.leaf.cells(); c.at, other.at = c.at+1, other.at+1 {
		if c.leaf.cell(c.at, &found) != nil || found.overflow != 0 {
			return
		}
		theirs := other.leaf.data[min(other.leaf.offset(other.at), len(other.leaf.data)):]
		if !bytes.HasPrefix(theirs, c.leaf.data[c.leaf.offset(c.at):found.end]) {
			return
		}
	}
}

func (c *cursor) open(s *segment) (page, error) {
	d := c.diff
	if !c.old {
		return d.load(d.tree, s.at, c.buf)
	}
	data, err := d.images.get(d.pages.find(s.leaf).image, c.buf)
	if err != nil {
		return page{}, err
	}
	return parsePage(data, s.leaf)
}

// locate returns the row's locator, and sets key to its values. It returns nothing after an error.
func (c *cursor) locate() []byte {
	if len(c.locator) > 0 || c.err != nil {
		return c.locator
	}
	l := c.diff.tree.layout
	c.key, c.err = l.appendKey(c.key[:0], c.cell.rowid, c.record)
	if c.err == nil {
		c.locator = l.appendLocator(c.locator, c.key)
	}
	return c.locator
}
