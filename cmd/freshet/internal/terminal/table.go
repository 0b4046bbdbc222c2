package terminal

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/value"
)

// Table draws the latest result of a view, and marks how it differs from the one before.
// The zero Table has no result yet.
type Table struct {
	snapshot *engine.Snapshot
	changes  map[string]result.Change // of the rows that are there, by identity
	left     []result.Change
	widths   map[heading]int // the most that each column has needed, so that columns do not jump about
}

// Update takes the next result.
func (t *Table) Update(next *engine.Snapshot) {
	t.Unmark()
	if t.snapshot == nil || !next.SameColumns(t.snapshot) {
		t.snapshot, t.widths = next, map[heading]int{}
		return
	}
	t.changes = map[string]result.Change{}
	for _, c := range next.Changes(t.snapshot) {
		if c.Kind == result.Left {
			t.left = append(t.left, c)
		} else {
			t.changes[c.Key] = c
		}
	}
	slices.SortStableFunc(t.left, func(a, b result.Change) int { return a.From - b.From })
	t.snapshot = next
}

// Unmark forgets what has changed.
func (t *Table) Unmark() { t.changes, t.left = nil, nil }

// Summary counts the rows, and those that are marked.
func (t *Table) Summary() string {
	if t.snapshot == nil {
		return "no result"
	}
	summary := fmt.Sprintf("%d rows", t.snapshot.Rows.Len())
	if t.snapshot.Rows.Len() == 1 {
		summary = "1 row"
	}
	counts := [result.Moved + 1]int{result.Left: len(t.left)}
	for _, c := range t.changes {
		counts[c.Kind]++
	}
	for kind, n := range counts {
		if n > 0 {
			summary += fmt.Sprintf(", %d %v", n, result.Kind(kind))
		}
	}
	return summary
}

// Lines draws the table in some room. On a terminal, its cost follows the room and not the result.
func (t *Table) Lines(room Size) []Line {
	if t.snapshot == nil {
		return nil
	}
	g := grid{names: t.snapshot.Columns.SQL, room: room}
	left := t.left
	// Rows that have left are drawn where they stood, unless they would crowd out the result.
	if room.Height > 0 && len(left) > room.Height/2 {
		left = nil
	}
	addLeft := func(before int) {
		for ; len(left) > 0 && left[0].From <= before; left = left[1:] {
			g.add(row{values: left[0].Old, old: left[0].Old, mark: span{"-", Red}, style: struck, gone: true})
		}
	}
	shown, stayed := 0, 0
	for k, values := range t.snapshot.Rows.All() {
		addLeft(stayed)
		if room.Height > 0 && shown >= room.Height {
			break
		}
		r := t.marked(key.Identity(k), values)
		g.add(r)
		if r.mark != entered {
			stayed++
		}
		shown++
	}
	addLeft(t.snapshot.Rows.Len() + len(t.left))
	return g.lines(t.widths, t.snapshot.Rows.Len())
}

var entered = span{"+", green}

func (t *Table) marked(identity string, values value.Row) row {
	r := row{values: values, old: values, mark: span{" ", Plain}}
	c, changed := t.changes[identity]
	switch {
	case !changed:
	case c.Kind == result.Entered:
		r.mark, r.style = entered, green
	case c.Kind == result.Changed:
		r.mark, r.old = span{"~", yellow}, c.Old
	case c.To < c.From:
		r.mark, r.old = span{"↑", cyan}, c.Old
	default:
		r.mark, r.old = span{"↓", cyan}, c.Old
	}
	return r
}
