//go:build linux

package postgres_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/program"
	"github.com/freshet-db/freshet/internal/testkit"
)

const exitFailure, exitUsage = 1, 2

func finished(t *testing.T, status int, args ...string) string {
	t.Helper()
	p := command(t, args...)
	require.Equal(t, status, p.Wait(), &p.Stderr)
	return p.Stdout.String() + p.Stderr.String()
}

func TestWatchAndExplainFollowJustTheTablesThatTheyRead(t *testing.T) {
	d := newDatabase(t, oneRow+"CREATE TABLE keyless (n int); CREATE SCHEMA other; CREATE TABLE other.t (id int PRIMARY KEY, name text)")
	const query = "WITH keyless AS (SELECT * FROM T) SELECT k.n, t.name FROM keyless k LEFT JOIN other.t ON t.id = k.id WHERE k.id = ?"
	p := command(t, "watch", "--json", d.url, query, "1")
	p.Stdout.Await(t, `{"rows":[{"n":1,"name":null}]}`)
	d.exec("INSERT INTO other.t VALUES (1, 'one')")
	p.Stdout.Await(t, `"one"`)
	require.Equal(t, "{other.t,public.t}", d.value("SELECT array_agg(schemaname || '.' || tablename ORDER BY schemaname) FROM pg_publication_tables"))
	require.Zero(t, p.Interrupt())
	require.Empty(t, p.Stderr.String())

	require.Contains(t, finished(t, 0, "explain", d.url, query), "mode: incremental")
	require.Contains(t, finished(t, exitFailure, "watch", d.url, "SELECT * FROM keyless"), "REPLICA IDENTITY FULL")
	require.Contains(t, finished(t, exitFailure, "watch", d.url, "SELECT missing FROM t"), "no such column")
	require.Contains(t, finished(t, exitFailure, "watch", d.url, "SELECT id::text FROM t"), "SQLite's dialect")
	require.Contains(t, finished(t, exitFailure, "watch", d.url, "SELECT jsonb_group_array(n) FROM t"), "--file")
	require.Contains(t, finished(t, exitUsage, "watch", "--slot", "a", d.url, query), "needs a --file")
	require.Contains(t, finished(t, exitUsage, "watch", "--all-rows", "app.db", query), "is for a postgres:// URL")
	require.Equal(t, "true", d.value("SELECT "+leavesNothing))
}

func TestACommandEndsWithItsFollower(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (v numeric PRIMARY KEY)")
	p := command(t, "watch", "--json", d.url, "SELECT v FROM t")
	p.Stdout.Await(t, "rows")
	d.exec("INSERT INTO t VALUES (1 / 3.0)")
	require.Equal(t, exitFailure, p.Wait())
	require.Contains(t, p.Stderr.String(), "--round-numerics")
	require.NotContains(t, p.Stdout.String(), "0.3")
}

func TestServeFromAFileThatResumes(t *testing.T) {
	d := newDatabase(t, oneRow+"CREATE TABLE keyless (n int)")
	queries := testkit.Saved(t, "queries.sql", "-- name: N :many\nSELECT n FROM public.t WHERE id = $1;\n-- name: Keyless :many\nSELECT * FROM keyless;")
	p := command(t, "serve", "--listen", "127.0.0.1:0", "--file", t.TempDir()+"/copy.db", "--slot", d.name, d.url, queries)
	p.Stdout.Await(t, "\n")
	p.Stderr.Await(t, "REPLICA IDENTITY FULL")
	require.Regexp(t, `"Keyless" is left out.*REPLICA IDENTITY FULL`, p.Stderr.String())
	address, _, _ := strings.Cut(strings.TrimPrefix(p.Stdout.String(), "Serving on "), "\n")
	events := testkit.Get(t, http.DefaultClient, address+"N?1=1")
	require.Contains(t, events.Next(), `{"n":1}`)
	d.exec("UPDATE t SET n = 42")
	require.Contains(t, events.Next(), "42")
	require.Zero(t, p.Interrupt())

	d.await("NOT EXISTS (SELECT FROM " + ownSlots + " AND active)")
	require.Regexp(t, "freshet_"+d.name+` +stopped +[\d.]+ \w*B`, finished(t, 0, "slots", d.url))
	finished(t, 0, "drop-slot", d.url, d.name)
	require.Equal(t, "true", d.value("SELECT "+leavesNothing))
}

