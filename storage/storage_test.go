package storage

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

var backends = []struct {
	name string
	open func(testing.TB) Backend
}{
	{"memory", func(testing.TB) Backend { return Memory{} }},
	{"sqlite-cache-0", func(t testing.TB) Backend { return openSQLite(t, 0) }},
	{"sqlite-cache-5", func(t testing.TB) Backend { return openSQLite(t, 5) }},
	{"sqlite-cache-4096", func(t testing.TB) Backend { return openSQLite(t, 4096) }},
}

func onEachBackend(t *testing.T, test func(*testing.T, Backend)) {
	for _, backend := range backends {
		t.Run(backend.name, func(t *testing.T) { test(t, backend.open(t)) })
	}
}

func onEachStore(t *testing.T, test func(*testing.T, Storage)) {
	onEachBackend(t, func(t *testing.T, b Backend) { test(t, b.Store(0, mustNotFail(t))) })
}

func mustNotFail(t assert.TestingT) func(error) { return func(err error) { assert.NoError(t, err) } }

func keys(s Storage, prefix string) (found []string) {
	for k := range s.Scan(prefix) {
		found = append(found, k)
	}
	return found
}

func get(t *testing.T, s Storage, key string) Value {
	v, ok := s.Get(key)
	require.Equal(t, v != nil, ok)
	return v
}

func TestSetGetDel(t *testing.T) {
	onEachStore(t, func(t *testing.T, s Storage) {
		for _, k := range []string{"a", "", "\x00", "\xff"} {
			require.Nil(t, get(t, s, k))
			s.Del(k)
			s.Set(k, Member("first"))
			s.Set(k, Member("second"))
			require.Equal(t, Member("second"), get(t, s, k))
			require.Equal(t, []string{k}, keys(s, ""))
			s.Del(k)
			require.Nil(t, get(t, s, k))
			require.Empty(t, keys(s, ""))
		}
	})
}

func TestScanByPrefix(t *testing.T) {
	all := []string{"", "\x00", "\x00\x00", "a", "a\x00", "a\x00b", "ab", "a\xff", "a\xff\xff", "b", "\xfe\xff", "\xff", "\xff\x00", "\xff\xff"}
	onEachStore(t, func(t *testing.T, s Storage) {
		for _, k := range slices.Backward(all) {
			s.Set(k, Member(k))
		}
		for prefix, want := range map[string][]string{
			"":             all,
			"\x00":         {"\x00", "\x00\x00"},
			"a":            {"a", "a\x00", "a\x00b", "ab", "a\xff", "a\xff\xff"},
			"a\x00":        {"a\x00", "a\x00b"},
			"a\xff":        {"a\xff", "a\xff\xff"},
			"\xfe":         {"\xfe\xff"},
			"\xff":         {"\xff", "\xff\x00", "\xff\xff"},
			"\xff\xff":     {"\xff\xff"},
			"\xff\xff\xff": nil,
			"c":            nil,
		} {
			require.Equal(t, want, keys(s, prefix), "prefix %q", prefix)
		}
	})
}

func TestALongScanMayReadAndStopAndRunAgain(t *testing.T) {
	onEachStore(t, func(t *testing.T, s Storage) {
		var want []string
		for i := range 512 { // a whole number of the SQLite backend's batches
			want = append(want, fmt.Sprintf("k%03d", i))
			s.Set(want[i], Member(want[i]))
		}
		scan := s.Scan("k")
		var got []string
		for k, v := range scan {
			require.Equal(t, v, get(t, s, k))
			if got = append(got, k); len(got) == 300 {
				break
			}
		}
		require.Equal(t, want[:300], got)
		require.Equal(t, want, slices.Sorted(maps.Keys(maps.Collect(scan))))
	})
}

func pageOf(rows ...value.Row) *Page {
	page := &Page{}
	for i, row := range rows {
		page.Insert(i, fmt.Sprintf("key\x00%03d", i), row)
	}
	return page
}

func TestValuesMayBeKeptPastLaterCalls(t *testing.T) {
	onEachStore(t, func(t *testing.T, s Storage) {
		s.Set("k", pageOf(value.Row{value.Text("kept")}))
		got, scanned := get(t, s, "k"), maps.Collect(s.Scan(""))["k"]
		for i := range 20 {
			s.Set("k", pageOf(value.Row{value.Text("over")}))
			s.Set(fmt.Sprint(i), Member("other"))
			get(t, s, "k")
		}
		s.Clear()
		require.Equal(t, "kept", got.(*Page).Row(0)[0].Text())
		require.Equal(t, "kept", scanned.(*Page).Row(0)[0].Text())
	})
}

func TestGetAndDelDoNotKeepTheirKeys(t *testing.T) {
	onEachStore(t, func(t *testing.T, s Storage) {
		for _, k := range strings.Split("abcdefgh", "") {
			s.Set(k, Member(k))
		}
		buf := []byte("a")
		get(t, s, key.Borrow(buf))
		buf[0] = 'b'
		s.Del(key.Borrow(buf))
		buf[0] = 'c'
		require.Equal(t, Member("c"), get(t, s, "c"))
		require.Equal(t, strings.Split("acdefgh", ""), keys(s, ""))
	})
}

