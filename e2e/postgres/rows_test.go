//go:build linux

package postgres_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

var justT = []string{"t"}

func large(scripts ...string) []string {
	for i := range scripts {
		scripts[i] = strings.ReplaceAll(scripts[i], "LARGE", manyBytes)
	}
	return scripts
}

func TestKeysAndUnchangedValues(t *testing.T) {
	needPostgres(t)
	t.Parallel()
	for name, identity := range map[string]string{
		"primary key":     "ALTER TABLE t ADD PRIMARY KEY (id)",
		"two columns":     "ALTER TABLE t ADD PRIMARY KEY (code, id)",
		"another index":   "ALTER TABLE t ADD PRIMARY KEY (id), ADD CONSTRAINT u UNIQUE (code); ALTER TABLE t REPLICA IDENTITY USING INDEX u",
		"full":            "ALTER TABLE t ADD PRIMARY KEY (id), REPLICA IDENTITY FULL",
		"full, with none": "ALTER TABLE t REPLICA IDENTITY FULL",
	} {
		t.Run(name, func(t *testing.T) {
			script := "CREATE TABLE t (id int NOT NULL, code text NOT NULL, n int, body text); INSERT INTO t VALUES (1, 'a', 0, " + manyBytes + ");" + identity
			onBothStores(t, script, justT, func(t *testing.T, f *follower) {
				f.through("SELECT * FROM t ORDER BY id", large(
					"UPDATE t SET n = 1",
					"UPDATE t SET id = 2",
					"UPDATE t SET code = 'b'",
					"INSERT INTO t VALUES (3, 'c', 0, LARGE || 'x'); UPDATE t SET n = 2; UPDATE t SET id = id + 10, code = code || code; UPDATE t SET n = 3",
					"UPDATE t SET id = 0 WHERE id = 12; UPDATE t SET id = 12 WHERE id = 13; UPDATE t SET id = 13 WHERE id = 0",
					"TRUNCATE t; INSERT INTO t VALUES (12, '', NULL, LARGE || 'y'), (5, 'e', 5, ''); UPDATE t SET n = 4",
					"BEGIN; DELETE FROM t WHERE id = 5; SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; UPDATE t SET body = NULL; COMMIT",
					"BEGIN; DELETE FROM t; ROLLBACK",
					"DELETE FROM t",
				)...)
				f.copied(1)
			})
		})
	}
}

func TestALargeKeyThatAnUpdateLeavesOut(t *testing.T) {
	script := "CREATE TABLE t (id text PRIMARY KEY, n int); ALTER TABLE t ALTER id SET STORAGE EXTERNAL; INSERT INTO t VALUES (left(" + manyBytes + ", 2500), 0)"
	onBothStores(t, script, justT, func(t *testing.T, f *follower) {
		f.through("SELECT * FROM t", "UPDATE t SET n = 1", "UPDATE t SET id = id || 'x'", "DELETE FROM t")
		f.copied(1)
	})
}

func TestEqualRows(t *testing.T) {
	const script = `CREATE TABLE t (a int, b text, c float8); ALTER TABLE t REPLICA IDENTITY FULL;
		INSERT INTO t SELECT i % 3, nullif(i % 2, 0), '-0' FROM generate_series(1, 100) i`
	onBothStores(t, script, justT, func(t *testing.T, f *follower) {
		f.through("SELECT a, b, count(*) AS n FROM t GROUP BY a, b ORDER BY a, b NULLS FIRST",
			"DELETE FROM t WHERE ctid IN (SELECT ctid FROM t LIMIT 7)",
			"UPDATE t SET a = (a + 1) % 3",
			"UPDATE t SET a = a; INSERT INTO t SELECT * FROM t; DELETE FROM t WHERE b IS NULL AND a = 1",
		)
		f.copied(1)
	})
}

