//go:build linux

package postgres_test

import (
	"context"
	"database/sql/driver"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/postgres"
)

const oneRow = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1);"

// asRole returns the database as a new role sees it. Its name is the database's.
func (d *database) asRole(attributes string) *database {
	d.exec("CREATE ROLE " + d.name + " LOGIN " + attributes)
	role := *d
	role.url = d.server.URL(d.name, d.name)
	return &role
}

func TestTablesThatAreRefused(t *testing.T) {
	d := newDatabase(t, oneRow+`
		CREATE TABLE keyless (n int);
		CREATE TABLE deferred (n int PRIMARY KEY DEFERRABLE);
		CREATE TABLE nothing (n int PRIMARY KEY); ALTER TABLE nothing REPLICA IDENTITY NOTHING;
		CREATE TABLE lost (n int NOT NULL); CREATE UNIQUE INDEX i ON lost (n); ALTER TABLE lost REPLICA IDENTITY USING INDEX i; DROP INDEX i;
		CREATE TABLE parted (n int PRIMARY KEY) PARTITION BY LIST (n); CREATE TABLE part PARTITION OF parted DEFAULT; ALTER TABLE part REPLICA IDENTITY NOTHING;
		CREATE UNLOGGED TABLE unlogged (n int PRIMARY KEY);
		CREATE TABLE parent (n int PRIMARY KEY); CREATE TABLE heir () INHERITS (parent);
		CREATE TABLE cased (n int PRIMARY KEY, "N" int);
		CREATE VIEW seen AS SELECT n FROM t`)
	for table, remedy := range map[string]string{
		"keyless": "ALTER TABLE public.keyless REPLICA IDENTITY FULL", "deferred": "not deferrable", "nothing": "no replica identity",
		"lost": "no replica identity", "parted": "ALTER TABLE public.part REPLICA IDENTITY FULL", "unlogged": "SET LOGGED",
		"parent": "public.heir inherits", "cased": "rename one", "seen": "follow the tables that it reads",
	} {
		err := d.refusal(only("t", table))
		require.ErrorIs(t, err, postgres.ErrRefused)
		require.ErrorContains(t, err, remedy)
		d.exec("UPDATE " + table + " SET n = 1")
	}
	require.ErrorIs(t, d.refusal(only("missing")), ivm.ErrUnknownTable)
	require.ErrorContains(t, d.refusal(only()), "no tables")
	require.ErrorContains(t, d.refusal(postgres.Options{Tables: justT, Slot: "a"}), "needs a file")
	require.ErrorContains(t, d.refusal(postgres.Options{Tables: justT, Slot: "a b", Path: t.TempDir() + "/a"}), "lower-case letters")
	require.Equal(t, "true", d.value("SELECT "+leavesNothing))
}

func TestATableThatLosesItsIdentityIsUnpublished(t *testing.T) {
	onBothStores(t, oneRow+"CREATE TABLE u (id int PRIMARY KEY)", []string{"t", "u"}, func(t *testing.T, f *follower) {
		f.exec("ALTER TABLE t DROP CONSTRAINT t_pkey")
		f.await("NOT EXISTS (SELECT FROM pg_publication_tables WHERE tablename = 't')")
		f.through("SELECT * FROM u", "UPDATE t SET n = 2; INSERT INTO u VALUES (1)")
		_, err := f.shown("SELECT * FROM t")
		require.Error(t, err)
		require.ErrorIs(t, f.Status().Err, postgres.ErrRefused)
		require.Contains(t, f.log.String(), "REPLICA IDENTITY FULL")
		f.exec("ALTER TABLE t REPLICA IDENTITY FULL")
		f.through("SELECT * FROM t", "UPDATE t SET n = 3")
	})
}

