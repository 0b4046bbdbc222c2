package operators

import (
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/storage"
)

// refBytes is the charge for a page's place in a directory, and for what is left of a page that has moved.
const refBytes = 208

// directory finds the pages of a list. The zero directory has none.
type directory struct {
	tail    *pageRef
	byBound *seq.Tree[*pageRef] // nil until there is a second page
}

type pageRef struct {
	id         string        // its key in the store
	page       *storage.Page // it must be fetched unless this is resident
	bound      string        // no key in it is less; "" for the first page
	prev, next *pageRef
}

// find returns the page that key belongs to.
func (d *directory) find(key string) *pageRef {
	if d.tail.prev == nil || key >= d.tail.bound {
		return d.tail
	}
	ref := d.byBound.Near(key)
	if ref.bound > key {
		return ref.prev
	}
	return ref
}

// start gives an empty directory its first page.
func (d *directory) start(s *stateful) {
	d.tail = s.refs.get()
	d.tail.id, d.tail.page = s.pages.take(s)
	s.node.Pin(refBytes)
}

// addAfter adds a page for the keys from bound on.
func (d *directory) addAfter(s *stateful, prev *pageRef, bound string) *pageRef {
	if d.byBound == nil {
		d.byBound = &seq.Tree[*pageRef]{}
		d.byBound.Set("", prev)
	}
	ref := s.refs.get()
	*ref = pageRef{id: s.newID(), bound: bound, prev: prev, next: prev.next}
	if prev.next == nil {
		d.tail = ref
	} else {
		prev.next.prev = ref
	}
	prev.next = ref
	d.byBound.Set(bound, ref)
	s.node.Pin(refBytes + len(bound))
	return ref
}

func (d *directory) drop(s *stateful, ref *pageRef) {
	prev, next, bound := ref.prev, ref.next, ref.bound
	*ref = pageRef{} // or one stale pointer to it would keep its neighbours, and theirs, for ever
	s.refs.put(ref, pageRef{})
	switch {
	case prev == nil && next == nil:
		*d = directory{}
	case prev == nil:
		bound = next.bound
		next.prev, next.bound = nil, ""
		d.byBound.Set("", next)
	case next == nil:
		prev.next, d.tail = nil, prev
	default:
		prev.next, next.prev = next, prev
	}
	if d.byBound != nil {
		d.byBound.Delete(bound)
	}
	s.node.Pin(-refBytes - len(bound))
}

func (r *pageRef) load(s *stateful) *storage.Page {
	if r.page != nil && r.page.Resident() {
		return r.page
	}
	r.page = nil
	stored, _ := s.store.Get(r.id)
	return stored.(*storage.Page) // a store that has failed gives nil: the panic ends the step
}

func (r *pageRef) save(s *stateful, page *storage.Page) {
	if page.Resident() {
		return
	}
	s.store.Set(r.id, page)
	if page.Resident() {
		r.page = page
	}
}
