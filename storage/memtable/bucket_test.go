package memtable

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// firstRows keeps each key and its row's number, until it has enough.
type firstRows struct {
	got  []string
	most int
}

func (f *firstRows) Visit(key string, row value.Row) bool {
	f.got = append(f.got, key+" "+row[0].Text())
	return len(f.got) < f.most
}

func TestABucketAgreesWithAMap(t *testing.T) {
	rows := &Table{width: 1}
	for n := range int64(1000) {
		rows.slots = append(rows.slots, value.Row{value.Int(n)}.Ref())
	}
	random, packedReads, treeReads := rand.New(rand.NewPCG(1, 2)), 0, 0
	for range 300 {
		letters, longest := 1+random.IntN(20), []int{2, 40, 2 * mostPacked}[random.IntN(3)]
		anyKey := func() string {
			return strings.Repeat(string([]byte{byte(13 * random.IntN(letters))}), 1+random.IntN(3)*longest/2)
		}
		b, want := bucket{}, map[string]int32{}
		for range 100 {
			if key := anyKey(); random.IntN(2) == 0 {
				want[key] = random.Int32N(1000)
				b.set(key, want[key])
			} else {
				delete(want, key)
				require.Equal(t, len(want) == 0, b.remove(key))
			}
			span := table.Range{From: []string{"", anyKey()}[random.IntN(2)], After: random.IntN(2) == 0}
			got := firstRows{most: 1 + random.IntN(30)}
			model := got
			b.read(rows, span, &got)
			for _, key := range slices.Sorted(maps.Keys(want)) {
				if (key > span.From || key == span.From && !span.After) && !model.Visit(key, rows.row(want[key])) {
					break
				}
			}
			require.Equal(t, model.got, got.got)
			if b.many == nil {
				packedReads++
			} else {
				treeReads++
			}
		}
	}
	require.Greater(t, min(packedReads, treeReads), 5000)
}
