//go:build linux

package postgres_test

import (
	"os"
	"runtime"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/natstest"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/postgres"
	"github.com/freshet-db/freshet/ivm/replica"
)

const allOfT = "SELECT * FROM t ORDER BY id"

// again follows, compares, checks the number of copies, and stops.
func (d *database) again(options postgres.Options, copies int, queries ...string) {
	d.t.Helper()
	f := d.followWith(options)
	f.agrees(append(queries, allOfT)...)
	f.copied(copies)
	require.NoError(d.t, f.Close())
	d.await("NOT EXISTS (SELECT FROM " + ownSlots + " AND active)")
}

func TestAFileResumes(t *testing.T) {
	d := newDatabase(t, oneRow+"CREATE TABLE bag (n int); ALTER TABLE bag REPLICA IDENTITY FULL; CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)")
	options := d.resuming("t", "bag")
	d.again(options, 1)
	for _, script := range []string{"", "INSERT INTO bag VALUES (1), (1); UPDATE t SET id = id + 1", "INSERT INTO bag VALUES (1)", "", "CREATE INDEX ON t (n)"} {
		d.exec(script)
		d.again(options, 0, "SELECT * FROM bag") // a change that was applied twice would show here
	}
	d.exec("ALTER TABLE t ALTER n TYPE int USING n + 1")
	d.again(options, 1)

	options.Tables = []string{"t", "u"}
	d.again(options, 1, "SELECT * FROM u")
	require.Equal(t, "{t,u}", d.value("SELECT array_agg(tablename ORDER BY tablename) FROM pg_publication_tables"))

	d.exec("ALTER TABLE u DROP CONSTRAINT u_pkey")
	require.ErrorIs(t, d.refusal(options), postgres.ErrRefused)
	d.exec("DELETE FROM u")
}

func TestAFileWithoutASlotIsCopiedAtEachStart(t *testing.T) {
	d := newDatabase(t, oneRow)
	options := postgres.Options{Tables: justT, Path: t.TempDir() + "/copy.db"}
	for range 2 {
		d.again(options, 1)
		d.exec("UPDATE t SET n = n + 1")
		require.Equal(t, "true", d.value("SELECT "+leavesNothing))
	}
}

func TestAFileNeverCarriesOnOverAGap(t *testing.T) {
	d := newDatabase(t, oneRow)
	options := d.resuming("t")
	d.again(options, 1)
	for _, gap := range []string{
		"SELECT pg_drop_replication_slot('@')",
		"SELECT pg_drop_replication_slot('@'); SELECT pg_create_logical_replication_slot('@', 'pgoutput')",
		"SELECT pg_replication_slot_advance('@', pg_current_wal_lsn())",
		"DROP PUBLICATION @",
		"ALTER PUBLICATION @ DROP TABLE t; UPDATE t SET n = n + 1; ALTER PUBLICATION @ ADD TABLE t",
	} {
		d.exec("UPDATE t SET n = n + 1")
		d.exec(strings.ReplaceAll(gap, "@", "freshet_"+d.name))
		d.again(options, 1)
	}

	backup, err := os.ReadFile(options.Path)
	require.NoError(t, err)
	d.exec("UPDATE t SET n = n + 1")
	d.again(options, 0)
	require.NoError(t, os.WriteFile(options.Path, backup, 0o600))
	d.again(options, 1)
}

func TestServerRestarts(t *testing.T) {
	d := databaseOn(t, newServer(t), oneRow)
	memory, file := d.follow("t"), d.followWith(d.resuming("t"))
	for _, stop := range []func(){d.server.Stop, d.server.Crash} {
		memory.through(allOfT, "UPDATE t SET n = n + 1")
		file.agrees(allOfT)
		stop()
		require.Eventually(t, func() bool { return memory.Status().Err != nil }, patience, time.Millisecond)
		d.restart()
		d.exec("UPDATE t SET id = id + 1")
	}
	memory.agrees(allOfT)
	file.agrees(allOfT)
	memory.copied(3)
	file.copied(1)
	require.NoError(t, memory.Status().Err)
	require.Equal(t, "2", d.value("SELECT count(*) FROM pg_publication"))
}

func TestASlotWhoseWALIsGone(t *testing.T) {
	d := databaseOn(t, newServer(t, "max_slot_wal_keep_size=0"), oneRow)
	options := d.resuming("t")
	d.again(options, 1)
	for range 2 {
		d.exec("UPDATE t SET n = n + 1")
		d.exec("SELECT pg_switch_wal(); CHECKPOINT")
	}
	slots, err := postgres.Slots(t.Context(), d.url)
	require.NoError(t, err)
	require.True(t, slots[0].Lost)
	d.again(options, 1)
}

