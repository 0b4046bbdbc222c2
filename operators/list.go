package operators

import (
	"iter"
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

// soleBytes is the most that a list keeps outside the store.
const soleBytes = 256

// A change to a packed page takes about twice as long, so packing starts when an operator holds a megabyte or two.
const (
	mostLoose        = 16384 // rows held before full pages are packed
	mostLooseCompact = 4096  // rows held before new lists are, if the operator is compact
)

type entry struct {
	Key string
	Val value.Row
}

// sized is an entry that knows what it is charged.
type sized struct {
	key string
	row value.Sized
}

func (e sized) size() int { return len(e.key) + e.row.Size() }

func (e sized) entry() entry { return entry{e.key, e.row.Row()} }

// list is rows in key order, kept as pages in an operator's store. Storage can only scan by prefix;
// the list adds seeking and both ends, for one directory entry in memory to each page.
//
// The store may move to disk at the end of any call, and in any callback.
type list struct {
	sole sized // a small first row needs no page; most lookups find no second
	directory
	len int
}

func (l *list) paged() bool { return l.tail != nil }

func (l *list) grow(s *stateful, by int) {
	l.len += by
	s.node.Held += by
}

func (e entry) size() int {
	size, _ := e.Val.Size()
	return len(e.Key) + size
}

func (l *list) takeSole(s *stateful) entry {
	e := l.sole
	l.sole = sized{}
	l.grow(s, -1)
	s.node.Pin(-e.size())
	return e.entry()
}

// set inserts or overwrites, and returns the row that was there.
func (l *list) set(s *stateful, key string, row value.Row) (old value.Row) {
	if l.paged() {
		return l.setInPage(s, key, row)
	}
	if l.len == 1 && l.sole.key == key {
		old = l.takeSole(s).Val
	}
	if l.len > 0 || !l.setSole(s, sized{key, row.Sized()}) {
		l.startPages(s, len(row) == 0)
		l.setInPage(s, key, row)
	}
	return old
}

// setSole keeps an empty list's first row outside the store, if it is small.
func (l *list) setSole(s *stateful, e sized) bool {
	size := e.size()
	if size > soleBytes {
		return false
	}
	l.sole = e
	l.grow(s, 1)
	s.node.Pin(size)
	return true
}

// startPages gives the list its first page, and moves the sole row there.
func (l *list) startPages(s *stateful, keysAlone bool) {
	l.start(s)
	page := l.tail.page
	if page == nil || !page.Resident() {
		page = &storage.Page{}
	}
	if s.node.Held > mostLooseCompact && (s.compact || keysAlone) {
		page.Pack()
	}
	if l.len == 1 {
		page.Insert(0, l.sole.key, l.sole.row.Row())
		s.node.Pin(-l.sole.size())
		l.sole = sized{}
	}
	l.tail.save(s, page)
}

func (l *list) setInPage(s *stateful, key string, row value.Row) (old value.Row) {
	at := l.find(key)
	page := at.load(s)
	grown := -page.Size()
	i, found := page.Search(key)
	if found {
		old = page.Row(i)
		page.Replace(i, key, row)
	} else {
		l.grow(s, 1)
		page.Insert(i, key, row)
	}
	if page.Full() {
		grown += l.split(s, at, page, i).Size()
	}
	at.save(s, page)
	s.node.Grew(grown + page.Size())
	return old
}

func (l *list) split(s *stateful, at *pageRef, page *storage.Page, written int) *storage.Page {
	upper := page.Split(written)
	if s.node.Held > mostLoose || s.store.OnDisk() {
		page.Pack()
		upper.Pack()
	}
	l.addAfter(s, at, upper.Key(0)).save(s, upper)
	return upper
}

// get returns the row under key, or nil.
func (l *list) get(s *stateful, key string) value.Row {
	if l.paged() {
		page := l.find(key).load(s)
		if i, found := page.Search(key); found {
			return page.Row(i)
		}
	} else if l.sole.key == key {
		return l.sole.row.Row()
	}
	return nil
}

// remove deletes key, and returns the row that was there.
func (l *list) remove(s *stateful, key string) value.Row {
	if l.paged() {
		at := l.find(key)
		page := at.load(s)
		if i, found := page.Search(key); found {
			return l.take(s, at, page, i)
		}
	} else if l.len == 1 && l.sole.key == key {
		return l.takeSole(s).Val
	}
	return nil
}

func (l *list) apply(s *stateful, c graph.Change) {
	before := l.len
	if c.New == nil {
		l.remove(s, c.Key)
	} else {
		l.set(s, c.Key, c.New)
	}
	if graph.Invariants {
		s.node.Assert((l.len > before) == (c.Old == nil) && (l.len < before) == (c.New == nil), "a change has an old row just if one is held")
	}
}

func (l *list) take(s *stateful, at *pageRef, page *storage.Page, i int) value.Row {
	row := page.Row(i)
	grown := -page.Size()
	page.Remove(i)
	grown += page.Size()
	l.grow(s, -1)
	l.shrink(s, at, page)
	s.node.Grew(grown)
	return row
}

// shrink saves a page that has lost rows. If it is nearly empty, it is merged into the one before.
func (l *list) shrink(s *stateful, at *pageRef, page *storage.Page) {
	const few = 7
	if at.prev != nil && page.Len() > 0 && page.Len() < few {
		if before := at.prev.load(s); before.Absorb(page) {
			at.prev.save(s, before)
		}
	}
	if page.Len() > 0 {
		at.save(s, page)
		return
	}
	if !page.Resident() || !page.Small() || !s.pages.park(s, at.id, page) {
		s.store.Del(at.id)
	}
	l.drop(s, at)
}

// popFirst and popLast need a list that is not empty.
func (l *list) popFirst(s *stateful) entry {
	if !l.paged() {
		return l.takeSole(s)
	}
	at := l.find("")
	page := at.load(s)
	key := page.Key(0)
	return entry{key, l.take(s, at, page, 0)}
}

func (l *list) popLast(s *stateful) entry {
	if !l.paged() {
		return l.takeSole(s)
	}
	page := l.tail.load(s)
	key := page.Key(page.Len() - 1)
	return entry{key, l.take(s, l.tail, page, page.Len()-1)}
}

// last returns the last entry, whose key is "" if there is none.
func (l *list) last(s *stateful) entry {
	if !l.paged() {
		return l.sole.entry()
	}
	page := l.tail.load(s)
	return entry{page.Key(page.Len() - 1), page.Row(page.Len() - 1)}
}

// cursor reads a list, which must not change meanwhile.
type cursor struct {
	entry // Val is nil at the end

	holder *stateful
	page   storage.Page // a copy, since the page itself is emptied if its store moves
	i      int
	rest   *pageRef // the next page
}

// open puts the cursor on the first entry at or after key.
func (c *cursor) open(s *stateful, l *list, key string) {
	*c = cursor{holder: s}
	if l.paged() {
		at := l.find(key)
		c.page, c.rest = *at.load(s), at.next
		c.i, _ = c.page.Search(key)
		c.next()
	} else if l.sole.key >= key {
		c.entry = l.sole.entry()
	}
}

func (c *cursor) next() {
	if c.i == c.page.Len() {
		if c.rest == nil {
			c.entry = entry{}
			return
		}
		c.page, c.i, c.rest = *c.rest.load(c.holder), 0, c.rest.next
	}
	c.entry = entry{c.page.Key(c.i), c.page.Row(c.i)}
	c.i++
}

// from yields the entries at or after key. The list must not change meanwhile.
func (l *list) from(s *stateful, key string) iter.Seq2[string, value.Row] {
	return func(yield func(string, value.Row) bool) {
		var c cursor
		for c.open(s, l, key); c.Val != nil && yield(c.Key, c.Val); {
			c.next()
		}
	}
}

// before yields the entries before key, last first. The list must not change meanwhile.
func (l *list) before(s *stateful, key string) iter.Seq2[string, value.Row] {
	return func(yield func(string, value.Row) bool) {
		if !l.paged() {
			if l.len == 1 && l.sole.key < key {
				yield(l.sole.key, l.sole.row.Row())
			}
			return
		}
		for at := l.find(key); at != nil; at = at.prev {
			page := *at.load(s)
			for i, _ := page.Search(key); i > 0; i-- {
				if !yield(page.Key(i-1), page.Row(i-1)) {
					return
				}
			}
		}
	}
}

// ceiling returns the first entry at or after key, or a nil row.
func (l *list) ceiling(s *stateful, key string) (string, value.Row) {
	for at, row := range l.from(s, key) {
		return at, row
	}
	return "", nil
}

// seek returns the first entry whose key starts with prefix, or a nil row.
func (l *list) seek(s *stateful, prefix string) (string, value.Row) {
	if !l.paged() {
		if strings.HasPrefix(l.sole.key, prefix) {
			return l.sole.key, l.sole.row.Row()
		}
		return "", nil
	}
	at := l.find(prefix)
	page := at.load(s)
	i, _ := page.Search(prefix)
	if i == page.Len() && at.next != nil {
		page, i = at.next.load(s), 0
	}
	if i == page.Len() || !page.HasPrefix(i, prefix) {
		return "", nil
	}
	return page.Key(i), page.Row(i)
}

// cut removes the entries past key, and tells each to dropped, which may be nil. Cutting at "" empties the list.
func (l *list) cut(s *stateful, key string, dropped func(string, value.Row)) {
	if !l.paged() && l.sole.key > key {
		if e := l.takeSole(s); dropped != nil {
			dropped(e.Key, e.Val)
		}
	}
	for keep := 0; keep == 0 && l.paged(); {
		at := l.tail
		rows := *at.load(s)
		var found bool
		if keep, found = rows.Search(key); found {
			keep++
		}
		if keep == rows.Len() {
			return
		}
		for i := keep; dropped != nil && i < rows.Len(); i++ {
			dropped(rows.Key(i), rows.Row(i))
		}
		page := at.load(s) // the store may have moved
		l.grow(s, keep-page.Len())
		page.Truncate(keep)
		l.shrink(s, at, page)
		s.node.Grew(-rows.Size() * (rows.Len() - keep) / rows.Len())
	}
}