func TestANewPartitionWithNoIdentityStaysWritable(t *testing.T) {
	f := newDatabase(t, "CREATE TABLE t (n int) PARTITION BY LIST (n); CREATE TABLE one PARTITION OF t FOR VALUES IN (1); ALTER TABLE one REPLICA IDENTITY FULL").follow("t")
	f.through("SELECT * FROM t", "INSERT INTO t VALUES (1), (1)")
	f.exec("CREATE TABLE two PARTITION OF t FOR VALUES IN (2); UPDATE two SET n = 2")
	f.sync()
	require.ErrorContains(t, f.Status().Err, "public.two REPLICA IDENTITY FULL")
}

func TestCloseLeavesNothing(t *testing.T) {
	f := newDatabase(t, oneRow).follow("t")
	require.Equal(t, "true", f.value("SELECT temporary FROM "+ownSlots))
	require.NoError(t, f.Close())
	require.Equal(t, "true", f.value("SELECT "+leavesNothing))
	require.ErrorIs(t, f.Sync(t.Context()), postgres.ErrStopped)
	require.NoError(t, f.Close())
}

// An update that races with the drop of its table's publication can fail.
func TestAPublicationIsEmptiedBeforeItIsDropped(t *testing.T) {
	d := newDatabase(t, oneRow+`CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS
			$$ BEGIN ASSERT NOT EXISTS (SELECT FROM pg_publication_rel); END $$;
		CREATE EVENT TRIGGER refuse ON ddl_command_start WHEN TAG IN ('DROP PUBLICATION') EXECUTE FUNCTION refuse()`)
	f := d.follow("t")
	d.session().exec("BEGIN; UPDATE t SET n = n + 1") // it never ends
	require.NoError(t, f.Close())
	require.Equal(t, "true", d.value("SELECT "+leavesNothing))
}

func TestGivingUpInTheFirstCopyLeavesNothing(t *testing.T) {
	d := newDatabase(t, oneRow+"INSERT INTO t SELECT generate_series(2, 25000); ANALYZE t")
	ctx, cancel := context.WithCancel(t.Context())
	options := d.resuming("t")
	var calls []string
	options.Progress = func(rows, estimate int64) {
		calls = append(calls, fmt.Sprint(rows, " ", estimate >= 25000))
		if rows > 0 {
			cancel()
		}
	}
	_, err := postgres.Follow(ctx, d.url, options)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, []string{"0 true", "10000 true"}, calls[:2])
	d.await(leavesNothing)
}

func TestAnExistingPublicationNeedsNoRightToMakeOne(t *testing.T) {
	d := newDatabase(t, `CREATE TABLE t (id int PRIMARY KEY, n int, secret text); INSERT INTO t VALUES (1, 1, 'a'), (20, 2, 'b');
		CREATE TABLE u (id int PRIMARY KEY); CREATE TABLE other (id int PRIMARY KEY);
		CREATE PUBLICATION "It's" FOR TABLE t (id, n) WHERE (id < 10), other; CREATE PUBLICATION inserts FOR TABLE t WITH (publish = 'insert')`)
	role := d.asRole("REPLICATION")
	d.exec("GRANT SELECT (id, n) ON t TO " + d.name + "; GRANT SELECT ON u TO " + d.name + "; ALTER ROLE " + d.name + " SET default_transaction_read_only = on")
	f := role.followWith(postgres.Options{Tables: justT, Publication: "It's"})
	const query = "SELECT * FROM t ORDER BY id"
	f.shows(query, `[{"id": 1, "n": 1}]`)
	d.exec("UPDATE t SET id = 22 - id; INSERT INTO other VALUES (1); INSERT INTO t VALUES (3, 3, 'c'), (30, 4, 'd')")
	f.shows(query, `[{"id": 2, "n": 2}, {"id": 3, "n": 3}]`)
	f.copied(1)
	d.exec(`ALTER PUBLICATION "It's" SET TABLE t (id, n) WHERE (id > 25)`)
	f.shows(query, `[{"id": 30, "n": 4}]`)
	d.exec(`BEGIN; ALTER PUBLICATION "It's" DROP TABLE t; UPDATE t SET n = 5; ALTER PUBLICATION "It's" ADD TABLE t (id, n) WHERE (id > 25); COMMIT`)
	f.shows(query, `[{"id": 30, "n": 5}]`)
	require.NoError(t, f.Close())
	require.Equal(t, "2", d.value("SELECT count(*) FROM pg_publication"))

	require.ErrorContains(t, role.refusal(postgres.Options{Tables: []string{"u"}, Publication: "It's"}), `ALTER PUBLICATION "It's" ADD TABLE public.u`)
	require.ErrorContains(t, role.refusal(postgres.Options{Tables: justT, Publication: "inserts"}), "SET (publish = ")
	require.ErrorContains(t, role.refusal(postgres.Options{Tables: justT, Publication: "none"}), `no publication "none"`)
}

