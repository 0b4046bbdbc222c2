package replica_test

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
)

const (
	notes    = `CREATE TABLE note (id INTEGER PRIMARY KEY, body); INSERT INTO note VALUES (1, 'one'), (2, 'two');`
	allNotes = `SELECT * FROM note ORDER BY id`
)

func TestValuesArriveExactly(t *testing.T) {
	onBothStores(t, func(t *testing.T, path string) {
		r := newRig(t, `CREATE TABLE v (x, r REAL, n NUMERIC, at DATETIME); CREATE TABLE s (x ANY) STRICT`)
		insert := func() {
			for _, x := range []any{1, 1.0, "1", []byte("1"), nil, "", []byte{}, "a\x00b", "\xff\xfe", math.MinInt64,
				math.Inf(-1), math.Copysign(0, -1), 0.1, 1<<53 + 1, "2020-01-02 03:04:05"} {
				r.exec(`INSERT INTO v VALUES (?1, ?1, ?1, ?1)`, x)
				r.exec(`INSERT INTO s VALUES (?)`, x)
			}
		}
		insert() // these come in the snapshot
		r.publish(replica.PublishOptions{})
		f := r.follow(path)
		insert()
		r.agree(f, `SELECT rowid, * FROM v ORDER BY rowid`, `SELECT rowid, * FROM s ORDER BY rowid`)
		require.Equal(t, int64(1), f.Status().Snapshots)
		require.Equal(t, int64(30), f.Status().Rows, "each change is applied once")
	})
}

func TestEveryKindOfTableUnderRandomWrites(t *testing.T) {
	onBothStores(t, func(t *testing.T, path string) {
		r := newRig(t, `
			CREATE TABLE parent (a INTEGER PRIMARY KEY AUTOINCREMENT, b UNIQUE CHECK (b IS NOT 3));
			CREATE TABLE child (a REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE, b);
			CREATE TABLE bare (a, b);
			CREATE TABLE named (a TEXT PRIMARY KEY, b VARCHAR(10) DEFAULT 'x');
			CREATE TABLE quirk (a INTEGER PRIMARY KEY DESC, b);
			CREATE TABLE pair (a TEXT COLLATE NOCASE, b, PRIMARY KEY (a DESC, b)) WITHOUT ROWID;
			CREATE TABLE "odd ""name" (a, b, c AS (a || b), d AS (length(b)) STORED);
			CREATE UNIQUE INDEX odd ON "odd ""name" (lower(a) DESC) WHERE b > 1;
			CREATE TABLE computed (a, b, c AS (b + rowid_like), rowid_like INTEGER PRIMARY KEY, UNIQUE (c));
			CREATE TRIGGER audit AFTER INSERT ON named BEGIN INSERT INTO bare VALUES (new.a, 'audit'); END;
			CREATE VIEW family AS SELECT p.a, c.b FROM parent p JOIN child c USING (a)`)
		tables := []string{"parent", "child", "bare", "named", "quirk", "pair", `"odd ""name"`, "computed"}
		queries := []string{`SELECT * FROM family ORDER BY a, quote(b)`, `SELECT * FROM pair ORDER BY a, b`, `SELECT b FROM named WHERE a = 'k'`}
		for _, table := range tables {
			if table != "pair" {
				queries = append(queries, "SELECT rowid, * FROM "+table+" ORDER BY rowid")
			}
		}
		r.publish(replica.PublishOptions{})
		f := r.follow(path)
		random := rand.New(rand.NewPCG(1, 2))
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		some := func() string { return pick("1", "2", "3", "4", "'k'", "'K'", "NULL") }
		rounds := 3
		if os.Getenv("FRESHET_LONG") != "" {
			rounds = 200
		}
		for range rounds {
			require.NoError(t, r.primary.Update(r.ctx, func(ctx context.Context, tx *sql.Tx) error {
				for range 60 {
					table := pick(tables...)
					_, _ = tx.ExecContext(ctx, pick( // some break a constraint, and change nothing
						fmt.Sprintf("REPLACE INTO %s (a, b) VALUES (%s, %s)", table, some(), some()),
						fmt.Sprintf("INSERT INTO %s (a, b) VALUES (%s, %s)", table, some(), some()),
						fmt.Sprintf("UPDATE OR REPLACE %s SET %s = %s WHERE a = %s", table, pick("a", "b"), some(), some()),
						fmt.Sprintf("DELETE FROM %s WHERE b = %s", table, some())))
				}
				return nil
			}))
			r.agree(f, queries...)
		}
		require.Equal(t, int64(1), f.Status().Snapshots)
		r.agree(r.follow(""), queries...)
	})
}

