package operators

import (
	"container/heap"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

// sorter takes rows in any order and gives them back in key order. What exceeds its room goes to the
// store in sorted runs. State on disk is built through it, since there a row inserted at random costs a
// page read and a page write, and rows in order share them.
type sorter struct {
	buffer []entry
	bytes  int // of the buffer
	runs   runs
}

// run is sorted pages under consecutive ids, and the entry that it has been read up to.
type run struct {
	entry
	nextID, lastID uint64
	page           *storage.Page
	i              int
}

func (t *sorter) add(s *stateful, key string, row value.Row) {
	const entryBytes = 64
	e := entry{key, row}
	size := entryBytes + e.size()
	t.buffer = append(t.buffer, e)
	t.bytes += size
	s.node.Buffer(size)
	if t.bytes > min(s.node.Room(), 4<<20) { // a longer run would be slower to sort
		t.writeRun(s)
	}
}

// sort returns the buffer in order, and empties it.
func (t *sorter) sort(s *stateful) []entry {
	sorted := t.buffer
	slices.SortFunc(sorted, func(a, b entry) int { return strings.Compare(a.Key, b.Key) })
	s.node.Buffer(-t.bytes)
	t.buffer, t.bytes = sorted[:0], 0
	return sorted
}

func (t *sorter) writeRun(s *stateful) {
	r := &run{nextID: s.lastID + 1, page: &storage.Page{}}
	for sorted := t.sort(s); len(sorted) > 0; {
		page := &storage.Page{}
		page.Pack()
		for ; len(sorted) > 0 && !page.Full(); sorted = sorted[1:] {
			page.Insert(page.Len(), sorted[0].Key, sorted[0].Val)
			sorted[0] = entry{}
		}
		s.store.Set(s.newID(), page)
		s.node.Grew(page.Size())
	}
	r.lastID = s.lastID
	t.runs = append(t.runs, r)
}

// drain passes every row to take, in key order, and leaves the sorter empty. Once the step has stopped
// the rest are dropped.
func (t *sorter) drain(s *stateful, take func(key string, row value.Row)) {
	if len(t.runs) > 0 {
		t.writeRun(s)
		t.merge(s, take)
	}
	for _, e := range t.sort(s) {
		if !s.node.Graph().Stopped() {
			take(e.Key, e.Val)
		}
	}
	*t = sorter{}
}

func (t *sorter) merge(s *stateful, take func(key string, row value.Row)) {
	t.runs = slices.DeleteFunc(t.runs, func(r *run) bool { return !r.next(s) })
	heap.Init(&t.runs)
	for len(t.runs) > 0 && !s.node.Graph().Stopped() {
		least := t.runs[0]
		take(least.Key, least.Val)
		if least.next(s) {
			heap.Fix(&t.runs, 0)
		} else {
			heap.Pop(&t.runs)
		}
	}
	for _, r := range t.runs {
		for ; r.nextID <= r.lastID; r.nextID++ {
			s.store.Del(idKey(r.nextID))
		}
	}
}

// next moves to the run's next entry, if it has one. Pages leave the store as they are read.
func (r *run) next(s *stateful) bool {
	if r.i == r.page.Len() {
		if r.nextID > r.lastID {
			return false
		}
		id := idKey(r.nextID)
		stored, _ := s.store.Get(id)
		s.store.Del(id)
		r.page, r.i = stored.(*storage.Page), 0
		r.nextID++
	}
	r.entry = entry{r.page.Key(r.i), r.page.Row(r.i)}
	r.i++
	return true
}

// runs is a heap by the runs' present keys.
type runs []*run

func (h *runs) Len() int           { return len(*h) }
func (h *runs) Less(i, j int) bool { return (*h)[i].Key < (*h)[j].Key }
func (h *runs) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *runs) Push(r any)         { *h = append(*h, r.(*run)) }

func (h *runs) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