func TestEachMissingPrivilegeHasItsRemedy(t *testing.T) {
	d := newDatabase(t, "CREATE SCHEMA s; CREATE TABLE s.t (id int PRIMARY KEY)")
	role := d.asRole("")
	for _, step := range [][2]string{
		{`ALTER ROLE "@" REPLICATION`, "ALTER ROLE @ REPLICATION"},
		{"GRANT USAGE ON SCHEMA", "GRANT USAGE ON SCHEMA s TO @"},
		{"GRANT SELECT ON s.t", "GRANT SELECT ON s.t TO @"},
		{`GRANT CREATE ON DATABASE "@" TO "@"`, "GRANT CREATE ON DATABASE @ TO @"},
		{"only a table's owner may publish it", "ALTER TABLE s.t OWNER TO @"},
	} {
		require.ErrorContains(t, role.refusal(only("s.t")), strings.ReplaceAll(step[0], "@", d.name))
		require.Equal(t, "true", d.value("SELECT "+leavesNothing))
		d.exec(strings.ReplaceAll(step[1], "@", d.name))
	}
	role.follow("s.t")
}

func TestRowLevelSecurity(t *testing.T) {
	d := newDatabase(t, oneRow+"CREATE PUBLICATION p FOR TABLE t")
	role := d.asRole("REPLICATION")
	f := d.follow("t")
	d.exec("GRANT SELECT ON t TO PUBLIC; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON t USING (n > 1)")
	_, err := f.shown("SELECT * FROM t")
	require.Error(t, err)
	require.ErrorContains(t, d.refusal(only("t")), "--all-rows")
	options := postgres.Options{Tables: justT, Publication: "p", AllRows: true}
	require.ErrorContains(t, role.refusal(options), "BYPASSRLS")
	d.exec("ALTER ROLE " + d.name + " BYPASSRLS")
	role.followWith(options).through("SELECT * FROM t ORDER BY id", "INSERT INTO t VALUES (2, 0)")
}

func TestServerSettingsHaveTheirRemedies(t *testing.T) {
	d := databaseOn(t, newServer(t, "wal_level=replica"), oneRow)
	require.ErrorContains(t, d.refusal(only("t")), "ALTER SYSTEM SET wal_level = logical")
	for setting, remedy := range map[string]string{
		"max_wal_senders=0":           "raise max_wal_senders",
		"max_replication_slots=0":     "raise max_replication_slots",
		"synchronous_standby_names=*": "list the real standbys",
	} {
		d.server.Stop()
		d.restart(setting)
		require.ErrorContains(t, d.refusal(only("t")), remedy)
	}
}

