//go:build linux

package postgres_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/postgres"
)

func TestMigrationsThatSendNoRows(t *testing.T) {
	const script = `CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE pair AS (a int, m mood);
		CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL, mood mood, moods mood[]); INSERT INTO t VALUES (1, 5, 'sad', '{sad}'), (2, 6, 'glad', '{}');
		CREATE TABLE u (id int PRIMARY KEY, p pair); INSERT INTO u VALUES (1, (1, 'sad'))`
	onBothStores(t, script, []string{"t", "u"}, func(t *testing.T, f *follower) {
		f.through("SELECT id, CAST(p AS text) AS p FROM u", "ALTER TYPE pair ADD ATTRIBUTE b int", "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'")
		f.shows("SELECT moods ->> 0 AS first FROM t WHERE id = 1", `[{"first": "blue"}]`)
		f.through("SELECT * FROM t WHERE false", "ALTER TABLE t DROP moods")
		f.through("SELECT * FROM t ORDER BY mood, id",
			"ALTER TABLE t ADD kind text NOT NULL DEFAULT 'plain'",
			"ALTER TABLE t ALTER n TYPE int USING n * 100",
			"ALTER TABLE t ALTER n TYPE bigint USING n + 1; UPDATE t SET kind = 'odd' WHERE id = 1",
			"ALTER TABLE t DROP kind; ALTER TABLE t ADD kind text NOT NULL DEFAULT 'other'",
			"ALTER TABLE t ADD serial serial",
			"ALTER TABLE t RENAME n TO m",
			"ALTER TABLE t ALTER m DROP NOT NULL; INSERT INTO t (id, mood) VALUES (3, 'glad')",
			"ALTER TYPE mood ADD VALUE 'calm' BEFORE 'glad'",
			"UPDATE t SET mood = 'calm' WHERE id = 3",
			"ALTER TYPE mood RENAME VALUE 'glad' TO 'tmp'; ALTER TYPE mood RENAME VALUE 'blue' TO 'glad'; ALTER TYPE mood RENAME VALUE 'tmp' TO 'blue'",
			"ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (serial); UPDATE t SET id = 1 WHERE id = 2",
			"CREATE TABLE fresh (id int PRIMARY KEY, mood mood); INSERT INTO fresh VALUES (9, 'calm'); ALTER TABLE t RENAME TO old; ALTER TABLE fresh RENAME TO t",
			"UPDATE old SET id = 7; INSERT INTO t VALUES (10, 'glad')",
		)
		require.Equal(t, "{t,u}", f.value("SELECT array_agg(tablename ORDER BY tablename) FROM pg_publication_tables"))
	})
}

func TestUpkeepCostsNoCopy(t *testing.T) {
	onBothStores(t, "CREATE TABLE t (id int PRIMARY KEY, name varchar(5)); INSERT INTO t VALUES (1, 'a')", justT, func(t *testing.T, f *follower) {
		f.through("SELECT * FROM t ORDER BY id",
			"VACUUM ANALYZE t", "VACUUM FULL t", "CLUSTER t USING t_pkey", "REINDEX TABLE t", "REINDEX TABLE CONCURRENTLY t", "CREATE INDEX CONCURRENTLY ON t (name)",
			"ALTER TABLE t ALTER name SET DEFAULT 'x'", "ALTER TABLE t ALTER name TYPE varchar(9)", "GRANT SELECT ON t TO PUBLIC",
			"CREATE TABLE other (n int); ALTER TABLE other ADD m int", "TRUNCATE t", "INSERT INTO t VALUES (2, 'longer')",
		)
		f.copied(1)
	})
}

// After a rewrite of one table, a write to another must not show beside the first one's old rows.
func TestNoStateMixesTheTimesBeforeAndAfterAMigration(t *testing.T) {
	const script = "CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO t VALUES (1, 0); INSERT INTO u VALUES (1, 0)"
	onBothStores(t, script, []string{"t", "u"}, func(t *testing.T, f *follower) {
		type state struct{ T, U int }
		view, err := ivm.Watch[state](t.Context(), f.DB(), "SELECT t.n AS t, u.n AS u FROM t, u")
		require.NoError(t, err)
		for update, err := range view.Updates(t.Context()) {
			require.NoError(t, err)
			now := update.Rows()[0]
			require.Equal(t, now.T, now.U)
			if now.T == 3 {
				break
			}
			f.exec("ALTER TABLE t ALTER n TYPE int USING n + 1; UPDATE u SET n = n + 1")
		}
	})
}