// A restored server has the same identity, the slot, and in time the same positions.
func TestARestoredOrDifferentServer(t *testing.T) {
	d := databaseOn(t, newServer(t), oneRow+"CREATE TABLE other (n int)")
	options := d.resuming("t")
	swap := func(args ...string) {
		d.server.Stop()
		require.NoError(t, d.server.Run("sh", "-c", strings.Join(args, " && ")))
		d.restart()
	}
	d.again(options, 1)
	for _, since := range []string{"", "INSERT INTO t VALUES (7, 7); INSERT INTO other SELECT generate_series(1, 5000)", "INSERT INTO other SELECT generate_series(1, 5000)"} {
		swap("cp -a data backup")
		d.exec("UPDATE t SET n = n + 1")
		d.again(options, 0)
		swap("rm -r data", "mv backup data")
		d.exec(since)
		d.again(options, 1)
	}

	f := d.followWith(options)
	other := anotherServer(t)
	databaseOn(t, other, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (42)").rename(d.name)
	other.Stop()
	swap("rm -r data", "cp -a "+other.Dir+"/data data")
	f.shows(allOfT, `[{"id": 42}]`)
}

func (d *database) rename(name string) {
	require.NoError(d.t, d.conn.Close(d.t.Context()))
	d.conn = d.connect(d.server.URL("postgres", "postgres"))
	d.exec("ALTER DATABASE " + d.name + " RENAME TO " + name)
}

func TestANamedSlotAdvancesReportsAndIsDropped(t *testing.T) {
	d := newDatabase(t, oneRow+"CREATE TABLE other (n int)")
	options := d.resuming("t")
	f := d.followWith(options)
	d.exec("INSERT INTO other SELECT generate_series(1, 1000)")
	d.await("(SELECT confirmed_flush_lsn >= '" + d.value("SELECT pg_current_wal_lsn()") + "' AND NOT temporary FROM " + ownSlots + ")")
	status := f.Status()
	require.Equal(t, "freshet_"+d.name, status.Slot)
	require.Positive(t, status.Held)

	refused := make(chan error)
	go func() { refused <- postgres.DropSlot(t.Context(), d.url, d.name) }()
	require.ErrorContains(t, d.refusal(d.resuming("t")), "is in use")
	require.ErrorContains(t, <-refused, "is in use")
	require.NoError(t, f.Close())
	d.again(options, 0)

	require.NoError(t, postgres.DropSlot(t.Context(), d.url, status.Slot))
	require.Equal(t, "true", d.value("SELECT "+leavesNothing))
	require.ErrorContains(t, postgres.DropSlot(t.Context(), d.url, d.name), "no slot")

	d.exec("CREATE PUBLICATION " + status.Slot)
	require.ErrorContains(t, d.refusal(options), "is not Freshet's")
	require.Equal(t, "1", d.value("SELECT count(*) FROM pg_publication"))
}

func TestAFileIsPublishedToNATS(t *testing.T) {
	d := newDatabase(t, userTypes+"CREATE TABLE t (id int PRIMARY KEY, level level); INSERT INTO t VALUES (1, 'mid'), (2, 'High')")
	f := d.followWith(d.resuming("t"))
	nc := natstest.Connect(t, natstest.Start(t).ClientURL())
	publisher, err := replica.Publish(t.Context(), f.DB(), nc, replica.PublishOptions{})
	require.NoError(t, err)
	defer publisher.Close()
	far, err := replica.Follow(t.Context(), nc, replica.FollowOptions{})
	require.NoError(t, err)
	defer far.Close()
	view, err := ivm.Watch[int](t.Context(), far.DB(), "SELECT id FROM t ORDER BY level")
	require.NoError(t, err)
	for _, step := range []struct {
		script string
		want   []int
	}{{"INSERT INTO t VALUES (3, 'low')", []int{3, 1, 2}}, {"ALTER TABLE t ALTER id TYPE int USING id * 10", []int{30, 10, 20}}} {
		d.exec(step.script)
		f.sync()
		position, err := replica.PositionOf(t.Context(), f.DB())
		require.NoError(t, err)
		require.NoError(t, far.WaitFor(t.Context(), position))
		rows, err := view.Rows(t.Context())
		require.NoError(t, err)
		require.Equal(t, step.want, rows)
	}
}

// peakHeap returns how far the live heap grows while work runs.
func peakHeap(work func()) uint64 {
	live := func() uint64 {
		runtime.GC()
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	before, done, result := live(), make(chan struct{}), make(chan uint64)
	go func() {
		for peak := before; ; peak = max(peak, live()) {
			select {
			case <-done:
				result <- peak - before
				return
			case <-time.After(30 * time.Millisecond):
			}
		}
	}()
	work()
	close(done)
	return <-result
}

// It runs alone, since it measures the process.
func TestALargeTransactionIsAppliedWholeInLittleMemory(t *testing.T) {
	needPostgres(t)
	d := databaseOn(t, shared, "CREATE TABLE t (id int PRIMARY KEY, body text)")
	f := d.followWith(d.resuming("t"))
	f.agrees("SELECT id FROM t WHERE id = 1")
	const megabyte = 1 << 20
	require.Less(t, peakHeap(func() {
		d.exec("INSERT INTO t SELECT i, repeat('x', CASE WHEN i <= 1000 THEN 100000 ELSE 10 END) FROM generate_series(1, 20000) i")
		for n := 0; n != 20000; time.Sleep(10 * time.Millisecond) {
			require.NoError(t, f.DB().SQL().QueryRowContext(t.Context(), "SELECT count(*) FROM t").Scan(&n))
			require.Contains(t, []int{0, 20000}, n)
		}
	}), uint64(30*megabyte), "of 100 that were sent")
}
