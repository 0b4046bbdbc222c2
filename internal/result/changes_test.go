package result

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

type result = seq.Tree[value.Row]

func keyOf(place, id int) string {
	return string(key.Term{Identity: true}.Append(key.Term{}.Append(nil, value.Int(int64(place))), value.Int(int64(id))))
}

func row(cells ...any) (r value.Row) {
	for _, cell := range cells {
		v, err := value.Of(cell)
		if err != nil {
			panic(err)
		}
		r = append(r, v)
	}
	return r
}

// item is a row (id, cell) of a result that is ordered by place.
type item struct {
	place, id int
	cell      any
}

func resultOf(items ...item) *result {
	var r result
	for _, it := range items {
		r.Set(keyOf(it.place, it.id), row(it.id, it.cell))
	}
	return &r
}

// describe gives each change as its kind, the row's first cell, and its indexes.
func describe(changes []Change) (lines []string) {
	for _, c := range changes {
		r := c.New
		if r == nil {
			r = c.Old
		}
		lines = append(lines, fmt.Sprint(c.Kind, " ", r[0], " ", c.From, " ", c.To))
	}
	return lines
}

func TestChanges(t *testing.T) {
	from := resultOf(item{10, 1, "a"}, item{20, 2, "b"}, item{30, 3, "c"})
	for name, c := range map[string]struct {
		to   *result
		want []string
	}{
		"a window slides":        {resultOf(item{5, 4, "d"}, item{10, 1, "a"}, item{20, 2, "b"}), []string{"left 3 2 -1", "entered 4 -1 0"}},
		"only a key changes":     {resultOf(item{15, 1, "a"}, item{20, 2, "b"}, item{30, 3, "c"}), nil},
		"a key and a cell":       {resultOf(item{15, 1, "z"}, item{20, 2, "b"}, item{30, 3, "c"}), []string{"changed 1 0 0"}},
		"a row passes one below": {resultOf(item{25, 1, "a"}, item{20, 2, "b"}, item{30, 3, "c"}), []string{"moved 1 0 1"}},
		"a row passes one above": {resultOf(item{10, 1, "a"}, item{5, 2, "b"}, item{30, 3, "c"}), []string{"moved 2 1 0"}},
		"two rows pass one":      {resultOf(item{40, 1, "a"}, item{50, 2, "b"}, item{30, 3, "c"}), []string{"moved 3 2 0"}},
	} {
		assert.Equal(t, c.want, describe(Changes(from, c.to)), name)
	}
}

func identitiesOf(r *result) (ids []string, rows []value.Row) {
	for k, v := range r.All() {
		ids, rows = append(ids, key.Identity(k)), append(rows, v)
	}
	return ids, rows
}

// checkChanges applies the changes to a list, and checks that they are netted and have the fewest moves.
func checkChanges(t require.TestingT, from, to *result) []Change {
	ids, rows := identitiesOf(from)
	wantIDs, wantRows := identitiesOf(to)

	var survivors, longest []int // longest[n] is the least end of an increasing subsequence of n+1
	for _, id := range ids {
		if at := slices.Index(wantIDs, id); at >= 0 {
			survivors = append(survivors, at)
			n, _ := slices.BinarySearch(longest, at)
			longest = slices.Replace(longest, n, min(n+1, len(longest)), at)
		}
	}

	changes, seen, moves := Changes(from, to), map[string]bool{}, 0
	for _, c := range changes {
		require.False(t, seen[c.Key], "a row has two changes")
		seen[c.Key] = true
		require.Equal(t, c.Kind == Entered, c.From == -1 && c.Old == nil)
		require.Equal(t, c.Kind == Left, c.To == -1 && c.New == nil)
		if c.Kind != Entered {
			require.True(t, ids[c.From] == c.Key && value.SameRow(rows[c.From], c.Old))
			ids, rows = slices.Delete(ids, c.From, c.From+1), slices.Delete(rows, c.From, c.From+1)
		}
		if c.Kind != Left {
			ids, rows = slices.Insert(ids, c.To, c.Key), slices.Insert(rows, c.To, c.New)
		}
		switch c.Kind {
		case Changed:
			require.True(t, c.From == c.To && !value.SameRow(c.Old, c.New))
		case Moved:
			require.NotEqual(t, c.From, c.To)
			moves++
		}
	}
	require.True(t, slices.Equal(wantIDs, ids) && slices.EqualFunc(wantRows, rows, value.SameRow))
	require.Equal(t, len(survivors)-len(longest), moves)
	return changes
}

// churn makes n random edits to a keyed list, as an incremental view would, and returns the new version.
func churn[V any](r *rand.Rand, list *seq.Tree[V], n int, fresh func(id int) V, edit func(V) V) *seq.Tree[V] {
	next := list.Freeze()
	for range n {
		op := r.IntN(5)
		if op == 0 || next.Len() == 0 {
			id := r.Int()
			next.Set(keyOf(r.IntN(100), id), fresh(id))
			continue
		}
		k, v := next.At(r.IntN(next.Len()))
		if op > 2 {
			v = edit(v)
		}
		if op < 4 {
			next.Delete(k)
			terms, _ := key.Values(k, 2)
			k = keyOf(r.IntN(100), int(terms[len(terms)-1].Int()))
		}
		if op > 1 {
			next.Set(k, v)
		}
	}
	return &next
}

func filled[V any](r *rand.Rand, n int, fresh func(id int) V) *seq.Tree[V] {
	var list seq.Tree[V]
	for range n {
		id := r.Int()
		list.Set(keyOf(r.IntN(100), id), fresh(id))
	}
	return &list
}

func random(t *rapid.T) *rand.Rand { return rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)) }

// flatHistory returns versions of a result of rows (id, cell).
func flatHistory(r *rand.Rand) []*result {
	fresh := func(id int) value.Row { return row(id, r.IntN(3)) }
	versions := []*result{filled(r, r.IntN(1<<r.IntN(8)), fresh)}
	for range 6 {
		edit := func(old value.Row) value.Row { return row(old[0], r.IntN(3)) }
		versions = append(versions, churn(r, versions[len(versions)-1], r.IntN(1<<r.IntN(7)), fresh, edit))
	}
	return versions
}

func TestChangesApply(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		versions := flatHistory(random(t))
		for i := range versions[1:] {
			checkChanges(t, versions[i], versions[i+1])
		}
		checkChanges(t, versions[len(versions)-1], versions[0])
	})
}

func TestEveryRowMoves(t *testing.T) {
	n := 10_000
	if os.Getenv("FRESHET_LONG") != "" {
		n = 1_000_000
	}
	var from, to result
	for i := range n {
		from.Set(keyOf(i, i), row(i))
		to.Set(keyOf(-i, i), row(i))
	}
	assert.Equal(t, n-1, len(Changes(&from, &to)))
}

func TestWorkFollowsTheChange(t *testing.T) {
	allocations := func(n int) float64 {
		var from result
		for i := range n {
			from.Set(keyOf(i, i), row(i, "a"))
		}
		to := from.Freeze()
		to.Delete(keyOf(n/2, n/2))
		to.Set(keyOf(-1, n/2), row(n/2, "b"))
		a := alignEdits(nil, &from, seq.Diff(&from, &to, value.SameRow))
		require.Len(t, a.old, 3, "the row, and the runs before and after it")
		return testing.AllocsPerRun(5, func() {
			Changes(&from, &to)
			AppendPatch(nil, columns, &from, &to)
		})
	}
	assert.LessOrEqual(t, allocations(20_000), allocations(100)+8)
}