func TestAPoolerInTheWay(t *testing.T) {
	d := newDatabase(t, oneRow)
	pgbouncer, err := exec.LookPath("pgbouncer")
	if err != nil {
		pgbouncer, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil {
		require.Empty(t, os.Getenv("FRESHET_NEED_POSTGRES"), "PgBouncer is not installed")
		t.Skip("PgBouncer is not installed")
	}
	for _, settings := range []string{"pool_mode = transaction", "pool_mode = session", "ignore_startup_parameters = replication"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		port := listener.Addr().(*net.TCPAddr).Port
		require.NoError(t, listener.Close())
		require.NoError(t, d.server.WriteFile("pgbouncer.ini", fmt.Appendf(nil,
			"[databases]\n* = host=127.0.0.1 port=%d user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\nauth_type = any\n%s\n",
			d.server.Port, port, settings)))
		pooler := d.server.Command(pgbouncer, "pgbouncer.ini")
		require.NoError(t, pooler.Start())
		t.Cleanup(func() { _, _ = pooler.Process.Kill(), pooler.Wait() })
		pooled := *d
		pooled.url = strings.Replace(d.url, strconv.Itoa(d.server.Port), strconv.Itoa(port), 1)
		require.Eventually(t, func() bool {
			conn, err := pgx.Connect(t.Context(), pooled.url)
			return err == nil && conn.Close(t.Context()) == nil
		}, patience, 10*time.Millisecond)
		require.ErrorContains(t, pooled.refusal(only("t")), "connect to Postgres's own host and port", settings)
	}
}

func TestSyncWaitsForEveryKindOfCommit(t *testing.T) {
	d := databaseOn(t, newServer(t, "wal_writer_delay=10s", "bgwriter_delay=10s"), oneRow+"CREATE TABLE other (n int)")
	f, open := d.follow("t"), d.session()
	for i := range 20 {
		f.through("SELECT * FROM t", "SET synchronous_commit = "+[]string{"on", "off"}[i%2], "UPDATE t SET n = n + 1", "INSERT INTO other VALUES (1)")
	}
	open.exec("BEGIN; UPDATE t SET n = -1") // whose WAL nothing flushes
	f.agrees("SELECT * FROM t")
	open.exec("ROLLBACK; SELECT pg_switch_wal()") // after which the next record begins past a page's header
	f.agrees("SELECT * FROM t")
	require.EqualValues(t, 20, f.Status().Rows)
}

// Postgres sends a commit as soon as it is in the WAL, but shows it only once its synchronous standby has it.
func TestACommitShowsNoSoonerThanInPostgres(t *testing.T) {
	d := databaseOn(t, newServer(t, "synchronous_standby_names=absent", "synchronous_commit=local"), oneRow)
	f, waiting := d.follow("t"), d.session()
	committed := make(chan error)
	go func() {
		committed <- waiting.conn.PgConn().Exec(t.Context(), "SET synchronous_commit = on; INSERT INTO t VALUES (2, 2)").Close()
	}()
	d.await("EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep')")
	d.await("(SELECT sent_lsn >= '" + d.value("SELECT pg_current_wal_flush_lsn()") + "' FROM pg_stat_replication)")
	time.Sleep(100 * time.Millisecond)
	require.Zero(t, f.Status().Rows)
	d.exec("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	require.NoError(t, <-committed)
	f.shows("SELECT count(*) AS n FROM t", `[{"n": 2}]`)
}

func TestTheServerHearsFromAFollowerThatIsBusy(t *testing.T) {
	d := newDatabase(t, oneRow)
	d.exec("ALTER DATABASE " + d.name + " SET wal_sender_timeout = '2s'")
	options, entered, release := only("t"), make(chan struct{}), make(chan struct{})
	options.Options = []ivm.Option{ivm.Function("slow", 1, func(args []driver.Value) (driver.Value, error) {
		if args[0] == int64(2) {
			entered <- struct{}{}
			<-release
		}
		return args[0], nil
	})}
	f := d.followWith(options)
	f.shows("SELECT slow(n) AS n FROM t WHERE id = 1", `[{"n": 1}]`)
	d.exec("UPDATE t SET n = 2")
	<-entered
	d.exec("INSERT INTO t SELECT generate_series(2, 20000)")
	time.Sleep(3 * time.Second)
	close(release)
	f.agrees("SELECT count(*) AS n FROM t")
	f.copied(1)
}
