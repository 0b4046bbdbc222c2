package operators

import (
	"iter"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

const pageRows = 63

type entry = seq.Entry[value.Row]

// list is rows in key order, kept as pages in an operator's store. Storage can only scan by prefix;
// the list adds seeking and both ends, for one directory entry in memory to each page.
type list struct {
	first pageRef          // has no id while the list is empty
	rest  seq.Run[pageRef] // the other pages, by their lower bounds
	len   int
}

type pageRef struct {
	id       string        // its key in the store
	resident *storage.Page // nil if it must be fetched
}

// pageOf returns the number of the page that key belongs to.
func (l *list) pageOf(key string) int {
	i, found := l.rest.Search(key)
	if found {
		i++
	}
	return i
}

func (l *list) ref(page int) *pageRef {
	if page == 0 {
		return &l.first
	}
	return &l.rest[page-1].Val
}

func (l *list) load(s *stateful, at int) *storage.Page {
	ref := l.ref(at)
	if ref.resident != nil {
		return ref.resident
	}
	stored, _ := s.store.Get(ref.id)
	return stored.(*storage.Page) // a store that has failed gives nil: the panic ends the step
}

func (l *list) save(s *stateful, at int, page *storage.Page) {
	if page.Resident() {
		return
	}
	ref := l.ref(at)
	s.store.Set(ref.id, page)
	if page.Resident() {
		ref.resident = page
	}
}

func (l *list) grow(s *stateful, by int) {
	l.len += by
	s.node.Held += by
}

// set inserts or overwrites, and returns the row that was there.
func (l *list) set(s *stateful, key string, row value.Row) (old value.Row) {
	var page *storage.Page
	at := l.pageOf(key)
	if l.len == 0 {
		l.first.id, l.first.resident = s.pages.take(s)
		if l.first.resident != nil {
			page = l.first.resident
		} else {
			page = &storage.Page{}
		}
	} else {
		page = l.load(s, at)
	}
	if i, found := page.Rows.Search(key); found {
		old, page.Rows[i].Val = page.Rows[i].Val, row
	} else {
		l.grow(s, 1)
		page.Rows.Insert(i, key, row)
		if len(page.Rows) > pageRows {
			upper := &storage.Page{Rows: page.Rows.Split(i)}
			l.rest.Insert(at, upper.Rows[0].Key, pageRef{id: s.newID()})
			l.save(s, at+1, upper)
		}
	}
	l.save(s, at, page)
	return old
}

// remove deletes key, and returns the row that was there.
func (l *list) remove(s *stateful, key string) value.Row {
	if l.len == 0 {
		return nil
	}
	at := l.pageOf(key)
	page := l.load(s, at)
	if i, found := page.Rows.Search(key); found {
		return l.take(s, at, page, i).Val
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

// take removes an entry, and merges a page that it leaves nearly empty into the one before.
func (l *list) take(s *stateful, at int, page *storage.Page, i int) entry {
	e := page.Rows[i]
	page.Rows.Remove(i)
	l.grow(s, -1)
	if at > 0 && len(page.Rows) > 0 && len(page.Rows) < pageRows/8 {
		if before := l.load(s, at-1); len(before.Rows)+len(page.Rows) < pageRows {
			before.Rows, page.Rows = append(before.Rows, page.Rows...), nil
			l.save(s, at-1, before)
		}
	}
	if len(page.Rows) > 0 {
		l.save(s, at, page)
		return e
	}
	if id := l.ref(at).id; !page.Resident() || cap(page.Rows) > pageRows/8+1 || !s.pages.park(s, id, page) {
		s.store.Del(id)
	}
	switch {
	case at > 0:
		l.rest.Remove(at - 1)
	case len(l.rest) > 0:
		l.first = l.rest[0].Val
		l.rest.Remove(0)
	default:
		*l = list{}
	}
	return e
}

// popFirst and popLast need a list that is not empty.
func (l *list) popFirst(s *stateful) entry { return l.take(s, 0, l.load(s, 0), 0) }

func (l *list) popLast(s *stateful) entry {
	page := l.load(s, len(l.rest))
	return l.take(s, len(l.rest), page, len(page.Rows)-1)
}

// last returns the last entry, whose key is "" if there is none.
func (l *list) last(s *stateful) entry {
	if l.len == 0 {
		return entry{}
	}
	rows := l.load(s, len(l.rest)).Rows
	return rows[len(rows)-1]
}

// from yields the entries at or after key. The list must not change meanwhile.
func (l *list) from(s *stateful, key string) iter.Seq2[string, value.Row] {
	return func(yield func(string, value.Row) bool) {
		for at := l.pageOf(key); l.len > 0 && at <= len(l.rest); at++ {
			rows := l.load(s, at).Rows
			for i, _ := rows.Search(key); i < len(rows); i++ {
				if !yield(rows[i].Key, rows[i].Val) {
					return
				}
			}
		}
	}
}

// seek returns the first entry whose key starts with prefix, or a nil row.
func (l *list) seek(s *stateful, prefix string) (string, value.Row) {
	for key, row := range l.from(s, prefix) {
		if len(key) >= len(prefix) && key[:len(prefix)] == prefix {
			return key, row
		}
		break
	}
	return "", nil
}

// cut removes the entries past key, and tells each to dropped, which may be nil. Cutting at "" empties the list.
func (l *list) cut(s *stateful, key string, dropped func(string, value.Row)) {
	for l.len > 0 {
		at := len(l.rest)
		page := l.load(s, at)
		keep, found := page.Rows.Search(key)
		if found {
			keep++
		}
		if keep == len(page.Rows) {
			return
		}
		for i := keep; dropped != nil && i < len(page.Rows); i++ {
			dropped(page.Rows[i].Key, page.Rows[i].Val)
		}
		l.grow(s, keep+1-len(page.Rows))
		clear(page.Rows[keep+1:])
		page.Rows = page.Rows[:keep+1]
		l.take(s, at, page, keep)
		if keep > 0 {
			return
		}
	}
}