func TestAVirtualColumnStaysJSONOnAFile(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE t (a, pair AS (json_array(a, a))); INSERT INTO t VALUES (1)`)
	r.publish(replica.PublishOptions{})
	var got string
	require.NoError(t, r.follow(filePath(t)).DB().SQL().QueryRow(`SELECT json_array(pair) FROM t`).Scan(&got))
	require.Equal(t, `[[1,1]]`, got)
}

func TestARowThatAnotherDisplacesIsDeleted(t *testing.T) {
	onBothStores(t, func(t *testing.T, path string) {
		r := newRig(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, x); CREATE UNIQUE INDEX parity ON t (id % 2); INSERT INTO t VALUES (1, 0), (2, 0)`)
		r.publish(replica.PublishOptions{})
		f := r.follow(path)
		r.exec(`REPLACE INTO t (x) VALUES ('displaces row 1')`)
		r.agree(f, `SELECT * FROM t ORDER BY id`)
		require.Equal(t, int64(1), f.Status().Snapshots)
		require.Equal(t, int64(2), f.Status().Rows)
	})
}

func TestRowsThatSwapUniqueValues(t *testing.T) {
	onBothStores(t, func(t *testing.T, path string) {
		r := newRig(t, `CREATE TABLE seat (id INTEGER PRIMARY KEY, guest UNIQUE); INSERT INTO seat VALUES (1, 'a'), (2, 'b')`)
		r.publish(replica.PublishOptions{})
		f := r.follow(path)
		view, err := ivm.Watch[struct{ Guest string }](r.ctx, f.DB(), `SELECT guest FROM seat ORDER BY id`)
		require.NoError(t, err)
		r.exec(`BEGIN; UPDATE seat SET guest = NULL WHERE id = 1; UPDATE seat SET guest = 'a' WHERE id = 2;
			UPDATE seat SET guest = 'b' WHERE id = 1; COMMIT`)
		r.agree(f)
		rows, err := view.Rows(r.ctx)
		require.NoError(t, err)
		require.Equal(t, []struct{ Guest string }{{"b"}, {"a"}}, rows)

		r.exec(`INSERT INTO seat (guest) SELECT i FROM ` + numbers(50))
		r.agree(f)
		r.exec(`BEGIN; UPDATE seat SET guest = guest - 51 WHERE id > 2; UPDATE seat SET guest = -guest WHERE id > 2; COMMIT`)
		r.agree(f, `SELECT * FROM seat ORDER BY id`)
	})
}

func TestBatchesAndRowsLargerThanAMessageApplyWhole(t *testing.T) {
	onBothStores(t, func(t *testing.T, path string) {
		r := newRig(t, notes+`INSERT INTO note VALUES (3, randomblob(20000))`, smallMessages)
		r.publish(replica.PublishOptions{})
		f := r.follow(path)
		counts := r.history(f.DB(), `SELECT count(*) AS n FROM note`)
		r.exec(`INSERT INTO note (body) SELECT randomblob(iif(i = 100, 50000, 200)) FROM ` + numbers(200))
		r.agree(f, allNotes)
		require.Subset(t, []int64{3, 203}, counts())
		require.Equal(t, int64(1), f.Status().Snapshots)
	})
}

