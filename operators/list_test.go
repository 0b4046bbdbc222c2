package operators

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

func newHolder(backend storage.Backend) *stateful {
	s := newStateful(graph.New(graph.NewSlots(backend)).Add("test"))
	return &s
}

// TestListAgreesWithASortedSlice keeps two lists in one store, and has each grow to many pages and shrink to none.
func TestListAgreesWithASortedSlice(t *testing.T) {
	for _, cacheRows := range []int{-1, 0, 200} {
		t.Run(fmt.Sprint("cache=", cacheRows), func(t *testing.T) {
			var backend storage.Backend = storage.Memory{}
			steps := 20_000
			if cacheRows >= 0 {
				onDisk, err := storage.OpenSQLite(cacheRows)
				require.NoError(t, err)
				defer onDisk.Close()
				backend, steps = onDisk, 2500
			}
			s, random := newHolder(backend), rand.New(rand.NewPCG(uint64(cacheRows), 0))
			lists, mostPages := []*checkedList{{t: t, s: s}, {t: t, s: s}}, 0
			for step := range steps {
				l, growing := lists[random.IntN(2)], step%2500 < 1000
				l.step(random, growing)
				require.Equal(t, len(lists[0].model)+len(lists[1].model), s.node.Held)
				if mostPages = max(mostPages, l.pages()); step%50 == 0 {
					l.requireFrom("")
				}
			}
			require.Greater(t, mostPages, 3)
			for _, l := range lists {
				l.cut(s, "", nil)
			}
			require.Empty(t, maps.Collect(s.store.Scan("")))
			require.False(t, s.node.Graph().Damaged())
		})
	}
}

func (l *list) pages() (n int) {
	for ref := l.tail; ref != nil; ref = ref.prev {
		n++
	}
	return n
}

type numbered struct {
	key string
	n   int64 // the row's one value; 0 for no row
}

func numberedOf(key string, row value.Row) numbered {
	if row == nil {
		return numbered{}
	}
	return numbered{key, row[0].Int()}
}

type checkedList struct {
	list
	t     *testing.T
	s     *stateful
	model []numbered
}

func (l *checkedList) search(key string) (int, bool) {
	return slices.BinarySearchFunc(l.model, key, func(e numbered, key string) int { return strings.Compare(e.key, key) })
}

// drop removes a key from the model, and returns what it held.
func (l *checkedList) drop(key string) (old numbered) {
	if at, found := l.search(key); found {
		old = l.model[at]
		l.model = slices.Delete(l.model, at, at+1)
	}
	return old
}

func (l *checkedList) step(random *rand.Rand, growing bool) {
	t, s, size := l.t, l.s, len(l.model)
	key := fmt.Sprintf("shared %060d", random.IntN(1000)) // long, so that packed pages fill too
	switch call := random.IntN(100); {
	case size == 0 || call < 10 || growing && call < 80:
		n, old := 1+random.Int64N(1000), l.drop(key)
		at, _ := l.search(key)
		l.model = slices.Insert(l.model, at, numbered{key, n})
		require.Equal(t, old, numberedOf(key, l.set(s, key, value.Row{value.Int(n)})))
	case call < 84:
		if call%4 > 0 {
			key = l.model[random.IntN(size)].key
		}
		require.Equal(t, l.drop(key), numberedOf(key, l.remove(s, key)))
	case call < 87:
		e := l.popFirst(s)
		require.Equal(t, l.drop(l.model[0].key), numberedOf(e.Key, e.Val))
	case call < 90:
		require.Equal(t, l.model[size-1].key, l.last(s).Key)
		e := l.popLast(s)
		require.Equal(t, l.drop(l.model[size-1].key), numberedOf(e.Key, e.Val))
	case call < 96:
		prefix, want := key[:len(key)-call%2], numbered{}
		if at, _ := l.search(prefix); at < size && strings.HasPrefix(l.model[at].key, prefix) {
			want = l.model[at]
		}
		require.Equal(t, want, numberedOf(l.seek(s, prefix)))
	case call < 99 || growing || random.IntN(3) > 0:
		l.requireFrom(key)
	default:
		keep, _ := l.search(key + "\x00")
		var dropped []numbered
		l.cut(s, key, func(key string, row value.Row) { dropped = append(dropped, numberedOf(key, row)) })
		require.ElementsMatch(t, l.model[keep:], dropped)
		l.model = l.model[:keep]
	}
	require.Equal(t, len(l.model), l.len)
}

func (l *checkedList) requireFrom(key string) {
	var got []numbered
	for key, row := range l.from(l.s, key) {
		got = append(got, numberedOf(key, row))
	}
	at, _ := l.search(key)
	require.True(l.t, slices.Equal(l.model[at:], got), "from %q", key)
}

func TestListPagesAreWellFilledInAnyOrderOfLoading(t *testing.T) {
	const pageRows = 63
	const rows = 100 * pageRows
	for name, test := range map[string]struct {
		place     func(i int) int
		mostPages int
	}{
		"ascending":  {func(i int) int { return i }, 105},
		"descending": {func(i int) int { return rows - i }, 205},
		"descending towards a full page": {func(i int) int {
			if i < pageRows {
				return i
			}
			return 2*rows - i
		}, 205},
	} {
		s, l := newHolder(storage.Memory{}), list{}
		for i := range rows {
			l.set(s, fmt.Sprintf("%06d", test.place(i)), value.Row{})
		}
		require.LessOrEqual(t, l.pages(), test.mostPages, name)
	}
}
