package result

import (
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/seq"
)

const none = -1

// smallRoom is the entries that four edits can take. So many fit on the stack.
const smallRoom = 18

// entry is one element of one version, or a run of elements that both versions hold untouched.
type entry[V any] struct {
	key        string
	val        V
	pos        int
	run        int  // the length of a run, whose key and val are not filled in; 0 for one element
	partner    int  // the index of the same entry in the other version, or none
	stays      bool // it has a partner and need not move
	positional bool // it has only its place in common with its partner
}

func (e *entry[V]) size() int { return max(e.run, 1) }

// alignment sets two versions of a list side by side. Each side covers its whole version, in order.
type alignment[V any] struct {
	old, new []entry[V]
	from     *seq.Tree[V] // where the elements of runs are found
}

// alignEdits pairs the entries that have the same key. It uses room if that is enough, as it is for the
// few edits of most updates.
func alignEdits[V any](room []entry[V], from *seq.Tree[V], edits []seq.Edit[V]) alignment[V] {
	n := len(edits) + min(len(edits), 64) + 1
	if len(room) < 2*n {
		room = make([]entry[V], 2*n)
	}
	a := alignment[V]{old: room[:0:n], new: room[n:n], from: from}
	oldPos, newPos := 0, 0
	untouched := func(run int) {
		if run > 0 {
			a.old = append(a.old, entry[V]{pos: oldPos, run: run, partner: len(a.new)})
			a.new = append(a.new, entry[V]{pos: newPos, run: run, partner: len(a.old) - 1})
			oldPos, newPos = oldPos+run, newPos+run
		}
	}
	for _, e := range edits {
		untouched(max(e.OldPos-oldPos, e.NewPos-newPos))
		if e.OldPos != none {
			a.old = append(a.old, entry[V]{key: e.Key, val: e.Old, pos: oldPos, partner: none})
			oldPos++
		}
		if e.NewPos != none {
			a.new = append(a.new, entry[V]{key: e.Key, val: e.New, pos: newPos, partner: none})
			newPos++
		}
		if e.OldPos != none && e.NewPos != none {
			a.pair(len(a.old)-1, len(a.new)-1)
		}
	}
	untouched(from.Len() - oldPos)
	return a
}

// entries returns all of a list, with nothing paired.
func entries[V any](list *seq.Tree[V]) []entry[V] {
	all := make([]entry[V], 0, list.Len())
	for k, v := range list.All() {
		all = append(all, entry[V]{key: k, val: v, pos: len(all), partner: none})
	}
	return all
}

func (a *alignment[V]) pair(i, j int) { a.old[i].partner, a.new[j].partner = j, i }

// unpaired returns the indexes of the entries without a partner, or nothing unless both sides have some.
func (a *alignment[V]) unpaired() (olds, news []int) {
	x, y := countUnpaired(a.old), countUnpaired(a.new)
	if x == 0 || y == 0 {
		return nil, nil
	}
	both := appendUnpaired(appendUnpaired(make([]int, 0, x+y), a.old), a.new)
	return both[:x], both[x:]
}

func countUnpaired[V any](side []entry[V]) (n int) {
	for i := range side {
		if side[i].partner == none {
			n++
		}
	}
	return n
}

func appendUnpaired[V any](dst []int, side []entry[V]) []int {
	for i := range side {
		if side[i].partner == none {
			dst = append(dst, i)
		}
	}
	return dst
}

// pairByIdentity pairs the entries whose keys differ only in their place.
func (a *alignment[V]) pairByIdentity() {
	olds, news := a.unpaired()
	byIdentity := make(map[string]int, len(olds))
	for _, i := range olds {
		byIdentity[key.Identity(a.old[i].key)] = i
	}
	for _, j := range news {
		if i, ok := byIdentity[key.Identity(a.new[j].key)]; ok && a.old[i].partner == none {
			a.pair(i, j)
		}
	}
}

// pairByPlace pairs what leaves a gap between entries that stay with what enters it. The pairs stay too.
func (a *alignment[V]) pairByPlace() {
	for i, j := 0, 0; i < len(a.old) && j < len(a.new); {
		switch x, y := &a.old[i], &a.new[j]; {
		case x.partner == none && y.partner == none:
			a.pair(i, j)
			x.stays, y.stays, y.positional = true, true, true
		case !x.stays && (y.stays || x.partner != none):
			i++
		case !y.stays:
			j++
		default:
			i, j = i+1, j+1
		}
	}
}