func TestSchemaChangesArriveInOrderAsOneStep(t *testing.T) {
	onBothStores(t, func(t *testing.T, path string) {
		r := newRig(t, notes)
		r.publish(replica.PublishOptions{})
		f := r.follow(path)
		type note struct {
			ID   int
			Body string
		}
		view, err := ivm.Watch[note](r.ctx, f.DB(), `SELECT id, body FROM note ORDER BY id`)
		require.NoError(t, err)
		next, stop := iter.Pull2(view.Updates(r.ctx))
		defer stop()
		_, err, _ = next()
		require.NoError(t, err)

		r.exec(`BEGIN; ALTER TABLE note ADD COLUMN stars DEFAULT 5; UPDATE note SET body = 'deux' WHERE id = 2; COMMIT`)
		update, err, _ := next()
		require.NoError(t, err)
		require.Equal(t, []note{{1, "one"}, {2, "deux"}}, update.Rows())
		require.Len(t, update.Changes(), 1, "the open view gets a diff")

		r.exec(`CREATE TABLE tag (name); INSERT INTO tag VALUES ('new'); UPDATE note SET stars = 1;
			ALTER TABLE note RENAME COLUMN stars TO score; UPDATE note SET score = score + id`)
		r.agree(f, allNotes, `SELECT score FROM note ORDER BY id`, `SELECT * FROM tag`)
		r.exec(`DROP TABLE tag`)
		r.agree(f, allNotes)
		_, err = watched(r.ctx, f.DB(), `SELECT * FROM tag`)
		require.ErrorContains(t, err, "no such table")
		r.exec(`VACUUM; DELETE FROM note WHERE id = 1`)
		r.agree(f, allNotes)
		update, err, _ = next()
		require.NoError(t, err)
		require.Equal(t, []note{{2, "deux"}}, update.Rows())
	})
}

func TestLocalWritesToFollowedTablesAreRefused(t *testing.T) {
	onBothStores(t, func(t *testing.T, path string) {
		const refusal = "follows a primary database"
		r := newRig(t, notes)
		r.publish(replica.PublishOptions{})
		f := r.follow(path)
		db, row := f.DB(), map[string]any{"id": 1, "body": "local"}
		for _, m := range []ivm.Mutation{
			ivm.InsertRow("note", map[string]any{"id": 9}), ivm.UpdateRow("NOTE", row), ivm.UpsertRow("note", row),
			ivm.DeleteRow("note", row), ivm.ReplaceTable[map[string]any]("note", nil),
		} {
			_, err := db.Apply(r.ctx, m)
			require.ErrorContains(t, err, refusal)
		}
		require.ErrorContains(t, db.Define(r.ctx, `CREATE UNIQUE INDEX local ON note (body)`), refusal)
		for _, statement := range []string{
			`INSERT OR IGNORE INTO note VALUES (9, 0)`, `REPLACE INTO note VALUES (1, 0)`, `UPDATE note SET body = 0`, `DELETE FROM note`,
			`DROP TABLE note`, `ALTER TABLE note ADD COLUMN x`, `ALTER TABLE note RENAME TO mine`,
		} {
			if _, err := db.SQL().ExecContext(r.ctx, statement); path == "" {
				require.ErrorIs(t, err, ivm.ErrNoSQL)
			} else {
				require.ErrorContains(t, err, refusal, statement)
			}
		}
		if path != "" {
			require.ErrorContains(t, db.Define(r.ctx, `CREATE TABLE star (note REFERENCES note)`), "no foreign key")
		}

		// Local tables can be written, and outlast a snapshot.
		require.NoError(t, db.Define(r.ctx, `CREATE TABLE seen (id INTEGER PRIMARY KEY)`))
		_, err := db.Apply(r.ctx, ivm.InsertRow("seen", map[string]any{"id": 1}))
		require.NoError(t, err)
		r.exec(`CREATE INDEX by_body ON note (body)`)
		r.agree(f, allNotes)
		joined, err := watched(r.ctx, db, `SELECT body FROM note JOIN seen USING (id)`)
		require.NoError(t, err)
		require.Equal(t, r.answer(`SELECT 'one'`), joined)

		// A published table does not replace a local one.
		r.exec(`CREATE TABLE seen (other)`)
		r.stopped(f.Done())
		require.ErrorContains(t, f.Status().Err, `"seen" already exists`)
		joined, err = watched(r.ctx, db, `SELECT body FROM note JOIN seen USING (id)`)
		require.NoError(t, err)
		require.Len(t, joined, 1)
	})
}