func TestACopyGivesViewsTheDifference(t *testing.T) {
	const script = `CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT i, i FROM generate_series(1, 500) i;
		CREATE TABLE bag AS TABLE t; ALTER TABLE bag REPLICA IDENTITY FULL`
	onBothStores(t, script, []string{"t", "bag"}, func(t *testing.T, f *follower) {
		for table, changes := range map[string]int{"t": 1, "bag": 2} {
			view, err := ivm.Watch[ivm.Row](t.Context(), f.DB(), "SELECT * FROM "+table+" ORDER BY id")
			require.NoError(t, err)
			migrated := false
			for update, err := range view.Updates(t.Context()) {
				require.NoError(t, err)
				if migrated {
					require.LessOrEqual(t, len(update.Changes()), changes)
					require.EqualValues(t, -7, update.Rows()[6]["n"])
					break
				}
				f.exec("ALTER TABLE " + table + " ALTER n TYPE int USING CASE id WHEN 7 THEN -7 ELSE n END")
				migrated = true
			}
		}
	})
}

func TestATableIsDroppedAndComesBack(t *testing.T) {
	onBothStores(t, "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY)", []string{"t", "u"}, func(t *testing.T, f *follower) {
		f.through("SELECT * FROM t", "INSERT INTO t VALUES (1)")
		f.through("SELECT * FROM u", "DROP TABLE t", "INSERT INTO u VALUES (1)")
		_, err := f.shown("SELECT * FROM t")
		require.ErrorContains(t, err, "no such table")
		require.ErrorIs(t, f.Status().Err, ivm.ErrUnknownTable)
		f.exec("CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t VALUES ('a')")
		f.through("SELECT * FROM t ORDER BY id", "INSERT INTO t VALUES ('b')")
		require.NoError(t, f.Status().Err)
	})
}

func TestMigrationsInTheCourseOfACopy(t *testing.T) {
	d := newDatabase(t, partitioned+"CREATE TABLE next (LIKE t); INSERT INTO next VALUES (7, 25, 'old')")
	options := only("t")
	var progress []int64
	options.Progress = func(copied, _ int64) {
		progress = append(progress, copied)
		if len(progress) == 1 {
			d.exec("ALTER TABLE t ATTACH PARTITION next FOR VALUES FROM (20) TO (30)")
		}
	}
	f := d.followWith(options)
	f.copied(1)
	require.Equal(t, []int64{0, 2, 0, 3}, progress, "the first try leaves out the new partition, in case it goes again")
	f.through("SELECT * FROM t ORDER BY id", "UPDATE t SET note = 'new'")
}

// followAcross runs a script that ends a transaction for which a follower's slot has been waiting.
func followAcross(t *testing.T, options postgres.Options, schema, script string) *follower {
	d := databaseOn(t, newServer(t), schema+"; CREATE TABLE other (n int)")
	open := d.session()
	open.exec("BEGIN; INSERT INTO other VALUES (1)")
	followed := make(chan error, 1)
	var f *follower
	go func() {
		var err error
		f, err = d.try(options)
		followed <- err
	}()
	d.await("EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'walsender' AND wait_event = 'transactionid')")
	open.exec(script)
	require.NoError(t, <-followed)
	return f
}

// To a snapshot from before it, a table that has been truncated or rewritten looks empty.
func TestARewriteBetweenTheSnapshotAndTheCopy(t *testing.T) {
	followAcross(t, only("t"), oneRow, "ALTER TABLE t ALTER n TYPE int USING n + 1; COMMIT").agrees("SELECT * FROM t")
}

// A check after the copy would be too late, since the partition might be gone again.
func TestNoCopyBeginsWithoutAPartitionOfItsSnapshot(t *testing.T) {
	var begun atomic.Int64
	options := only("t")
	options.Progress = func(copied, _ int64) {
		if copied == 0 {
			begun.Add(1)
		}
	}
	f := followAcross(t, options, partitioned+"CREATE TABLE brief (LIKE t); INSERT INTO brief VALUES (10, 45, '')",
		"ALTER TABLE t ATTACH PARTITION brief FOR VALUES FROM (40) TO (50); COMMIT")
	f.agrees(allOfT)
	require.EqualValues(t, 1, begun.Load())
}

