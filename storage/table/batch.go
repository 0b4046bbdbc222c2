package table

// Batch is the net effect of the transactions between two committed states.
type Batch struct {
	// Reset means that anything may have changed, the schema included. Deltas is then empty.
	Reset  bool
	Deltas []Delta
}

// Delta is what a Batch does to one table: the rows in Ranges go, and then Changes are made.
type Delta struct {
	Table string // as declared
	// Reload means that any row may have changed, so the table must be read anew. Nothing else is set.
	Reload bool
	// Ranges are disjoint and ascending. Every row that is now within one is among Changes.
	Ranges []KeyRange
	// Changes has at most one for each locator.
	Changes []Change
	// OldRows means that each change has its Old row, if there was one. There are then no Ranges.
	OldRows bool
}

// KeyRange is the locators from From up to, but not including, To.
type KeyRange struct{ From, To string }