func TestDeferredConstraints(t *testing.T) {
	const script = `CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, name text); ALTER TABLE t REPLICA IDENTITY FULL;
		CREATE TABLE u (id int PRIMARY KEY, place int NOT NULL UNIQUE DEFERRABLE);
		INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'); INSERT INTO u VALUES (1, 1), (2, 2), (3, 3)`
	onBothStores(t, script, []string{"t", "u"}, func(t *testing.T, f *follower) {
		f.through("SELECT * FROM t ORDER BY id", "UPDATE t SET id = id + 1")
		f.through("SELECT * FROM u ORDER BY id", "UPDATE u SET place = place + 1")
		f.copied(1)
	})
}

func TestGeneratedColumns(t *testing.T) {
	script := `CREATE FUNCTION shout(text) RETURNS text IMMUTABLE RETURN upper($1) || '!';
		CREATE TABLE t (id int PRIMARY KEY, n int, title char(4), body text, list text[], bytes bytea,
			third numeric(6, 2) GENERATED ALWAYS AS (n / 3.0) STORED,
			loud text GENERATED ALWAYS AS (shout(title)) STORED,
			digest text GENERATED ALWAYS AS (md5(title || body || list[1] || list[2] || md5(bytes))) STORED,
			again text GENERATED ALWAYS AS (body || '.') STORED);
		CREATE TABLE bag (n int, twice int GENERATED ALWAYS AS (2 * n) STORED); ALTER TABLE bag REPLICA IDENTITY FULL;
		INSERT INTO t VALUES (1, 1, 'a', 'b', '{c,d}', 'e'); INSERT INTO bag VALUES (1), (1)`
	onBothStores(t, script, []string{"t", "bag"}, func(t *testing.T, f *follower) {
		f.through("SELECT id, third, loud, digest, again FROM t ORDER BY id", large(
			`INSERT INTO t VALUES (2, 2, 'ab', LARGE, ARRAY[LARGE, 'q"\{,', NULL], LARGE::bytea); UPDATE t SET n = n + 1`,
			"UPDATE t SET title = 'new'",
			"UPDATE t SET id = id + 10",
			"INSERT INTO t (id, n) SELECT i, i FROM generate_series(100, 700) i; DELETE FROM t WHERE id % 2 = 1; UPDATE t SET n = NULL WHERE id > 600",
		)...)
		f.through("SELECT * FROM bag ORDER BY n", "INSERT INTO bag VALUES (1), (2)", "UPDATE bag SET n = n + 1", "DELETE FROM bag WHERE n = 2")
		f.copied(1)
	})
}

func TestVirtualColumns(t *testing.T) {
	d := newDatabase(t, "")
	if d.value("SELECT current_setting('server_version_num')::int >= 180000") != "true" {
		t.Skip("they came with Postgres 18")
	}
	d.exec("CREATE TABLE t (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (2 * n) VIRTUAL); INSERT INTO t VALUES (1, 1)")
	f := d.follow("t")
	f.through("SELECT * FROM t ORDER BY id", "INSERT INTO t VALUES (2, 5)", "UPDATE t SET n = n + 1", "ALTER TABLE t ADD thrice int GENERATED ALWAYS AS (3 * n) VIRTUAL")
	f.copied(2)
	require.NoError(t, f.Close())
	d.exec("ALTER TABLE t REPLICA IDENTITY FULL")
	require.ErrorContains(t, d.refusal(only("t")), "REPLICA IDENTITY DEFAULT")
}

const partitioned = `CREATE TABLE t (id int, day int, note text, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
	CREATE TABLE early PARTITION OF t FOR VALUES FROM (0) TO (10);
	CREATE TABLE late (note text, gone int, day int NOT NULL, id int NOT NULL); ALTER TABLE late DROP gone;
	ALTER TABLE t ATTACH PARTITION late FOR VALUES FROM (10) TO (20);
	INSERT INTO t VALUES (1, 1, 'a'), (2, 15, 'b');`

