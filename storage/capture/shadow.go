package capture

import (
	"errors"
	"maps"
	"slices"
)

var errShared = errors.New("a page is in two places")

// Images go to memory while those there take less than this many bytes. What every step reads has more room.
const (
	memoryForLeaves   = 1 << 20
	memoryForInterior = 2 << 20
	memoryForCache    = 4 << 20 // beside those, for recent leaves of trees that are not whole
)

// shadow is the watched trees as they were at the last Read.
type shadow struct {
	trees  []*tree // by id; there are gaps, and the first is one
	pages  pageMap
	images images

	cache map[uint32]uint64 // leaves whose images may be evicted, each with the time when it was stored
	clock uint64

	marked []*entry
	edits  edits
}

// edits are changes to the shadow that wait until all trees have been compared with it.
type edits struct {
	removed []uint32
	moved   []move
	added   []addition
	cached  int // leaves among added
}

type move struct{ page, parent uint32 }

type addition struct {
	page uint32
	entry
}

// markWritten marks a page, and the path to it from its root.
func (s *shadow) markWritten(e *entry) {
	if e.level == overflowLevel {
		e = s.pages.find(e.parent)
	}
	s.mark(e, written)
	for ; e != nil && e.marks&dirty == 0; e = s.pages.find(e.parent) {
		s.mark(e, dirty)
	}
	if e != nil {
		s.mark(e, forked)
	}
}

func (s *shadow) mark(e *entry, m mark) {
	if e.marks == 0 {
		s.marked = append(s.marked, e)
	}
	e.marks |= m
}

// apply makes the edits and clears the marks. It returns the trees that have a page in two places, which
// the caller must drop.
func (s *shadow) apply() (corrupt []*tree) {
	for _, e := range s.marked {
		e.marks = 0
	}
	// Pages change hands, so all removals come before any addition.
	for _, number := range s.edits.removed {
		for number != 0 {
			e := s.pages.find(number)
			next := e.chain
			s.remove(number, e)
			number = next
		}
	}
	for _, m := range s.edits.moved {
		e := s.pages.find(m.page)
		if s.pages.find(e.parent) != nil && !slices.Contains(corrupt, s.trees[e.tree]) { // its old parent is unchanged, and so still points at it
			corrupt = append(corrupt, s.trees[e.tree])
		}
		e.parent = m.parent
	}
	for i := range s.edits.added {
		a := &s.edits.added[i]
		if holder := s.pages.find(a.page); holder != nil && !slices.Contains(corrupt, s.trees[a.tree]) {
			corrupt = append(corrupt, s.trees[a.tree], s.trees[holder.tree])
		}
		if slices.Contains(corrupt, s.trees[a.tree]) {
			s.images.release(a.image)
			continue
		}
		s.add(a.page, a.entry)
	}
	s.marked = emptied(s.marked)
	s.edits = edits{removed: emptied(s.edits.removed), moved: emptied(s.edits.moved), added: emptied(s.edits.added)}
	s.trimCache()
	return corrupt
}

// undo takes back the edits that were made since they were as before.
func (s *shadow) undo(before edits) {
	for _, a := range s.edits.added[len(before.added):] {
		s.images.release(a.image)
	}
	s.edits = edits{s.edits.removed[:len(before.removed)], s.edits.moved[:len(before.moved)], s.edits.added[:len(before.added)], before.cached}
}

// add enters a page. An overflow page comes after the page that holds its cell.
func (s *shadow) add(number uint32, e entry) {
	t := s.trees[e.tree]
	if e.level == overflowLevel {
		owner := s.pages.find(e.parent)
		e.chain, owner.chain = owner.chain, number
	}
	if e.level == 0 && e.image != 0 && !t.keepsLeaves() {
		s.clock++
		s.cache[number] = s.clock
	}
	t.count(&e, 1)
	s.pages.set(number, e)
}

func (s *shadow) remove(number uint32, e *entry) {
	s.trees[e.tree].count(e, -1)
	s.images.release(e.image)
	delete(s.cache, number)
	*e = entry{}
}

// drop removes a tree's pages. None of the waiting edits may be the tree's.
func (s *shadow) drop(t *tree) {
	for number, e := range s.pages.all() {
		if t.size == 0 {
			break
		}
		if e.tree == t.id {
			s.remove(number, e)
		}
	}
	t.root, t.cutShort = 0, false
}

// evict releases the image of a leaf, and those of its overflow pages.
func (s *shadow) evict(number uint32) {
	delete(s.cache, number)
	for e := s.pages.find(number); e != nil; e = s.pages.find(e.chain) {
		t := s.trees[e.tree]
		t.count(e, -1)
		s.images.release(e.image)
		e.image = 0
		t.count(e, 1)
	}
}

func (s *shadow) evictLeaves(t *tree) {
	for number, e := range s.pages.all() {
		if e.tree == t.id && e.level == 0 {
			s.evict(number)
		}
	}
}

// cacheSize is the number of leaves that trimming keeps. One step adds at most as many again.
func (s *shadow) cacheSize() int { return memoryForCache / 2 / s.images.size }

func (s *shadow) cachedBytes() int { return len(s.cache) * s.images.size }

func (s *shadow) trimCache() {
	if len(s.cache) == 0 || len(s.cache) <= s.cacheSize()*3/2 {
		return
	}
	times := slices.Sorted(maps.Values(s.cache))
	oldest := times[len(times)-s.cacheSize()]
	for number, stored := range s.cache {
		switch {
		case s.trees[s.pages.find(number).tree].keepsLeaves():
			delete(s.cache, number)
		case stored < oldest:
			s.evict(number)
		}
	}
}

// emptied returns a list for reuse, unless one large step has made it too big to keep.
func emptied[T any](list []T) []T {
	const kept = 2048
	if cap(list) > kept {
		return nil
	}
	clear(list)
	return list[:0]
}
