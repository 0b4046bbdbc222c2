package result

import (
	"errors"

	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

// Converter returns a value for each of some rows of a result.
type Converter func(rows []value.Row, of *seq.Tree[value.Row]) ([]value.Value, error)

// ConvertedPatch is AppendPatch for results whose rows are written as the values that convert makes of them.
// It converts only the rows that differ.
func ConvertedPatch(convert Converter, from, to *seq.Tree[value.Row]) ([]byte, error) {
	edits := seq.Diff(from, to, value.SameRow)
	var old, new []value.Row
	for _, e := range edits {
		if e.OldPos >= 0 {
			old = append(old, e.Old)
		}
		if e.NewPos >= 0 {
			new = append(new, e.New)
		}
	}
	values := make(map[*value.Value]value.Value, len(old)+len(new))
	add := func(rows []value.Row, of *seq.Tree[value.Row]) error {
		converted, err := convert(rows, of)
		for i, v := range converted {
			values[&rows[i][0]] = v
		}
		return err
	}
	if err := errors.Join(add(old, from), add(new, to)); err != nil {
		return nil, err
	}
	p := newPatcher(nil, nil)
	patchKeyed(p, &list[value.Row]{
		same: value.SameRow, equivalent: value.SameRow, hash: hashRow,
		write: func(p *patcher, row value.Row) { p.writeValue(values[&row[0]]) },
		patch: func(p *patcher, old, new value.Row) { p.value(values[&old[0]], values[&new[0]]) },
	}, from, to, edits)
	return p.finish(0), nil
}

// TextPatch is AppendPatch for two JSON texts. It reads all of both.
func TextPatch(from, to []byte) []byte {
	p := newPatcher(nil, nil)
	p.value(value.JSON(string(from)), value.JSON(string(to)))
	return p.finish(0)
}