func TestAChangedValueMustBeSetUnlessItIsResident(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b Backend) {
		s := b.Store(0, mustNotFail(t))
		s.Set("g", &Group{})
		for range 20 {
			g := get(t, s, "g").(*Group)
			require.Equal(t, b == Memory{}, g.Resident())
			if g.Rows++; !g.Resident() {
				s.Set("g", g)
			}
			s.Set(fmt.Sprint(g.Rows), Member(""))
		}
		require.EqualValues(t, 20, get(t, s, "g").(*Group).Rows)
	})
}

func everyValue() map[string]Value {
	var items seq.Tree[value.Value]
	object, members := value.NewObject(&value.Names{List: []string{"id", ""}})
	members[0], members[1] = value.Int(1), value.Array(&items)
	items.Set("\x00", object)
	items.Set("\xff", value.Null)
	row := value.Row{
		value.Null, value.Int(math.MinInt64), value.Int(1), value.Real(1), value.Real(math.Copysign(0, -1)), value.Real(math.Inf(1)),
		value.Text(""), value.Text("a\x00\xff"), value.Blob(""), value.Blob("a"), value.JSON(`{"a":1}`), object, value.Array(&items),
	}
	wide := big.NewFloat(1e300).SetPrec(2200)
	wide.Add(wide, big.NewFloat(1e-300))
	packed := pageOf(row[:11], value.Row{}, row[:1])
	packed.Pack()
	return map[string]Value{
		"packed page":          packed,
		"empty member":         Member(""),
		"member":               Member("\x00\xff"),
		"empty page":           pageOf(),
		"page":                 pageOf(row, value.Row{}, row[:1]),
		"group not yet given":  &Group{},
		"group with no column": &Group{Out: value.Row{}},
		"group": &Group{Key: "\x00k", Rows: 3, Carried: row[:3], Out: row, Totals: []Total{
			{}, {Sum: new(big.Float).SetPrec(2200)},
			{Count: 1, Reals: 2, High: -3, Low: math.MinInt64, PosInf: 5, NegInf: 6, ItemBytes: 7, Sum: wide, Items: items.Freeze()},
		}},
	}
}

// describe spells out all that an operator could tell of a value.
func describe(v Value) (parts []any) {
	row := func(row value.Row) {
		for _, v := range row {
			parts = append(parts, v.Kind(), v.String(), v.Kind() == value.KindReal && math.Signbit(v.Real()))
		}
		parts = append(parts, len(row))
	}
	switch v := v.(type) {
	case Member:
		parts = append(parts, v)
	case *Page:
		for i := range v.Len() {
			at, found := v.Search(v.Key(i))
			parts = append(parts, v.Key(i), at, found, v.Row(i) == nil)
			row(v.Row(i))
		}
	case *Group:
		parts = append(parts, v.Key, v.Rows, v.Out == nil)
		row(v.Carried)
		row(v.Out)
		for _, t := range v.Totals {
			if parts = append(parts, t.Count, t.Reals, t.High, t.Low, t.PosInf, t.NegInf, t.ItemBytes); t.Sum != nil {
				parts = append(parts, t.Sum.Prec(), t.Sum.Text('p', 0))
			}
			for k, item := range t.Items.All() {
				parts = append(parts, k)
				row(value.Row{item})
			}
		}
	}
	return append(parts, fmt.Sprintf("%T", v))
}

func TestEveryKindOfValueComesBackTheSame(t *testing.T) {
	onEachStore(t, func(t *testing.T, s Storage) {
		for name, v := range everyValue() {
			s.Set(name, v)
		}
		scanned := maps.Collect(s.Scan(""))
		for name, want := range everyValue() {
			require.Equal(t, describe(want), describe(get(t, s, name)), name)
			require.Equal(t, describe(want), describe(scanned[name]), name)
		}
	})
}

func TestClearEmptiesOneStoreAndFreesItsID(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b Backend) {
		first, second := b.Store(0, mustNotFail(t)), b.Store(1, mustNotFail(t))
		for i := range 20 {
			first.Set(fmt.Sprint(i), Member("first"))
			second.Set(fmt.Sprint(i), Member("second"))
		}
		require.Equal(t, Member("first"), get(t, first, "0"))
		first.Clear()
		require.Nil(t, get(t, first, "0"))
		first.Set("again", Member(""))
		require.Equal(t, []string{"again"}, keys(first, ""))
		first.Clear()

		heir := b.Store(0, mustNotFail(t))
		for i := range 10 {
			heir.Set(fmt.Sprint("heir", i), Member(""))
		}
		require.Nil(t, get(t, heir, "0"))
		require.Len(t, keys(heir, ""), 10)
		require.Len(t, keys(second, ""), 20)
		require.Equal(t, Member("second"), get(t, second, "0"))
	})
}

func TestStoresWorkSideBySide(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b Backend) {
		var users sync.WaitGroup
		for id := range 4 {
			users.Go(func() {
				s, mine := b.Store(id, mustNotFail(t)), Member(fmt.Sprint(id))
				for i := range 50 {
					s.Set(fmt.Sprint(i), mine)
				}
				assert.Equal(t, slices.Repeat([]Value{mine}, 50), slices.Collect(maps.Values(maps.Collect(s.Scan("")))))
				s.Clear()
			})
		}
		users.Wait()
	})
}
