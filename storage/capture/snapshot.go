package capture

import (
	"math"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// snapshot reads pages of the file, as the caller's read transaction sees them.
type snapshot struct {
	conn *sqlite.Conn
	last lastFrames
	fileHeader
	reads int // of pages, ever

	buffers [][]byte
	lent    int    // of the buffers
	spare   []byte // for a page that is used at once
}

func (s *snapshot) readHeader() error {
	first, err := s.appendPage(s.spare[:0], 1)
	if err != nil {
		return err
	}
	header, err := parseFileHeader(first)
	if err != nil {
		return err
	}
	if header.pages == 0 {
		count, err := s.conn.Value(`PRAGMA main.page_count`)
		if err != nil {
			return err
		}
		header.pages = uint32(count.Int())
	}
	if header.format != s.format {
		s.buffers = nil
	}
	s.fileHeader, s.spare = header, first
	return nil
}

func (s *snapshot) appendPage(dst []byte, number uint32) ([]byte, error) {
	if data := s.last.page(number); data != nil {
		return append(dst, data...), nil
	}
	return s.conn.AppendPage(dst, number)
}

// read returns the usable bytes of a page, in buf.
func (s *snapshot) read(number uint32, buf []byte) ([]byte, error) {
	s.reads++
	data, err := s.appendPage(buf[:0], number)
	if err != nil {
		return nil, err
	}
	if len(data) != int(s.PageSize) {
		return nil, errMalformed
	}
	return data[:s.Usable], nil
}

// peek is a pageSource.
func (s *snapshot) peek(number uint32) ([]byte, error) { return s.read(number, s.spare) }

// node reads a b-tree page of a table.
func (s *snapshot) node(t *tree, number uint32, buf []byte) (page, error) {
	data, err := s.read(number, buf)
	if err != nil {
		return page{}, err
	}
	p, err := parsePage(data, number)
	if err == nil && p.byRowid != t.layout.byRowid {
		return page{}, errMalformed
	}
	return p, err
}

// borrow returns room for a page, until the next call of takeBack.
func (s *snapshot) borrow() []byte {
	if s.lent == len(s.buffers) {
		s.buffers = append(s.buffers, make([]byte, s.PageSize))
	}
	s.lent++
	return s.buffers[s.lent-1]
}

func (s *snapshot) takeBack() {
	const kept = 16
	if len(s.buffers) > kept {
		clear(s.buffers[kept:])
		s.buffers = s.buffers[:kept]
	}
	s.lent = 0
}

// enter adds a page to the waiting edits, as one that has yet to be read. It returns its place among them.
func (r *Reader) enter(t *tree, number, parent uint32, level uint8) (int, error) {
	// The count ends a walk through pages that point at each other.
	if number < 2 || number > r.file.pages || int64(len(r.edits.added)) > int64(r.file.pages) {
		return 0, errMalformed
	}
	r.edits.added = append(r.edits.added, addition{number, entry{tree: t.id, parent: parent, level: level}})
	return len(r.edits.added) - 1, nil
}

// load reads a page that has been entered, enters its overflow pages, and keeps the images that its tree needs.
func (r *Reader) load(t *tree, at int, buf []byte) (page, error) {
	number, leaf := r.edits.added[at].page, r.edits.added[at].level == 0
	p, err := r.file.node(t, number, buf)
	if err != nil {
		return p, err
	}
	if p.leaf != leaf {
		return p, errMalformed
	}
	allowance := 0 // no image is kept
	switch {
	case !leaf:
		allowance = memoryForInterior + r.cachedBytes()
	case t.keepsLeaves():
		allowance = memoryForLeaves + r.cachedBytes()
	}
	entered := len(r.edits.added)
	if err := r.enterOverflow(t, number, &p, allowance); err != nil {
		return p, err
	}
	if allowance == 0 && len(r.edits.added) == entered && r.edits.cached < r.cacheSize() {
		allowance = math.MaxInt // the cache has its own bound
		r.edits.cached++
	}
	r.edits.added[at].read = true
	if allowance > 0 {
		r.edits.added[at].image, err = r.images.put(p.data, allowance)
	}
	return p, err
}

// enterOverflow enters the overflow pages that hold wanted fields of a page's cells, or lead to them.
func (r *Reader) enterOverflow(t *tree, owner uint32, p *page, allowance int) error {
	if p.byRowid && !p.leaf {
		return nil
	}
	read := func(number uint32) ([]byte, error) {
		at, err := r.enter(t, number, owner, overflowLevel)
		if err != nil {
			return nil, err
		}
		data, err := r.file.peek(number)
		if err == nil && allowance > 0 {
			r.edits.added[at].image, err = r.images.put(data, allowance)
		}
		return data, err
	}
	var (
		c      cell
		record []byte
	)
	for i := range p.cells() {
		err := p.cell(i, &c)
		if err == nil && c.overflow != 0 {
			record, err = gather(record, &c, t.layout.needed, read)
			t.cutShort = t.cutShort || len(record) < c.size
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// height returns the level of a tree's root, by going down its left edge.
func (r *Reader) height(t *tree, number uint32) (uint8, error) {
	for depth := range uint8(maxHeight) {
		// Without frames, a page may look unwritten while the levels beneath it have changed.
		if e := r.unwritten(t, number); e != nil && (e.marks&dirty == 0 || r.framesKnown) {
			return depth + e.level, nil
		}
		p, err := r.file.node(t, number, r.file.spare)
		if err != nil || p.leaf {
			return depth, err
		}
		number = p.child(0)
	}
	return 0, errMalformed
}

// unwritten returns the entry of a b-tree page of t that is as the shadow knows it, or else nil.
func (r *Reader) unwritten(t *tree, number uint32) *entry {
	e := r.pages.find(number)
	if e == nil || e.tree != t.id || e.level == overflowLevel || e.marks&written != 0 {
		return nil
	}
	return e
}
