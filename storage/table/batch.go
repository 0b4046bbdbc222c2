package table

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
)

// Batch is the net effect of the transactions between two committed states.
type Batch struct {
	// Committed means that there were any, be it of tables that nobody watches.
	Committed bool
	// Redefined means that the schema has changed. A watched table that this affects is to be reloaded.
	Redefined bool
	// Reset means that anything may have changed. The two above are then set, and Deltas is empty.
	Reset  bool
	Deltas []Delta
}

// Reset is the batch that says nothing of what has changed.
var Reset = Batch{Committed: true, Redefined: true, Reset: true}

// Reload replaces a table's delta by one that has it read anew, or adds that.
func (b *Batch) Reload(table string) {
	b.Deltas = slices.DeleteFunc(b.Deltas, func(d Delta) bool { return d.Table == table })
	b.Deltas = append(b.Deltas, Delta{Table: table, Reload: true})
}

// Delta is what a Batch does to one table: the rows in Ranges go, and then Changes are made.
type Delta struct {
	Table string // as declared
	// Reload means that any row may have changed, so the table must be read anew. Nothing else is set.
	Reload bool
	// Ranges are disjoint and ascending. Every row that is now within one is among Changes.
	Ranges []KeyRange
	// Changes has at most one for each locator. They ascend if there are Ranges.
	Changes []Change
	// OldRows means that each change has its Old row, if there was one. There are then no Ranges.
	OldRows bool
}

// KeyRange is the locators from From up to, but not including, To.
type KeyRange struct{ From, To string }

// LocatorTerms returns how a table's locators are written, unless one of their collations is unknown.
func LocatorTerms(t *schema.Table, collations map[string]*value.Collation) (terms []key.Term, known bool) {
	known = true
	for _, term := range t.Locator() {
		collation, ok := collations[term.Collation]
		terms, known = append(terms, key.Term{Collation: collation, Desc: term.Desc, Identity: true}), known && ok
	}
	return terms, known
}

// Net returns one delta with the effect of several in turn, none of which is a Reload.
func Net(deltas []Delta) Delta {
	net := Delta{Table: deltas[0].Table, OldRows: true}
	places := map[string]int{}
	for _, d := range slices.Backward(deltas) {
		for _, c := range d.Changes {
			at, later := places[c.Locator]
			if later {
				net.Changes[at].Old = c.Old
			} else if !covers(net.Ranges, c.Locator) {
				places[c.Locator] = len(net.Changes)
				net.Changes = append(net.Changes, c)
			}
		}
		net.Ranges = unite(net.Ranges, d.Ranges)
		net.OldRows = net.OldRows && d.OldRows
	}
	if len(net.Ranges) > 0 {
		slices.SortFunc(net.Changes, func(a, b Change) int { return cmp.Compare(a.Locator, b.Locator) })
	}
	return net
}

func covers(ranges []KeyRange, locator string) bool {
	at, _ := slices.BinarySearchFunc(ranges, locator, func(r KeyRange, locator string) int {
		if r.To <= locator {
			return -1
		}
		return 1
	})
	return at < len(ranges) && ranges[at].From <= locator
}

func unite(a, b []KeyRange) (united []KeyRange) {
	if len(b) == 0 {
		return a
	}
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(a, b KeyRange) int { return cmp.Compare(a.From, b.From) })
	for _, r := range all {
		if last := len(united) - 1; last >= 0 && r.From <= united[last].To {
			united[last].To = max(united[last].To, r.To)
		} else {
			united = append(united, r)
		}
	}
	return united
}
