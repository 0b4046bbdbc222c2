package persist

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/events"
)

// After each random transaction, the stored rows are SQLite's, and the events are the difference between
// two answers of SQLite's and no more.
func TestRandomHistories(t *testing.T) {
	steps := 15
	if os.Getenv("FRESHET_LONG") != "" {
		steps = 1000
	}
	for seed, query := range []string{
		`SELECT id, name, stock FROM product WHERE stock < 4 ORDER BY name DESC, id`,
		`SELECT name FROM product ORDER BY stock, id LIMIT 6`,
		`SELECT name, count(*), sum(stock) FROM product GROUP BY name ORDER BY 3, 1`,
		`SELECT a.name, b.stock FROM product a JOIN product b ON b.id = a.stock ORDER BY b.stock, a.id`,
		`SELECT name, sum(stock) OVER (PARTITION BY name) FROM product ORDER BY stock, id` + rerunOnly,
	} {
		t.Run(query, func(t *testing.T) {
			s, view, random := newShop(t), View{Name: "v", Query: query}, rand.New(rand.NewPCG(uint64(seed), 0))
			stop, before := s.start(view), map[string]int{}
			for range steps {
				got := map[string]int{}
				for _, data := range s.settle(view) {
					change, err := Decode[[]any](json.RawMessage(data))
					require.NoError(t, err)
					if change.Old != nil {
						got["-"+fmt.Sprint(change.Old)]++
					}
					if change.New != nil {
						got["+"+fmt.Sprint(change.New)]++
					}
				}
				want, after := map[string]int{}, map[string]int{}
				for _, row := range s.answer(view) {
					after[fmt.Sprint(row)]++
				}
				for _, row := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
					if n := after[row] - before[row]; n > 0 {
						want["+"+row] = n
					} else if n < 0 {
						want["-"+row] = -n
					}
				}
				require.Equal(t, want, got)
				before = after

				statements := "BEGIN;"
				for range 1 + random.IntN(5) {
					if id := random.IntN(12); random.IntN(4) == 0 {
						statements += fmt.Sprintf(`DELETE FROM product WHERE id = %d;`, id)
					} else {
						statements += fmt.Sprintf(`REPLACE INTO product VALUES (%d, nullif('%c', 'a'), %d);`, id, 'a'+random.IntN(4), random.IntN(6))
					}
				}
				restart := random.IntN(3) == 0
				if restart {
					stop()
				}
				if s.exec(statements + "COMMIT"); restart {
					stop = s.start(view)
				}
			}
		})
	}
}

func TestPlacesStayShortAndAreSeldomRewritten(t *testing.T) {
	const rows = 5000
	random := rand.New(rand.NewPCG(1, 1))
	for name, c := range map[string]struct {
		index  func(n int) int
		writes int
	}{
		"last":                 {func(n int) int { return n }, rows},
		"first":                {func(int) int { return 0 }, rows},
		"ascending in a gap":   {func(n int) int { return max(n-1, 0) }, rows},
		"descending in a gap":  {func(n int) int { return min(n, 1) }, rows},
		"anywhere":             {func(n int) int { return random.IntN(n + 1) }, rows},
		"between the last two": {func(n int) int { return n / 2 }, 8 * rows},
	} {
		var (
			w      writer
			want   []string
			writes int
		)
		for n := range rows {
			i, identity := c.index(n), strconv.Itoa(n)
			want = slices.Insert(want, i, identity)
			writes += len(w.apply([]edit{{result.Entered, -1, i, identity}}))
		}
		var got []string
		for key := range w.keys.All() {
			got = append(got, identityOf(key))
			require.Less(t, strings.Count(key, "."), maxDepth)
		}
		assert.Equal(t, want, got, name)
		assert.LessOrEqual(t, writes, c.writes, name)
	}
}

const stockUp = `WITH RECURSIVE n(i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < ? + 6)
	INSERT INTO product SELECT i, 'product ' || i, i FROM n`

var everything = View{Name: "all", Query: `SELECT * FROM product ORDER BY stock, id`}

func TestAOneRowChangeWritesOneRow(t *testing.T) {
	s := newShop(t)
	s.exec(stockUp, 300)
	s.start(everything)
	s.settle(everything)
	s.writes()
	for _, c := range []struct {
		statement string
		writes    int
	}{
		{`INSERT INTO product VALUES (1000, 'first', -1)`, 1},
		{`UPDATE product SET name = 'renamed' WHERE id = 150`, 1},
		{`UPDATE product SET stock = 200 WHERE id = 1000`, 2}, // it moves
		{`DELETE FROM product WHERE id = 3`, 1},
	} {
		s.exec(c.statement)
		assert.Len(t, s.settle(everything), 1)
		assert.Equal(t, c.writes, s.writes(), c.statement)
	}
}

// BenchmarkOneRowChange is from a write that moves a row until its event has been read, without syncing.
func BenchmarkOneRowChange(b *testing.B) {
	for _, rows := range []int{100, 100_000} {
		b.Run(fmt.Sprint(rows, "-rows"), func(b *testing.B) {
			s := newShop(b, ivm.NoReruns())
			s.exec(`DROP TRIGGER wrote; DROP TRIGGER removed;`+stockUp, rows)
			s.start(everything)
			require.Eventually(b, func() bool { views, _ := List(b.Context(), s.DB); return len(views) == 1 }, patience, 10*time.Millisecond)
			n, random := 0, rand.New(rand.NewPCG(1, 1))
			change := func() {
				n++
				s.exec(`UPDATE product SET name = ?, stock = ? WHERE id = ?`, n, random.IntN(rows), 10+random.IntN(rows-3))
			}
			b.ResetTimer()
			change()
			for _, err := range events.Follow(b.Context(), s.DB, everything.Name, int64(rows)) {
				if require.NoError(b, err); n == b.N {
					break
				}
				change()
			}
			b.StopTimer()
		})
	}
}
