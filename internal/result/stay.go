package result

// markStaying marks the largest set of paired elements that are in the same order in both versions:
// a heaviest increasing subsequence, in which a run weighs its length. Of sets of one size it takes
// the one that leaves the moving to elements that were edited.
func (a *alignment[V]) markStaying(same func(x, y V) bool) {
	if a.inOrder() {
		for i := range a.old {
			if a.old[i].partner != none {
				a.stay(i)
			}
		}
		return
	}
	type chain struct {
		size     int // its elements
		unedited int // a score of how little was done to them
		last     int // one more than the index of the old entry that ends it
	}
	better := func(x, y chain) bool { return x.size > y.size || x.size == y.size && x.unedited > y.unedited }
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
		if e.partner == none {
			continue
		}
		c := bestBefore(e.partner)
		previous[i] = c.last
		c.last = i + 1
		c.size += e.size()
		if partner := &a.new[e.partner]; e.run > 0 || e.key == partner.key {
			c.unedited += 2 * e.size()
		} else if same(e.val, partner.val) {
			c.unedited++
		}
		for j := e.partner + 1; j < len(best); j += j & -j {
			if better(c, best[j]) {
				best[j] = c
			}
		}
	}
	for last := bestBefore(len(a.new)).last; last > 0; last = previous[last-1] {
		a.stay(last - 1)
	}
}

func (a *alignment[V]) stay(i int) { a.old[i].stays, a.new[a.old[i].partner].stays = true, true }

func (a *alignment[V]) inOrder() bool {
	last := none
	for i := range a.old {
		if partner := a.old[i].partner; partner != none {
			if partner < last {
				return false
			}
			last = partner
		}
	}
	return true
}