func partitionsComeAndGo(f *follower) {
	f.through("SELECT * FROM t ORDER BY id",
		"TRUNCATE early",
		"CREATE TABLE next (LIKE t); INSERT INTO next VALUES (7, 25, 'old'); ALTER TABLE t ATTACH PARTITION next FOR VALUES FROM (20) TO (30)",
		"CREATE TABLE far PARTITION OF t FOR VALUES FROM (30) TO (40) PARTITION BY HASH (id); CREATE TABLE far0 PARTITION OF far FOR VALUES WITH (MODULUS 1, REMAINDER 0);"+
			"INSERT INTO t VALUES (8, 35, 'new')",
		"ALTER TABLE t DETACH PARTITION next; UPDATE next SET note = 'away'; ALTER TABLE t ATTACH PARTITION next FOR VALUES FROM (20) TO (30)",
		"ALTER TABLE t DETACH PARTITION next CONCURRENTLY",
		"UPDATE next SET id = 9; UPDATE t SET note = 'x'",
		"DROP TABLE far",
		"CREATE TABLE brief PARTITION OF t FOR VALUES FROM (40) TO (50); INSERT INTO t VALUES (10, 45, 'gone'); DROP TABLE brief",
	)
}

func TestPartitions(t *testing.T) {
	onBothStores(t, partitioned, []string{"t", "late"}, func(t *testing.T, f *follower) {
		f.through("SELECT * FROM t ORDER BY id", large(
			"INSERT INTO t VALUES (3, 2, LARGE), (4, 12, 'd')",
			"UPDATE t SET day = 19 - day",
			"TRUNCATE t; INSERT INTO t VALUES (5, 5, 'e'), (6, 16, 'f')",
		)...)
		f.agrees("SELECT * FROM late")
		f.copied(1)
		partitionsComeAndGo(f)
	})
}

func TestPartitionsInAnExistingPublication(t *testing.T) {
	needPostgres(t)
	t.Parallel()
	for _, what := range []string{"TABLE t", "TABLE t WITH (publish_via_partition_root)", "ALL TABLES"} {
		t.Run(what, func(t *testing.T) {
			d, options := newDatabase(t, partitioned+"CREATE PUBLICATION p FOR "+what), only("t")
			options.Publication = "p"
			f := d.followWith(options)
			f.through("SELECT * FROM t ORDER BY id", "UPDATE t SET day = 19 - day", "UPDATE t SET id = id + 2")
			f.copied(1)
			partitionsComeAndGo(f)
		})
	}
}

func TestOneNameInTwoSchemas(t *testing.T) {
	const script = `CREATE SCHEMA other; CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE other.t (id int PRIMARY KEY, n int);
		CREATE TABLE "Odd ""name'; --" ("a b" int PRIMARY KEY, "rowid" text); CREATE INDEX same ON other.t (n)`
	onBothStores(t, script, []string{"T", "other.t", "public.t", `"Odd ""name'; --"`}, func(t *testing.T, f *follower) {
		f.exec(`INSERT INTO t VALUES (1); INSERT INTO other.t VALUES (2, 3); INSERT INTO "Odd ""name'; --" VALUES (4, 'x')`)
		f.agrees("SELECT * FROM t", `SELECT * FROM "Odd ""name'; --"`)
		f.shows(`SELECT * FROM "other.t"`, `[{"id": 2, "n": 3}]`)
		f.exec("TRUNCATE other.t")
		f.shows(`SELECT * FROM "public.t"`, `[{"id": 1}]`)
		f.shows(`SELECT * FROM "other.t"`, `[]`)
		f.copied(1)
	})
}

func TestFollowedTablesRefuseWrites(t *testing.T) {
	onBothStores(t, "CREATE TABLE t (id int PRIMARY KEY)", justT, func(t *testing.T, f *follower) {
		_, err := f.DB().Apply(t.Context(), ivm.InsertRow("t", ivm.Row{"id": 1}))
		require.ErrorContains(t, err, "write to the primary")
	})
}
