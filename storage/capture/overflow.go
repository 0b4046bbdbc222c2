package capture

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
)

var errStrayOverflow = errors.New("an overflow page was written whose row is unknown")

// A blob write, or an update that keeps a record's size, can write an overflow page and not the leaf that
// holds its cell. If the shadow has read that leaf, it knows the page. This file is for trees with leaves
// that it has not read: any written page that cannot be accounted for may be theirs.

// The pages that one Read may spend on a scan: a few milliseconds at first, and a quarter of a second at most.
const leastScan, mostScan = 1 << 10, 1 << 16

// strayOwners returns the trees that may own a written overflow page which no leaf accounts for. The shadow
// is already up to date. The file had pagesBefore pages, and limit bounds the pages read for the accounting.
//
// Such a page starts a scan of their leaves, after which every owner is known. A Read does a part of it, and
// four times as much each time that this was not enough, so a steady writer causes only a few reloads.
func (r *Reader) strayOwners(pagesBefore uint32, limit int) []*tree {
	var unsure []*tree
	for t := range r.watched {
		if t.covered() && t.unreadLeaves > 0 && t.needed > 0 {
			unsure = append(unsure, t)
		}
	}
	if len(unsure) == 0 {
		r.scanBudget = 0
		return nil
	}
	strays, err := r.strays(pagesBefore, limit)
	if err == nil && len(strays) == 0 {
		return nil
	}
	for _, t := range unsure {
		t.scan = true
	}
	if err == nil {
		r.scanBudget = min(max(4*r.scanBudget, leastScan), mostScan)
		_, err = r.attach(r.scanBudget)
	}
	owners := map[uint32]bool{}
	for number := range strays {
		if e := r.pages.find(number); e != nil {
			owners[e.tree] = true
		}
	}
	unsure = slices.DeleteFunc(unsure, func(t *tree) bool { return err == nil && t.covered() && t.unreadLeaves == 0 && !owners[t.id] })
	for _, t := range unsure {
		if t.covered() { // or else the scan has failed, and left its own reason
			t.reason = cmp.Or(err, errStrayOverflow)
		}
	}
	return unsure
}

// strays returns the written pages that may be overflow pages of a leaf that has not been read.
func (r *Reader) strays(pagesBefore uint32, limit int) (map[uint32]bool, error) {
	var suspects map[uint32]bool
	for number, head := range r.written {
		// A page that the file has grown by is in no old chain, and whatever now leads to it was written too.
		if number == 1 || number > min(pagesBefore, r.file.pages) || r.isTreePage(head) || r.file.isPointerMap(number) || r.pages.find(number) != nil {
			continue
		}
		if suspects == nil {
			suspects = map[uint32]bool{}
		}
		suspects[number] = true
	}
	if len(suspects) == 0 {
		return nil, nil
	}
	start := r.file.reads
	free, err := r.writtenFreePages()
	if err != nil {
		return nil, err
	}
	for number := range free {
		delete(suspects, number)
	}
	for number, head := range r.written {
		if len(suspects) == 0 || r.file.reads-start > limit {
			break
		}
		if number <= r.file.pages && r.isTreePage(head) && !free[number] && !r.file.isPointerMap(number) {
			if err := r.acquitChains(number, suspects); err != nil {
				return nil, err
			}
		}
	}
	return suspects, nil
}

// isTreePage goes by a page's first four bytes. In an overflow page they are the number of another page.
func (r *Reader) isTreePage(head uint32) bool { return head > r.file.pages }

// writtenFreePages returns those of the written pages that are on the freelist.
func (r *Reader) writtenFreePages() (map[uint32]bool, error) {
	free := map[uint32]bool{}
	if _, ok := r.written[1]; !ok {
		return free, nil // freeing a page writes the count on page 1
	}
	note := func(number uint32) {
		if _, ok := r.written[number]; ok {
			free[number] = true
		}
	}
	for trunk, trunks := r.file.freelist, uint32(0); trunk != 0; trunks++ {
		data, err := r.file.peek(trunk)
		if err != nil {
			return nil, err
		}
		leaves := binary.BigEndian.Uint32(data[4:])
		if leaves > r.file.Usable/4-2 || trunks > r.file.pages {
			return nil, errMalformed
		}
		note(trunk)
		for i := range leaves {
			note(binary.BigEndian.Uint32(data[8+4*i:]))
		}
		trunk = binary.BigEndian.Uint32(data)
	}
	return free, nil
}

// acquitChains clears the suspects that hang from a written b-tree page. If that is of a watched tree, its
// rows have been compared, and otherwise they are of no interest.
func (r *Reader) acquitChains(number uint32, suspects map[uint32]bool) error {
	defer r.file.takeBack()
	data, err := r.file.read(number, r.file.borrow())
	if err != nil {
		return err
	}
	p, err := parsePage(data, number)
	if err != nil {
		return err
	}
	var c cell
	for i := range p.cells() {
		if err := p.cell(i, &c); err != nil {
			return err
		}
		// A chain is followed for as long as its pages were written, since their frames gave the links.
		next := c.overflow
		for left := c.size - len(c.local); left > 0; left -= len(data) - 4 {
			head, ok := r.written[next]
			if !ok {
				break
			}
			delete(suspects, next)
			next = head
		}
	}
	return nil
}
