package capture

import (
	"fmt"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func benchmarkWorld(b *testing.B, rows int) *world {
	path := filepath.Join(b.TempDir(), "test.db")
	conn := connect(b, path, "")
	require.NoError(b, conn.Script(fmt.Sprintf(`CREATE TABLE t (k INTEGER PRIMARY KEY, body, n);
		WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s LIMIT %d)
		INSERT INTO t SELECT i, 'a text of thirty-six bytes, for bulk', 200 FROM s; PRAGMA journal_mode = WAL`, rows)))
	require.NoError(b, conn.Close())
	return openWorld(b, path)
}

// attachT covers t with a new Reader.
func (w *world) attachT(want Want) {
	w.newReader()
	w.reader.Watch("t", want)
	w.begin()
	defer w.end()
	_, err := w.reader.Read(w.conn, Limit{})
	require.NoError(w.t, err)
	done, err := w.reader.Attach(w.conn, 1<<30)
	require.NoError(w.t, err)
	require.True(w.t, done)
}

// BenchmarkRead times only Read, after an update of some of 200,000 rows.
func BenchmarkRead(b *testing.B) {
	for _, whole := range []bool{false, true} {
		for _, rows := range []int{1, 200_000} {
			b.Run(fmt.Sprintf("whole=%t/rows=%d", whole, rows), func(b *testing.B) {
				w := benchmarkWorld(b, 200_000)
				w.attachT(Want{Whole: whole, Columns: []int{0, 2}})
				for b.Loop() {
					b.StopTimer()
					w.exec("UPDATE t SET n = n + 1 WHERE k <= %d", rows)
					w.begin()
					b.StartTimer()
					_, err := w.reader.Read(w.conn, Limit{})
					b.StopTimer()
					require.NoError(b, err)
					w.end()
					b.StartTimer()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
			})
		}
	}
}

// BenchmarkAttach covers a table of 5,000,000 rows, and does not make it whole.
func BenchmarkAttach(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	w := benchmarkWorld(b, 5_000_000)
	before := heap()
	for b.Loop() {
		w.attachT(Want{})
	}
	b.ReportMetric(heap()-before, "MB-kept")
}
