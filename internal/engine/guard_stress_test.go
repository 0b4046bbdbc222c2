package engine

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/value"
)

// Views open, close and are read while writes of every weight come, so that builds, runs, forked pushes and
// new plans overtake one another. Each query is read beside a twin that only SQLite can run.
func TestViewsStayRightThroughEverySwitch(t *testing.T) {
	if os.Getenv("FRESHET_LONG") == "" {
		t.Skip("set FRESHET_LONG")
	}
	t.Run("in memory", func(t *testing.T) { switchAtRandom(t, Config{}) })
	t.Run("over budget", func(t *testing.T) { switchAtRandom(t, Config{MemoryBudget: 6 << 20}) })
}

func switchAtRandom(t *testing.T, config Config) {
	queries := []string{
		`SELECT count(DISTINCT a.id * 1000 + b.v) FROM knob, n a, n b WHERE a.id <= k + ?`,
		`SELECT count(DISTINCT printf('%.8000c', 'x') || v) FROM n WHERE id > ?`,
		`SELECT max((v + k) % 97) FROM n, knob WHERE id > ?`,
		`SELECT id FROM n WHERE id IN (SELECT v FROM n WHERE v % 3 = ? % 3) ORDER BY id DESC LIMIT 5`,
		`SELECT v % 7, count(*) FROM n WHERE v % 5 = ? GROUP BY 1 ORDER BY 1`,
		`SELECT count(*) FROM (SELECT DISTINCT a.v * 1000 + b.v FROM n a, n b WHERE a.id <= 40 * ? LIMIT 3)`,
	}
	writes := []string{
		`UPDATE knob SET k = abs(random()) % 3`, `UPDATE knob SET k = abs(random()) % 60`, `UPDATE n SET v = v + 1 WHERE id = abs(random()) % 500`,
		`UPDATE n SET v = v + 1 WHERE id = 1`, `DELETE FROM n WHERE id > 60`, series(1, 500) + `INSERT OR IGNORE INTO n SELECT i, i FROM s`,
	}
	rare := []string{`ANALYZE`, `CREATE INDEX IF NOT EXISTS n_v ON n (v)`, `DROP INDEX IF EXISTS n_v`, `CREATE TABLE x (a); DROP TABLE x`}
	e := openAt(t, filepath.Join(t.TempDir(), "db"), config, numbers)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	text := func(s *Snapshot, columns int) string {
		var rows []value.Row
		for _, row := range s.Rows.All() {
			rows = append(rows, row[:columns])
		}
		return fmt.Sprint(rows, s.Err)
	}
	follow := func() {
		query, args := queries[rand.N(len(queries))], []any{rand.N(4)}
		view, twin := e.watch(query, args...), e.watch(`SELECT *, row_number() OVER () FROM (`+query+`)`+rerunOnly, args...)
		defer view.Close()
		defer twin.Close()
		f, err := Follow(view, twin)
		assert.NoError(t, err)
		defer f.Stop()
		for range rand.N(40) {
			both, _, err := f.Read(t.Context(), true)
			if !assert.NoError(t, err) {
				return
			}
			columns := len(both[0].Columns.SQL)
			assert.Equal(t, text(both[1], columns), text(both[0], columns), query)
			time.Sleep(rand.N(10 * time.Millisecond))
		}
	}
	var readers sync.WaitGroup
	for range 6 {
		readers.Go(func() {
			for ctx.Err() == nil {
				follow()
			}
		})
	}
	for ctx.Err() == nil {
		e.exec(writes[rand.N(len(writes))])
		if rand.N(100) == 0 {
			e.exec(rare[rand.N(len(rare))])
		}
		time.Sleep(rand.N(10 * time.Millisecond))
	}
	readers.Wait()
	e.eventually(func() bool { return e.Stats().Shapes+e.Stats().Stores == 0 })
	e.settled()
	e.eventually(func() bool { return len(e.forks) == 0 })
	e.locked(func() { require.Zero(t, len(e.ledgers)+len(e.notLive)) })
	require.Zero(t, e.Spending().Usage)
	require.Equal(t, config.MemoryBudget > 0, e.Spending().Moves > 0)
}
