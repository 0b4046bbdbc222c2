package ivm_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/storage"
)

const scattered = `CREATE TABLE t (id INTEGER PRIMARY KEY, x INTEGER, kind INTEGER, note TEXT);
	WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < ?)
	INSERT INTO t SELECT i, i * 7919 % 100003 / 3, i % 5, 'note ' || (i * 31 % 1009) FROM s`

func TestEveryKindOfStateMovesToDisk(t *testing.T) {
	rows, budget := 3000, int64(128<<10)
	if os.Getenv("FRESHET_LONG") != "" {
		rows, budget = 100_000, 2<<20
	}
	for name, query := range map[string]string{
		"distinct values": "SELECT count(DISTINCT x), sum(DISTINCT x + id) FROM t",
		"groups":          "SELECT count(*), sum(n * n) FROM (SELECT x, count(*) AS n, max(note) FROM t GROUP BY x)",
		"items":           "SELECT kind, group_concat(note ORDER BY x, id), length(json_group_object(note, x)) FROM t GROUP BY kind ORDER BY kind",
		"elements":        "SELECT sum(length(notes)) FROM (SELECT json_group_array(note) AS notes FROM t GROUP BY x % 500)",
		"pairs":           "SELECT max(a.note || b.note) FROM t a LEFT JOIN t b ON b.id = a.kind",
	} {
		t.Run(name, func(t *testing.T) {
			db := onFile(t, "", ivm.NoReruns(), ivm.MemoryBudget(budget))
			db.exec(scattered, rows)
			view := db.judge(query)
			db.exec("UPDATE t SET x = x * 31 % 5003, note = note || '!' WHERE id % 7 = 0; DELETE FROM t WHERE id % 50 = 1")
			view.check()

			stats, total := db.Stats(), view.Explain().Root.Total()
			require.Equal(t, budget, stats.MemoryBudget)
			require.Positive(t, stats.Disk)
			require.Less(t, stats.Memory, budget*9/8, view.Explain())
			require.Equal(t, [2]int64{stats.Memory, stats.Disk}, [2]int64{total.Memory, total.Disk})
			view.Close()
			require.Zero(t, engine.Of(db.DB).Spending().Usage)
		})
	}
}

func TestCountDistinctHoldsValuesAndNotRows(t *testing.T) {
	db := onFile(t, "", ivm.NoReruns())
	db.exec(scattered, 1000)
	view := db.judge("SELECT count(DISTINCT kind), sum(DISTINCT length(note)) FROM t")
	operator := view.Explain().Root
	for operator.Name != "Aggregate" {
		operator = operator.Inputs[0]
	}
	require.Equal(t, 1+5+4, operator.Held)
}

func TestAViewThatFitsNowhereFailsAlone(t *testing.T) {
	db := onFile(t, "", ivm.NoReruns(), ivm.MemoryBudget(4<<20))
	db.exec(scattered, 20_000)
	small := db.judge("SELECT id FROM t ORDER BY id DESC LIMIT 3")
	_, err := ivm.Watch[[]any](soon(t), db.DB, "SELECT id, (SELECT note FROM t b WHERE b.id > a.x ORDER BY id LIMIT 1) FROM t a")
	require.ErrorIs(t, err, storage.ErrTooLarge)
	require.ErrorContains(t, err, "4.0 MiB")
	db.exec("DELETE FROM t WHERE id = 20000")
	small.check()
	require.Less(t, db.Stats().Memory, int64(64<<10))
}

func TestTheBudgetMustBePositive(t *testing.T) {
	_, err := ivm.OpenMemory(t.Context(), "", ivm.MemoryBudget(0))
	require.ErrorContains(t, err, "must be positive")
}

func TestAJoinDoesNoWorkForAChangeThatNoPairShows(t *testing.T) {
	db := onFile(t, "", ivm.NoReruns())
	db.exec(scattered, 1000)
	view := db.judge("SELECT a.id, b.id FROM t a LEFT JOIN t b ON b.kind = a.id % 5 AND b.x >= 0 WHERE a.id < 4 AND a.x >= 0 ORDER BY 1, 2")
	pushed := func() work.Units { return engine.Of(db.DB).Stats().Views[0].Work.Pushes }
	db.exec("UPDATE t SET x = x + 1 WHERE id = 1")
	view.check()
	moot := pushed()
	db.exec("DELETE FROM t WHERE id = 1")
	view.check()
	require.Less(t, moot*10, pushed()-moot)
}

func TestExplainEstimatesWhatAViewThenReadsAndHolds(t *testing.T) {
	db := inMemory(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, note TEXT)")
	var rows []ivm.Mutation
	for id := range 2000 {
		rows = append(rows, ivm.UpsertRow("t", ivm.Row{"id": id, "note": "note"}))
	}
	db.apply(rows...)
	for _, query := range []string{"SELECT id FROM t ORDER BY id LIMIT 50", "SELECT id / 2, count(*) FROM t GROUP BY id"} {
		planned, err := db.Explain(soon(t), query)
		require.NoError(t, err)
		require.Regexp(t, `\nestimate: [\d,]+ rows read, [\d,]+ held, .*B of memory\n$`, planned.String())

		running := watch[[]any](db, query).Explain()
		require.Regexp(t, `\nmeasured: [\d,]+ rows read, [\d,]+ held, .*B of memory, 0 B on disk\n$`, running.String())
		total := running.Root.Total()
		require.InEpsilon(t, total.Read, planned.Estimate.Read, 0.5, query)
		require.InEpsilon(t, total.Held, planned.Estimate.Held, 0.5, query)
	}
}