func TestAKilledFollowerHoldsNoWALAndIsTidiedUpAfter(t *testing.T) {
	d := newDatabase(t, oneRow+"CREATE PUBLICATION freshet_tmp_mine")
	path, err := binary()
	require.NoError(t, err)
	cmd := program.Command(t, path, "watch", "--json", d.url, allOfT)
	program.Start(t, cmd).Stdout.Await(t, "rows")
	alive := d.follow("t")
	require.NoError(t, cmd.Process.Kill())
	d.await("(SELECT count(*) = 1 FROM " + ownSlots + ") AND (SELECT count(*) = 2 FROM pg_stat_activity WHERE application_name = 'freshet' AND datname = current_database())")
	require.NoError(t, d.follow("t").Close())
	require.Equal(t, "{"+alive.Status().Slot+",freshet_tmp_mine}", d.value("SELECT array_agg(pubname ORDER BY oid DESC) FROM pg_publication"))
}

func TestPasswordsAndTLS(t *testing.T) {
	server := newServer(t)
	d := databaseOn(t, server, oneRow+"CREATE ROLE me LOGIN SUPERUSER PASSWORD 'SEC:RET'")
	web := httptest.NewTLSServer(nil) // for its certificate, which is good for 127.0.0.1
	web.Close()
	key, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	require.NoError(t, server.WriteFile("data/server.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	require.NoError(t, server.WriteFile("data/server.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})))
	require.NoError(t, server.WriteFile("data/pg_hba.conf", []byte("hostssl all me 127.0.0.1/32 scram-sha-256\nhost all postgres 127.0.0.1/32 trust\n")))
	server.Stop()
	d.restart("ssl=on")

	passwords := filepath.Join(t.TempDir(), "pgpass")
	require.NoError(t, os.WriteFile(passwords, fmt.Appendf(nil, "127.0.0.1:%d:%s:me:SEC\\:RET\n", server.Port, d.name), 0o600))
	address := fmt.Sprintf("127.0.0.1:%d/%s", server.Port, d.name)
	path, err := binary()
	require.NoError(t, err)
	for i, variable := range []string{"PGPASSWORD=SEC:RET", "PGPASSFILE=" + passwords} {
		cmd := program.Command(t, path, "watch", "--json", "postgres://"+address, allOfT)
		cmd.Env = append(cmd.Env, variable, "PGUSER=me", "PGSSLMODE=verify-full", "PGSSLROOTCERT="+server.Dir+"/data/server.crt", "PGTZ=Asia/Tokyo")
		p := program.Start(t, cmd)
		p.Stdout.Await(t, "rows")
		d.exec(fmt.Sprint("UPDATE t SET n = 77", i))
		p.Stdout.Await(t, fmt.Sprint("77", i))
		require.Zero(t, p.Interrupt())
	}

	good := "postgres://me:SEC%3ARET@" + address
	for _, args := range [][]string{
		{"watch", "postgres://me:SECRET@" + address, allOfT},
		{"watch", "postgres://me:SEC@RET@" + address, allOfT},
		{"watch", good + "?sslmode=verify-full", allOfT},
		{"watch", good + "?sslmode=disable", allOfT},
		{"watch", "Postgres://me:SECRET@" + address, allOfT},
		{"watch", fmt.Sprint("host=127.0.0.1 password=SECRET port=", server.Port), allOfT},
		{"watch", allOfT, good},
		{"serve", "app.db", good},
		{"record", "-o", "-", good, allOfT},
		{"uninstall", good},
		{"drop-slot", good, good},
		{"slots", good, good},
		{good},
	} {
		p := command(t, args...)
		require.NotZero(t, p.Wait(), args)
		require.NotRegexp(t, "SEC|RET", p.Stdout.String()+p.Stderr.String())
	}

	p := command(t, "watch", "--json", good, allOfT)
	p.Stdout.Await(t, "rows")
	d.exec("ALTER ROLE me PASSWORD 'other'")
	d.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'me'")
	p.Stderr.Await(t, "password authentication failed")
	require.NotRegexp(t, "SEC|RET", p.Stderr.String())
}
