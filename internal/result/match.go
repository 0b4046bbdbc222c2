package result

import (
	"hash/maphash"
	"slices"

	"github.com/freshet-db/freshet/internal/value"
)

// Pairing by content trusts hashes. Every pair is compared in full later, so a collision could only
// make a diff longer.
var seed = maphash.MakeSeed()

func hashValue(v value.Value) uint64 {
	switch v.Kind() {
	case value.KindInt:
		return maphash.Comparable(seed, v.Int())
	case value.KindReal:
		return ^maphash.Comparable(seed, v.Real())
	case value.KindText:
		return ^maphash.String(seed, v.Text())
	case value.KindJSON:
		return maphash.String(seed, v.Text())
	}
	return maphash.Bytes(seed, AppendValue(nil, v))
}

func hashRow(row value.Row) (h uint64) {
	for _, v := range row {
		h = (h<<5|h>>59)*0x9e3779b97f4a7c15 + hashValue(v)
	}
	return h
}

// pairEqual pairs the unpaired entries that have the same content.
func (a *alignment[V]) pairEqual(same func(x, y V) bool, hash func(V) uint64) {
	olds, news := a.unpaired()
	try := func(i, j int) bool {
		ok := same(a.old[olds[i]].val, a.new[news[j]].val)
		if ok {
			a.pair(olds[i], news[j])
		}
		return ok
	}
	for len(olds) > 0 && len(news) > 0 && try(0, 0) {
		olds, news = olds[1:], news[1:]
	}
	if len(olds)*len(news) <= 1 {
		return
	}
	for len(olds) > 0 && len(news) > 0 && try(len(olds)-1, len(news)-1) {
		olds, news = olds[:len(olds)-1], news[:len(news)-1]
	}
	if len(olds)*len(news) <= 1 {
		return
	}
	x, y := hashes(a.old, olds, hash), hashes(a.new, news, hash)

	// first and next chain the old entries of each hash, in order.
	first, next := make(map[uint64]int, len(x)), make([]int, len(x))
	for i, h := range slices.Backward(x) {
		next[i], first[h] = first[h], i+1
	}
	if len(first) < len(x) || !distinct(y) {
		// Which copy goes with which decides how many must move.
		commonSubsequence(x, y, func(i, j int) { a.pair(olds[i], news[j]) })
	}
	for j, h := range y {
		for a.new[news[j]].partner == none && first[h] > 0 {
			i := first[h] - 1
			first[h] = next[i]
			if a.old[olds[i]].partner == none {
				a.pair(olds[i], news[j])
			}
		}
	}
}

func hashes[V any](side []entry[V], indexes []int, hash func(V) uint64) []uint64 {
	out := make([]uint64, len(indexes))
	for n, i := range indexes {
		out[n] = hash(side[i].val)
	}
	return out
}

func distinct(hashes []uint64) bool {
	sorted := slices.Clone(hashes)
	slices.Sort(sorted)
	return len(slices.Compact(sorted)) == len(hashes)
}

// commonSubsequence yields the pairs of a longest common subsequence, by Myers's greedy search.
// To stay linear it gives up, yielding nothing, when the lists differ in very many places.
func commonSubsequence(x, y []uint64, yield func(i, j int)) {
	// rounds[d][n] is how far into x a path gets with n removals and d-n insertions.
	var rounds [][]int
	start := func(d, n int) (i, parent int) {
		switch {
		case d == 0:
			return 0, 0
		case n == 0 || n < d && rounds[d-1][n-1] < rounds[d-1][n]:
			return rounds[d-1][n], n
		}
		return rounds[d-1][n-1] + 1, n - 1
	}
	for d, budget := 0, 1<<16+16*(len(x)+len(y)); budget > 0; d++ {
		rounds = append(rounds, make([]int, d+1))
		for n := 0; n <= d && budget > 0; n++ {
			i, _ := start(d, n)
			j := i + d - 2*n
			for budget--; i < len(x) && j < len(y) && x[i] == y[j]; budget-- {
				i, j = i+1, j+1
			}
			rounds[d][n] = i
			if i < len(x) || j < len(y) {
				continue
			}
			for ; d >= 0; d-- {
				from, parent := start(d, n)
				for i := from; i < rounds[d][n]; i++ {
					yield(i, i+d-2*n)
				}
				n = parent
			}
			return
		}
	}
}

// maxKeyWidth is the most leading cells that pairEdited tries as a key.
const maxKeyWidth = 4

// pairEdited pairs unpaired entries that are evidently one entry, edited: they agree in leading cells
// that are unique in both versions. The alignment must have no runs.
func (a *alignment[V]) pairEdited(cells func(V) value.Row) {
	olds, news := a.unpaired()
	if olds == nil {
		return
	}
	pairs, agreeing := a.matchKeys(olds, news, cells, 0)
	if numbered(a.old, cells) && numbered(a.new, cells) {
		// The first cell may be an id or a rank. If it is a rank, the cells after it explain more.
		if others, n := a.matchKeys(olds, news, cells, 1); n > agreeing {
			pairs = others
		}
	}
	for _, p := range pairs {
		a.pair(p[0], p[1])
	}
}

// matchKeys finds the shortest unique key that begins at a cell and leaves the last cell out.
// It returns the pairs that have equal keys, and the number of cells in which they agree.
func (a *alignment[V]) matchKeys(olds, news []int, cells func(V) value.Row, begin int) (pairs [][2]int, agreeing int) {
	for end := begin + 1; end <= begin+maxKeyWidth; end++ {
		byKey := make(map[uint64]int, len(olds))
		for _, i := range olds {
			if row := cells(a.old[i].val); len(row) > end-begin {
				byKey[hashRow(row[begin:end])] = i
			}
		}
		pairs, agreeing = nil, 0
		for _, j := range news {
			if row := cells(a.new[j].val); len(row) > end-begin {
				if i, ok := byKey[hashRow(row[begin:end])]; ok {
					pairs = append(pairs, [2]int{i, j})
					agreeing += countSame(cells(a.old[i].val), row)
				}
			}
		}
		if pairs == nil || unique(a.old, cells, begin, end) && unique(a.new, cells, begin, end) {
			return pairs, agreeing
		}
	}
	return nil, 0
}

func countSame(x, y value.Row) (n int) {
	for i := range min(len(x), len(y)) {
		if value.Same(x[i], y[i]) {
			n++
		}
	}
	return n
}

func unique[V any](side []entry[V], cells func(V) value.Row, begin, end int) bool {
	keys := make([]uint64, 0, len(side))
	for i := range side {
		if row := cells(side[i].val); len(row) >= end {
			keys = append(keys, hashRow(row[begin:end]))
		}
	}
	return distinct(keys)
}

// numbered reports whether the first cells count up from 1 as row_number, rank or dense_rank would.
func numbered[V any](side []entry[V], cells func(V) value.Row) bool {
	var last int64
	for i := range side {
		row := cells(side[i].val)
		if len(row) == 0 {
			return false
		}
		n, ok := row[0].AsInt()
		if !ok || n != last && n != last+1 && n != int64(i+1) {
			return false
		}
		last = n
	}
	return true
}
