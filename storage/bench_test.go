package storage

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/freshet-db/freshet/internal/value"
)

// BenchmarkStorage times each call on a store that fits the SQLite backend's cache, and on one that does not.
func BenchmarkStorage(b *testing.B) {
	group := &Group{Rows: 1, Totals: make([]Total, 1), Out: value.Row{value.Int(1)}}
	calls := []struct {
		name string
		call func(s Storage, key string)
	}{
		{"Get", func(s Storage, key string) { s.Get(key) }},
		{"Set", func(s Storage, key string) { s.Set(key, group) }},
		{"DelSet", func(s Storage, key string) { s.Del(key); s.Set(key, group) }},
		{"Scan10", func(s Storage, key string) {
			for range s.Scan(key[:len(key)-1]) {
			}
		}},
	}
	stores := []struct {
		name string
		open func(*testing.B) Storage
	}{
		{"memory", func(b *testing.B) Storage { return Memory{}.Store(0, mustNotFail(b)) }},
		{"sqlite", func(b *testing.B) Storage { return openSQLite(b, 4096).Store(0, mustNotFail(b)) }},
		{"google-btree", func(*testing.B) Storage { return newModel() }},
	}
	for _, size := range []int{1000, 100_000} {
		var keys []string
		for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(size) {
			keys = append(keys, fmt.Sprintf("%08d", i))
		}
		for _, call := range calls {
			for _, store := range stores {
				b.Run(fmt.Sprintf("call=%s/keys=%d/backend=%s", call.name, size, store.name), func(b *testing.B) {
					s := store.open(b)
					for _, key := range keys {
						s.Set(key, group)
					}
					b.ReportAllocs()
					for i := 0; b.Loop(); i++ {
						call.call(s, keys[i%size])
					}
				})
			}
		}
	}
}
