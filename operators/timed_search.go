package operators

import (
	"sort"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/value"
)

// A row's next change is not found exactly, which would take forty evaluations of each. It falls due at the last
// mark before that change, where the marks lie ever further apart from now on. All rows are tried at the same
// marks, so the parts of their expressions that read only the time are computed once.

const (
	// The first levels of marks divide a second. The last is centuries away.
	subsecondLevels, levels = 10, 44
	// restless is added to the time of a row whose values change within each of the next two blinks.
	restless, blink = 1 << 62, 50
)

// mark returns the first time after now that is a multiple of a level's interval.
func mark(now int64, level int) int64 {
	second, rest := now/1000, now%1000
	if level < subsecondLevels {
		return 1000*second + min((rest>>level+1)<<level, 1000)
	}
	level -= subsecondLevels
	return 1000 * ((second>>level + 1) << level)
}

// nextChange returns a row's place on the agenda, or graph.Never.
func (p *timing) nextChange(row value.Row) int64 {
	t, now := p.timed, p.timed.node.Graph().Now()
	p.witness(row, now)
	lasts := func(level int) bool { return p.unchanged(row, mark(now, level)-1) }
	low, high := 0, levels // the values last up to the mark of the one, and not up to that of the other
	for _, level := range []int{t.level, t.level + 1, levels - 1} {
		switch {
		case level <= low || level >= high:
		case lasts(level):
			low = level
		default:
			high = level
		}
	}
	t.level = low + sort.Search(high-low-1, func(i int) bool { return !lasts(low + 1 + i) })
	due := mark(now, t.level)
	switch {
	case t.level == levels-1:
		return graph.Never
	case due > now+blink || p.unchanged(row, now+blink):
		return due
	}
	p.witness(row, now+blink)
	if p.unchanged(row, now+2*blink) {
		return due
	}
	return due + restless
}

// witness notes a row's witnesses at a time.
func (p *timing) witness(row value.Row, time int64) {
	t := p.timed
	timed := t.at(row, time)
	t.seen = t.seen[:0]
	for _, w := range t.spec.Witnesses {
		t.seen = append(t.seen, w.Of(timed, p.args))
	}
}

// unchanged reports whether they are the same at another.
func (p *timing) unchanged(row value.Row, time int64) bool {
	t := p.timed
	timed := t.at(row, time)
	for i, w := range t.spec.Witnesses {
		if !value.Same(t.seen[i], w.Of(timed, p.args)) {
			return false
		}
	}
	return true
}