// The first migration has the follower describe the table again, which locks it if it has a generated column.
// The second comes as soon as the copy has its own lock.
func TestACopyDoesNotDeadlockWithAMigration(t *testing.T) {
	followAcross(t, only("t"), oneRow+"ALTER TABLE t ADD twice int GENERATED ALWAYS AS (2 * n) STORED", `
		ALTER TABLE t ALTER n SET DEFAULT 1; COMMIT;
		DO $$ BEGIN
			WHILE clock_timestamp() < now() + '1s' AND NOT EXISTS (SELECT FROM pg_locks WHERE relation = 't'::regclass) LOOP END LOOP;
			SET LOCAL lock_timeout = '30s';
			ALTER TABLE t ALTER n SET DEFAULT 2;
		END $$`).agrees("SELECT * FROM t")
}

func TestIndexesComeAlong(t *testing.T) {
	d := newDatabase(t, `CREATE TABLE t (id int PRIMARY KEY, project int, at timestamptz, name text UNIQUE, doc jsonb);
		CREATE INDEX recent ON t (project, at DESC) INCLUDE (name); CREATE INDEX part ON t (at, lower(name), id) WHERE project > 0;
		CREATE INDEX ON t (lower(name)); CREATE INDEX ON t USING gin (doc)`)
	f := d.followWith(postgres.Options{Tables: justT, Path: t.TempDir() + "/copy.db"})
	indexes := func() (all string) {
		f.sync()
		const query = "SELECT group_concat(substr(sql, instr(sql, '(')), ' ' ORDER BY name) FROM sqlite_schema WHERE type = 'index' AND tbl_name = 't'"
		require.NoError(t, f.DB().SQL().QueryRowContext(context.Background(), query).Scan(&all))
		return all
	}
	require.Equal(t, `("at") ("project", "at" DESC) ("name")`, indexes())
	explanation, err := f.DB().Explain(t.Context(), "SELECT id FROM t WHERE project = ? ORDER BY at DESC LIMIT 5", 1)
	require.NoError(t, err)
	require.Contains(t, fmt.Sprint(explanation), "recent")
	d.exec("DROP INDEX part; CREATE INDEX another ON t USING hash (project)")
	require.Equal(t, `("project") ("project", "at" DESC) ("name")`, indexes())
	f.through("SELECT id FROM t", "INSERT INTO t VALUES (1)")
	f.copied(1)
}

// The catalog looks as it did, so only the stream, or the age of what is there, can tell.
func TestMigrationsThatAreUndone(t *testing.T) {
	const swap = "ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME c TO b;"
	f := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, a int NOT NULL, b int); INSERT INTO t VALUES (1, 2, 3)").follow("t")
	f.through(allOfT,
		swap+"INSERT INTO t VALUES (4, 5, 6);"+swap,
		"ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, a); INSERT INTO t VALUES (1, 7, 7); DELETE FROM t WHERE a = 2;"+
			"ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id)",
		"ALTER TABLE t REPLICA IDENTITY FULL",
		"ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1, 8, 8); DELETE FROM t WHERE a = 7; ALTER TABLE t ADD PRIMARY KEY (id)",
	)
}

// A migration that waits for a lock holds up every query that comes after it.
func TestACopyGivesWayToMigrationsButNotForEver(t *testing.T) {
	const yields = 8
	d := newDatabase(t, oneRow)
	options, attempts := only("t"), 0
	options.Progress = func(rows, _ int64) {
		if rows > 0 {
			return
		}
		attempts++
		if attempts <= yields {
			d.exec(fmt.Sprintf("SET lock_timeout = '1min'; ALTER TABLE t ADD c%d int", attempts))
			return
		}
		d.exec("SET lock_timeout = '500ms'")
		_, err := d.conn.Exec(t.Context(), "TRUNCATE t")
		require.ErrorContains(t, err, "lock timeout")
	}
	f := d.followWith(options)
	f.agrees("SELECT * FROM t")
	f.copied(1)
	require.Equal(t, yields+1, attempts)
}
