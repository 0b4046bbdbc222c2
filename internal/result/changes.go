// Package result says how one version of a result became another, as row changes or as a JSON Patch,
// and spells values as the JSON that leaves the program.
//
// That JSON is valid, on one line, and does nothing to a terminal, whatever bytes the values hold. The
// text that SQL itself sees of a nested result is value.AppendJSON.
//
// Every comparison has the same three steps. The entries on which the versions differ are paired
// (align.go, match.go), the most pairs that can stay in order are chosen (stay.go), and the rest
// become removals, insertions and moves with their indexes (script.go).
package result

import (
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

// Kind is what happened to a row.
type Kind uint8

// The kinds of change.
const (
	Entered Kind = iota
	Left
	Changed // it has other values, and the same place among the surviving rows
	Moved   // it has another place among the surviving rows, and perhaps other values
)

// String returns the kind in lower case.
func (k Kind) String() string { return [...]string{"entered", "left", "changed", "moved"}[k] }

// Change is the net change of one row. Its indexes are those of a list to which all earlier changes
// have been applied: the row is found at From, and then stands at To.
type Change struct {
	Kind     Kind
	Key      string    // the row's identity
	Old, New value.Row // nil where there is none
	From, To int       // -1 where there is none
}

// Changes returns what turns one result into the other with the fewest moves: first the rows that
// left, then the others in their new order. It takes O(k log k) time for k differing keys.
func Changes(from, to *seq.Tree[value.Row]) []Change {
	edits := seq.Diff(from, to, value.SameRow)
	if len(edits) == 0 {
		return nil
	}
	a := alignEdits(make([]entry[value.Row], smallRoom), from, edits)
	a.pairByIdentity()
	a.markStaying(value.SameRow)
	var changes []Change
	a.script(func(s step[value.Row]) {
		if s.kind == Changed && value.SameRow(s.old, s.new) {
			return
		}
		if changes == nil {
			changes = make([]Change, 0, len(edits))
		}
		changes = append(changes, Change{s.kind, key.Identity(s.key), s.old, s.new, s.from, s.to})
	})
	return changes
}