func TestAFileResumesWithoutASnapshot(t *testing.T) {
	t.Parallel()
	r, path := newRig(t, notes), filePath(t)
	r.publish(replica.PublishOptions{})
	f := r.follow(path)
	r.exec(`INSERT INTO note VALUES (3, 'three')`)
	r.agree(f)
	require.NoError(t, f.Close())
	r.exec(`INSERT INTO note VALUES (4, 'four')`)
	f = r.follow(path)
	r.agree(f, allNotes)
	require.Zero(t, f.Status().Snapshots)
	require.Equal(t, int64(1), f.Status().Rows)
}

func TestAFileThatAnotherProgramAlteredStartsOver(t *testing.T) {
	t.Parallel()
	r, path := newRig(t, notes), filePath(t)
	r.publish(replica.PublishOptions{})
	f := r.follow(path)
	other := r.open(path).SQL()
	_, err := other.ExecContext(r.ctx, `DELETE FROM note`)
	require.ErrorContains(t, err, "follows a primary database")
	_, err = other.ExecContext(r.ctx, `DROP TABLE note`)
	require.NoError(t, err)
	r.exec(`INSERT INTO note VALUES (3, 'three')`)
	r.agree(f, allNotes)
}

func TestAFileTakesOneFollowerAndNoNewerFormat(t *testing.T) {
	t.Parallel()
	r, path := newRig(t, notes), filePath(t)
	r.publish(replica.PublishOptions{})
	first, second := r.follow(path), r.follow(path)
	r.exec(`INSERT INTO note VALUES (3, 'three')`)
	select {
	case <-first.Done():
		first, second = second, first
	case <-second.Done():
	}
	require.ErrorContains(t, second.Close(), "another follower")
	r.agree(first, allNotes)

	_, err := first.DB().SQL().ExecContext(r.ctx, `UPDATE _freshet_follower SET format = 2`)
	require.NoError(t, err)
	_, err = replica.Follow(r.ctx, r.nc, replica.FollowOptions{Path: path})
	require.ErrorIs(t, err, ivm.ErrNewerFormat)
}

func TestWaitingForAPosition(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes+`CREATE TABLE private (x)`)
	_, err := replica.PositionOf(r.ctx, r.primary)
	require.ErrorContains(t, err, "not published")
	p := r.publish(replica.PublishOptions{Tables: []string{"NOTE"}})
	f := r.follow("")
	_, err = watched(r.ctx, f.DB(), `SELECT * FROM private`)
	require.ErrorContains(t, err, "no such table")

	// A write to an unpublished table is waited for like any other, whether it is watched or not.
	r.exec(`INSERT INTO private VALUES (1)`)
	r.agree(f)
	_, err = ivm.Watch[struct{ X int }](r.ctx, r.primary, `SELECT x FROM private`)
	require.NoError(t, err)
	r.exec(`INSERT INTO private VALUES (2)`)
	r.agree(f)
	require.Zero(t, f.Status().Rows)

	require.NoError(t, p.Close())
	r.exec(`DELETE FROM note`)
	var position replica.Position
	require.NoError(t, position.UnmarshalText([]byte(r.position().String())))
	require.Equal(t, r.position(), position)
	require.ErrorContains(t, position.UnmarshalText([]byte("1-2-3 ")), "not a position")
	brief, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, f.WaitFor(brief, position), context.DeadlineExceeded)
	require.NoError(t, f.WaitFor(brief, replica.Position{}))

	var foreign replica.Position
	require.NoError(t, foreign.UnmarshalText([]byte("2-1-1")))
	require.ErrorIs(t, f.WaitFor(r.ctx, foreign), replica.ErrOtherDatabase)
	require.NoError(t, f.Close())
	require.ErrorIs(t, f.WaitFor(r.ctx, position), replica.ErrStopped)
}

func TestLagGrowsWhileNobodyPublishes(t *testing.T) {
	t.Parallel()
	r := newRig(t, notes)
	p := r.publish(replica.PublishOptions{})
	f := r.follow("")
	require.NoError(t, p.Close())
	r.eventually("the follower reports its lag and the cause", func() bool {
		status := f.Status()
		return status.Lag > time.Second && status.Err != nil
	})
	r.publish(replica.PublishOptions{})
	r.eventually("it has caught up", func() bool {
		status := f.Status()
		return status.Lag < time.Second && status.Err == nil && status.Position == r.position()
	})
}
