package capture

import (
	"encoding/binary"
	"errors"
	"math"
)

var errMalformed = errors.New("a page is malformed")

// page is a b-tree page. Its methods check every offset, since the file may be corrupt.
type page struct {
	data     []byte // without the reserved bytes at its end
	pointers []byte // two bytes for each cell
	right    uint32 // the last child
	leaf     bool
	byRowid  bool // it is of a table b-tree; a WITHOUT ROWID table is an index b-tree
}

// cell is a row, or in the interior of a table b-tree only a rowid that divides two children.
type cell struct {
	rowid    int64
	local    []byte // the part of the record that is on the page
	end      int    // of that, on the page
	size     int    // of the whole record
	overflow uint32 // the page on which the record goes on, or 0
}

const (
	indexInterior, tableInterior, indexLeaf, tableLeaf = 2, 5, 10, 13

	minUsable = 480
	maxHeight = 20 // SQLite's own limit
)

// parsePage reads the header of a page, given its usable bytes.
func parsePage(data []byte, number uint32) (page, error) {
	if len(data) < minUsable {
		return page{}, errMalformed
	}
	header := data
	if number == 1 {
		header = data[fileHeaderSize:]
	}
	kind := header[0]
	p := page{data: data, leaf: kind == tableLeaf || kind == indexLeaf, byRowid: kind == tableLeaf || kind == tableInterior}
	start := 8
	switch kind {
	case tableLeaf, indexLeaf:
	case tableInterior, indexInterior:
		p.right = binary.BigEndian.Uint32(header[8:])
		start = 12
	default:
		return page{}, errMalformed
	}
	end := start + 2*int(binary.BigEndian.Uint16(header[3:]))
	if end > len(header) {
		return page{}, errMalformed
	}
	p.pointers = header[start:end]
	return p, nil
}

func (p *page) cells() int { return len(p.pointers) / 2 }

func (p *page) offset(i int) int { return int(p.pointers[2*i])<<8 | int(p.pointers[2*i+1]) }

// child returns the page to the left of cell i, or the last child if i is the number of cells.
// It returns 0, which is no page, for a cell that is out of bounds.
func (p *page) child(i int) uint32 {
	if i == p.cells() {
		return p.right
	}
	at := p.offset(i)
	if at+4 > len(p.data) {
		return 0
	}
	return binary.BigEndian.Uint32(p.data[at:])
}

// cell reads cell i into c.
func (p *page) cell(i int, c *cell) error {
	at := p.offset(i)
	if at < len(p.pointers)+8 {
		return errMalformed
	}
	if !p.leaf {
		at += 4
	}
	var size, rowid uint64
	if p.leaf || !p.byRowid {
		size, at = varint(p.data, at)
	}
	if p.byRowid {
		rowid, at = varint(p.data, at)
	}
	if at > len(p.data) || size > math.MaxInt32 {
		return errMalformed
	}
	c.rowid, c.size, c.overflow = int64(rowid), int(size), 0
	end := at + p.localSize(c.size)
	if end > len(p.data) {
		return errMalformed
	}
	c.local, c.end = p.data[at:end], end
	if len(c.local) == c.size {
		return nil
	}
	if end+4 > len(p.data) {
		return errMalformed
	}
	c.overflow = binary.BigEndian.Uint32(p.data[end:])
	if c.overflow == 0 {
		return errMalformed
	}
	return nil
}

// localSize returns how much of a record SQLite keeps on the page.
func (p *page) localSize(size int) int {
	usable := len(p.data)
	most := usable - 35
	if !p.byRowid {
		most = (usable-12)*64/255 - 23
	}
	if size <= most {
		return size
	}
	least := (usable-12)*32/255 - 23
	if local := least + (size-least)%(usable-4); local <= most {
		return local
	}
	return least
}

// varint returns the number at an offset, and the offset after it. That is past the end of b if b is too short.
func varint(b []byte, at int) (v uint64, next int) {
	for n := 1; at < len(b); n++ {
		c := b[at]
		at++
		if n == 9 {
			return v<<8 | uint64(c), at
		}
		v = v<<7 | uint64(c&0x7f)
		if c < 0x80 {
			return v, at
		}
	}
	return 0, len(b) + 1
}
