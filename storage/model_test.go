package storage

import (
	"iter"
	"strings"
	"testing"

	"github.com/google/btree"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshet-db/freshet/internal/value"
)

type item struct {
	key   string
	value Value
}

// model is a Storage on another B-tree than the memory backend's.
type model struct{ tree *btree.BTreeG[item] }

func newModel() model { return model{btree.NewG(32, func(a, b item) bool { return a.key < b.key })} }

func (m model) Set(key string, v Value) { m.tree.ReplaceOrInsert(item{key, v}) }
func (m model) Del(key string)          { m.tree.Delete(item{key: key}) }
func (m model) Clear()                  { m.tree.Clear(false) }

func (m model) Get(key string) (Value, bool) {
	found, ok := m.tree.Get(item{key: key})
	return found.value, ok
}

func (m model) Scan(prefix string) iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		m.tree.AscendGreaterOrEqual(item{key: prefix}, func(i item) bool {
			return strings.HasPrefix(i.key, prefix) && yield(i.key, i.value)
		})
	}
}

var (
	anyKey = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 0xfe, 0xff}), 0, 3), func(b []byte) string { return string(b) })
	// anyValue gives makers, so that the store and the model never share a value.
	anyValue = rapid.Custom(func(t *rapid.T) func() Value {
		text, n := anyKey.Draw(t, "text"), rapid.Int64().Draw(t, "n")
		row := value.Row{value.Blob(text), value.Int(n)}
		return []func() Value{
			func() Value { return Member(text) },
			func() Value { return pageOf(row, row[1:]) },
			func() Value { return &Group{Key: text, Rows: n, Out: row, Totals: []Total{{Low: n}}} },
		}[rapid.IntRange(0, 2).Draw(t, "kind")]
	})
)

func firstOf(s Storage, prefix string, n int) (found []any) {
	for k, v := range s.Scan(prefix) {
		if found = append(found, k, describe(v)); len(found) == 2*n {
			break
		}
	}
	return found
}

func TestBackendsAgreeWithAModel(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b Backend) {
		rapid.Check(t, func(t *rapid.T) {
			stores, models := []Storage{b.Store(0, mustNotFail(t)), b.Store(1, mustNotFail(t))}, []model{newModel(), newModel()}
			defer func() {
				stores[0].Clear()
				stores[1].Clear()
			}()
			var kept, keptModels []Value
			for range rapid.IntRange(20, 80).Draw(t, "steps") {
				id, k := rapid.IntRange(0, 1).Draw(t, "store"), anyKey.Draw(t, "key")
				s, m := stores[id], models[id]
				switch call := rapid.IntRange(0, 29).Draw(t, "call"); {
				case call < 14:
					newValue := anyValue.Draw(t, "value")
					s.Set(k, newValue())
					m.Set(k, newValue())
				case call < 19:
					got, ok := s.Get(k)
					want, present := m.Get(k)
					require.Equal(t, present, ok)
					kept, keptModels = append(kept, got), append(keptModels, want)
				case call < 23:
					n := rapid.IntRange(1, 20).Draw(t, "most")
					require.Equal(t, firstOf(m, k, n), firstOf(s, k, n))
				case call < 29:
					s.Del(k)
					m.Del(k)
				default:
					s.Clear()
					if m.Clear(); rapid.Bool().Draw(t, "teardown") {
						stores[id] = b.Store(id, mustNotFail(t))
					}
				}
			}
			for id := range stores {
				require.Equal(t, firstOf(models[id], "", -1), firstOf(stores[id], "", -1))
			}
			for i := range kept {
				require.Equal(t, describe(keptModels[i]), describe(kept[i]))
			}
		})
	})
}
