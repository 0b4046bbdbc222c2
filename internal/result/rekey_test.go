package result

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

func rekeyed(t require.TestingT, previous *result, rows []value.Row) *result {
	next := Rekey(previous, rows)
	ids, got := identitiesOf(&next)
	require.True(t, slices.EqualFunc(rows, got, value.SameRow))
	slices.Sort(ids)
	require.Equal(t, len(rows), len(slices.Compact(ids)), "identities are distinct")
	return &next
}

func TestRekey(t *testing.T) {
	type rows = []value.Row
	for name, c := range map[string]struct {
		from, to rows
		want     []string
	}{
		"a unique first column": {rows{row(7, "a"), row(8, "b")}, rows{row(8, "z"), row(7, "a")}, []string{"moved 8 1 0"}},
		"another row":           {rows{row(7, "a"), row(8, "b")}, rows{row(7, "a"), row(9, "b")}, []string{"left 8 1 -1", "entered 9 -1 1"}},
		"a total":               {rows{row(7)}, rows{row(8)}, []string{"changed 8 0 0"}},
		"groups of two columns": {
			rows{row("p", "a", 1), row("p", "b", 1)}, rows{row("p", "a", 2), row("p", "c", 1)},
			[]string{"left 'p' 1 -1", "changed 'p' 0 0", "entered 'p' -1 1"},
		},
		"ids that look like ranks": {
			rows{row(1, "a", 0), row(2, "b", 0)}, rows{row(1, "z", 0), row(2, "b", 1)},
			[]string{"changed 1 0 0", "changed 2 1 1"},
		},
		"ranks": {
			rows{row(1, "ann", 9), row(2, "bob", 7)}, rows{row(1, "cy", 11), row(2, "ann", 9), row(3, "bob", 7)},
			[]string{"entered 1 -1 0", "changed 2 1 1", "changed 3 2 2"},
		},
		"copies": {
			rows{row(0), row(1), row(0), row(1), row(0), row(1)}, rows{row(1), row(0), row(1), row(0), row(2)},
			[]string{"left 0 0 -1", "left 1 4 -1", "entered 2 -1 4"},
		},
	} {
		from := rekeyed(t, &result{}, c.from)
		assert.Equal(t, c.want, describe(checkChanges(t, from, rekeyed(t, from, c.to))), name)
	}
}

func TestRekeyIsAsSmallAsIncremental(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		versions := flatHistory(random(t))
		rerun := versions[0] // a view that was incremental until now
		for i, version := range versions[1:] {
			_, rows := identitiesOf(version)
			next := rekeyed(t, rerun, rows)
			require.LessOrEqual(t, len(checkChanges(t, rerun, next)), len(Changes(versions[i], version)))
			rerun = next
		}
	})
}

func TestRekeyOfCopiesCostsNoMoreThanTheEdits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := random(t)
		var rows []value.Row
		for range r.IntN(200) {
			rows = append(rows, row(r.IntN(3)))
		}
		from, edits := rekeyed(t, &result{}, rows), r.IntN(10)
		for range edits {
			if at := r.IntN(len(rows) + 1); at < len(rows) && r.IntN(2) == 0 {
				rows = slices.Delete(rows, at, at+1)
			} else {
				rows = slices.Insert(rows, at, row(r.IntN(3)))
			}
		}
		require.LessOrEqual(t, len(checkChanges(t, from, rekeyed(t, from, rows))), edits)
	})
}

func TestRekeyRenumbersOnlyWhenAGapIsFull(t *testing.T) {
	rows := []value.Row{row(-1), row(-2)}
	from, renumbered := rekeyed(t, &result{}, rows), 0
	for i := range 100 {
		rows = slices.Insert(rows, 1, row(i))
		to := rekeyed(t, from, rows)
		require.Len(t, checkChanges(t, from, to), 1)
		if len(seq.Diff(from, to, value.SameRow)) > 1 {
			renumbered++
		}
		from = to
	}
	assert.Equal(t, 3, renumbered)
}

func TestRekeyKeepsIdentitiesFromAnyKeys(t *testing.T) {
	var from result
	for i, name := range []string{"b", "a"} {
		k := append(key.Term{Desc: true, Identity: true}.Append(nil, value.Text(name)), key.Relation(1)...)
		k = append(key.Term{Identity: true}.Append(k, value.Int(int64(i))), key.Relation(0)...)
		from.Set(string(k), row(name))
	}
	to := rekeyed(t, &from, []value.Row{row("b"), row("c"), row("a")})
	assert.Equal(t, []string{"entered 'c' -1 1"}, describe(checkChanges(t, &from, to)))
}
