package result

// chooseStayers marks the largest set of paired elements that are in the same order in both versions:
// a heaviest increasing subsequence, in which a run weighs its length. Of sets of one size it takes
// the one that leaves the moving to elements that were edited.
func (a *alignment[V]) chooseStayers(same func(x, y V) bool) {
	if a.inOrder() {
		for i := range a.old {
			if a.old[i].mate != none {
				a.stay(i)
			}
		}
		return
	}
	type chain struct {
		size, calm int // its elements, and how little was done to them
		last       int // one more than the index of the old entry that ends it
	}
	better := func(x, y chain) bool { return x.size > y.size || x.size == y.size && x.calm > y.calm }
	best := make([]chain, len(a.new)+1) // a Fenwick tree: the best chain that ends before a new index
	bestBefore := func(j int) (c chain) {
		for ; j > 0; j &= j - 1 {
			if better(best[j], c) {
				c = best[j]
			}
		}
		return c
	}
	previous := make([]int, len(a.old))
	for i := range a.old {
		e := &a.old[i]
		if e.mate == none {
			continue
		}
		c := bestBefore(e.mate)
		previous[i], c.last = c.last, i+1
		c.size += e.size()
		if mate := &a.new[e.mate]; e.run > 0 || e.key == mate.key {
			c.calm += 2 * e.size()
		} else if same(e.val, mate.val) {
			c.calm++
		}
		for j := e.mate + 1; j < len(best); j += j & -j {
			if better(c, best[j]) {
				best[j] = c
			}
		}
	}
	for last := bestBefore(len(a.new)).last; last > 0; last = previous[last-1] {
		a.stay(last - 1)
	}
}

func (a *alignment[V]) stay(i int) { a.old[i].stays, a.new[a.old[i].mate].stays = true, true }

func (a *alignment[V]) inOrder() bool {
	last := none
	for i := range a.old {
		if mate := a.old[i].mate; mate != none {
			if mate < last {
				return false
			}
			last = mate
		}
	}
	return true
}
