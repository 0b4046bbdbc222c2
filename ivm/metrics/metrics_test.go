package metrics_test

import (
	"iter"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/testkit"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/metrics"
)

const (
	schema    = `CREATE TABLE issue (id INTEGER PRIMARY KEY, project INTEGER, title TEXT); CREATE INDEX by_project ON issue (project)`
	byProject = `SELECT id FROM issue WHERE project = ?`
	rerun     = `WITH RECURSIVE r(i) AS (SELECT count(*) FROM issue UNION SELECT i FROM r LIMIT 9) SELECT i FROM r`
)

// open returns a database, and what scrapes it. A histogram's value is its count.
func open(t testing.TB, path string, options ...ivm.Option) (*ivm.DB, func() map[string]float64) {
	db, err := ivm.Open(t.Context(), path, options...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	require.NoError(t, db.Define(t.Context(), schema))
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(metrics.Collector(db))
	return db, func() map[string]float64 {
		families, err := registry.Gather()
		require.NoError(t, err)
		values := map[string]float64{}
		for _, family := range families {
			m := family.GetMetric()[0]
			require.Empty(t, m.GetLabel())
			values[strings.TrimPrefix(family.GetName(), "freshet_")] =
				m.GetGauge().GetValue() + m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
		return values
	}
}

func watch(t testing.TB, db *ivm.DB, query string, args ...any) *ivm.View[ivm.Row] {
	view, err := ivm.Watch[ivm.Row](t.Context(), db, query, args...)
	require.NoError(t, err)
	return view
}

func TestCountsAreWholeAndOutlastTheirViews(t *testing.T) {
	const writes = 70
	path := filepath.Join(t.TempDir(), "app.db")
	db, scrape := open(t, path, ivm.Synchronous("OFF"))
	views := []*ivm.View[ivm.Row]{watch(t, db, byProject, 1), watch(t, db, byProject, 1), watch(t, db, byProject, 2), watch(t, db, rerun)}
	require.NoError(t, engine.Of(db).Sync(t.Context()))
	var followers []func() (ivm.Update[ivm.Row], error, bool)
	for _, view := range []*ivm.View[ivm.Row]{views[0], views[3]} {
		next, stop := iter.Pull2(view.Updates(t.Context()))
		defer stop()
		followers = append(followers, next)
	}
	step := func() {
		for _, next := range followers {
			_, err, _ := next()
			require.NoError(t, err)
		}
	}
	step()
	first := scrape()
	assert.Zero(t, first["update_lag_seconds"], "a first result follows no commit")
	for range writes {
		testkit.Elsewhere(t, path, `PRAGMA synchronous = OFF; INSERT INTO issue (project) VALUES (1)`, "SELECT 1")
		step()
	}
	busy := scrape()
	for name, want := range map[string]float64{"reruns_total": writes, "updates_total": 3 * writes, "update_lag_seconds": 2 * writes} {
		assert.Equal(t, want, busy[name]-first[name], name)
	}
	// A commit that overtakes the store's first look at a table has its views rebuilt.
	assert.InDelta(t, writes, busy["pushes_total"], 1)
	assert.Equal(t, []float64{3, 4}, []float64{busy["views"], busy["subscribers"]})
	for _, name := range []string{"push_seconds_total", "rerun_seconds_total", "opening_seconds_total", "memory_bytes", "memory_budget_bytes"} {
		assert.Positive(t, busy[name], name)
	}

	for _, view := range views {
		view.Close()
	}
	for name, value := range scrape() {
		if strings.HasSuffix(name, "_total") || name == "update_lag_seconds" || name == "memory_budget_bytes" {
			assert.GreaterOrEqual(t, value, busy[name], name)
		} else {
			assert.Zero(t, value, name)
		}
	}
}

func TestSpillsRebuildsAndFailures(t *testing.T) {
	db, scrape := open(t, filepath.Join(t.TempDir(), "app.db"), ivm.MemoryBudget(256<<10), ivm.NoReruns(), ivm.Logger(slog.New(slog.DiscardHandler)))
	execute := func(sql string) {
		_, err := db.SQL().ExecContext(t.Context(), sql)
		require.NoError(t, err)
		require.NoError(t, engine.Of(db).Sync(t.Context()))
	}
	execute(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 3000) INSERT INTO issue SELECT i, i, printf('%200d', i) FROM n`)
	watch(t, db, `SELECT count(DISTINCT title || 'x') FROM issue`)
	assert.Positive(t, scrape()["spills_total"])
	assert.Positive(t, scrape()["disk_bytes"])
	execute(`ALTER TABLE issue DROP COLUMN title`)
	assert.Positive(t, scrape()["rebuilds_total"])
	assert.EqualValues(t, 1, scrape()["failures_total"])
}

func TestNamesFollowTheConventionsAndAClosedDatabaseCanBeScraped(t *testing.T) {
	db, _ := open(t, ":memory:")
	require.NoError(t, db.Close())
	problems, err := testutil.CollectAndLint(metrics.Collector(db))
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func BenchmarkScrapeOf10000Views(b *testing.B) {
	db, scrape := open(b, filepath.Join(b.TempDir(), "app.db"))
	for project := range 10_000 {
		watch(b, db, byProject, project)
	}
	for b.Loop() {
		scrape()
	}
}
