package result

// step is a Change of any list. A Changed step is given for every staying pair, equal or not.
type step[V any] struct {
	kind       Kind
	key        string
	old, new   V
	from, to   int
	positional bool
}

// script yields the steps that turn the old list into the new: removals, then the rest in new order.
//
// After the removals, a cursor passes down the list. Above it stand the elements that are done and
// those that wait to move further down; below it, the surviving old elements in their old order.
func (a *alignment[V]) script(yield func(step[V])) {
	removed, moves := 0, false
	for i := range a.old {
		switch e := &a.old[i]; {
		case e.partner == none:
			yield(step[V]{kind: Left, key: e.key, old: e.val, from: e.pos - removed, to: none})
			removed++
		case !e.stays:
			moves = true
		}
	}
	var (
		unplaced counts // by old index: the elements that survive and are not done
		doneThen []int  // by old index: how many elements were done when the cursor passed
	)
	if moves {
		room := make([]int, 2*len(a.old)+1)
		doneThen, unplaced = room[:len(a.old)], room[len(a.old):]
		for i := range a.old {
			if a.old[i].partner != none {
				unplaced.add(i, a.old[i].size())
			}
		}
	}
	cursor := 0
	for j := range a.new {
		e := &a.new[j]
		for ; e.stays && cursor <= e.partner; cursor++ {
			if moves {
				doneThen[cursor] = e.pos
			}
		}
		switch {
		case e.partner == none:
			yield(step[V]{kind: Entered, key: e.key, new: e.val, from: none, to: e.pos + unplaced.before(cursor)})
		case e.stays:
			unplaced.add(e.partner, -e.size())
			if at := e.pos + unplaced.before(cursor); e.run == 0 {
				yield(step[V]{Changed, e.key, a.old[e.partner].val, e.val, at, at, e.positional})
			}
		default:
			for n := range e.size() {
				s := step[V]{kind: Moved, key: e.key, old: a.old[e.partner].val, new: e.val}
				if e.run > 0 {
					s.key, s.old = a.from.At(a.old[e.partner].pos + n)
					s.new = s.old
				}
				done := e.pos + n
				s.from = done + unplaced.before(e.partner)
				if e.partner < cursor {
					s.from += doneThen[e.partner] - done
				}
				unplaced.add(e.partner, -1)
				s.to = done + unplaced.before(cursor)
				yield(s)
			}
		}
	}
}

// counts is a Fenwick tree of sums. A nil one ignores additions and sums to zero.
type counts []int

func (c counts) add(i, n int) {
	for i++; i < len(c); i += i & -i {
		c[i] += n
	}
}

func (c counts) before(i int) (sum int) {
	for ; c != nil && i > 0; i &= i - 1 {
		sum += c[i]
	}
	return sum
}
