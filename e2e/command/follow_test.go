//go:build unix

package command

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/natstest"
	"github.com/freshet-db/freshet/internal/testkit"
	"github.com/freshet-db/freshet/ivm"
)

func awaitCopy(t *testing.T, path string, issues int) {
	require.Eventually(t, func() bool {
		db, err := ivm.Open(t.Context(), path, ivm.ReadOnly())
		if err != nil {
			return false
		}
		defer db.Close()
		var n int
		return db.SQL().QueryRow(`SELECT count(*) FROM issue`).Scan(&n) == nil && n == issues
	}, natstest.Patience, 20*time.Millisecond)
}

func TestPublishAndFollow(t *testing.T) {
	url := natstest.Start(t).ClientURL()
	database, queries, db := testkit.ServedFiles(t, testkit.ServedQueries)
	publisher := running(t, "publish", "--server", url, "--stream", "app", database, "issue")

	t.Run("serving", func(t *testing.T) {
		follower := process(t, "follow", "--stream", "app", "--listen", "127.0.0.1:0", queries)
		follower.Env = append(follower.Env, "NATS_URL="+url)
		served := startServer(t, follower)
		board := testkit.Get(t, http.DefaultClient, served+"Board?project=8")
		assert.Equal(t, `{"rows":[{"id":3}]}`, board.Next())
		_, err := db.SQL().Exec(`INSERT INTO issue VALUES (4, 8, NULL)`)
		require.NoError(t, err)
		assert.Equal(t, `{"patch":[{"op":"add","path":"/1","value":{"id":4}}]}`, board.Next())
	})

	t.Run("uninstalling a copy", func(t *testing.T) {
		copied := filepath.Join(t.TempDir(), "copy.db")
		follower := running(t, "follow", "--server", url, "--stream", "app", "--file", copied)
		var issues int
		require.NoError(t, db.SQL().QueryRow(`SELECT count(*) FROM issue`).Scan(&issues))
		awaitCopy(t, copied, issues)
		status, _ := finished(t, "uninstall", copied)
		require.Equal(t, exitFailure, status, "the follower is running")
		follower.Interrupt()
		status, stderr := finished(t, "uninstall", copied)
		require.Zero(t, status, stderr)
		assert.False(t, testkit.Captured(t, copied))
		awaitCopy(t, copied, issues)
	})

	other := testkit.NewDatabase(t)
	status, stderr := finished(t, "publish", "--server", url, "--stream", "app", other)
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, stderr, "belongs to another database")
	assert.False(t, testkit.Captured(t, other), "a publisher that is refused leaves nothing behind")

	require.Zero(t, publisher.Interrupt(), &publisher.Stderr)
	require.NoError(t, db.Close())
	status, stderr = finished(t, "publish", "--unpin", database)
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, stderr, `not published to the stream "freshet"`)
	status, stderr = finished(t, "publish", "--unpin", "--stream", "app", database)
	require.Zero(t, status, stderr)
	db, err := ivm.Open(t.Context(), database)
	require.NoError(t, err)
	defer db.Close()
	var left int
	require.NoError(t, db.SQL().QueryRow(`SELECT count(*) FROM sqlite_schema WHERE name GLOB '_freshet*'`).Scan(&left))
	assert.Zero(t, left)
}

func TestStartingOverFromABackupAndUninstalling(t *testing.T) {
	url := natstest.Start(t).ClientURL()
	database, _, db := testkit.ServedFiles(t, "")
	copied, backup := filepath.Join(t.TempDir(), "copy.db"), filepath.Join(t.TempDir(), "backup.db")
	publisher := running(t, "publish", "--server", url, database)
	follower := running(t, "follow", "--server", url, "--file", copied)
	awaitCopy(t, copied, 3)
	_, err := db.SQL().Exec(`VACUUM INTO ?; INSERT INTO issue VALUES (4, 8, NULL)`, backup)
	require.NoError(t, err)
	awaitCopy(t, copied, 4)
	status, stderr := finished(t, "uninstall", database)
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, stderr, "a publisher is running")
	require.Zero(t, publisher.Interrupt(), &publisher.Stderr)

	status, stderr = finished(t, "publish", "--server", url, backup)
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, stderr, "behind its stream")
	assert.Contains(t, stderr, "--start-over")
	awaitCopy(t, copied, 4)
	publisher = running(t, "publish", "--server", url, "--start-over", backup)
	awaitCopy(t, copied, 3)
	require.Zero(t, publisher.Interrupt(), &publisher.Stderr)
	assert.Zero(t, follower.Interrupt(), &follower.Stderr)

	require.FileExists(t, backup+"-publisher-freshet.saved")
	status, stderr = finished(t, "uninstall", backup)
	require.Zero(t, status, stderr)
	assert.False(t, testkit.Captured(t, backup))
	left, err := filepath.Glob(backup + "-*")
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestPublishAndFollowOnALeafNodeThatRequiresMaxBytes(t *testing.T) {
	url := natstest.StartLeaf(t, natstest.Account("max_file: 10M, max_bytes_required: true")).ClientURL()
	database, _, db := testkit.ServedFiles(t, "")
	copied := filepath.Join(t.TempDir(), "copy.db")
	publisher := running(t, "publish", "--server", url, database)
	follower := running(t, "follow", "--server", url, "--file", copied)
	awaitCopy(t, copied, 3)
	_, err := db.SQL().Exec(`INSERT INTO issue VALUES (4, 8, NULL)`)
	require.NoError(t, err)
	awaitCopy(t, copied, 4)
	assert.Zero(t, follower.Interrupt(), &follower.Stderr)
	assert.Zero(t, publisher.Interrupt(), &publisher.Stderr)
}

func TestNATSCredentialsAndTLS(t *testing.T) {
	save := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "secret")
		require.NoError(t, os.WriteFile(path, content, 0o600))
		return path
	}
	web := httptest.NewTLSServer(nil) // for its certificate, which is good for 127.0.0.1
	web.Close()
	certificate := web.TLS.Certificates[0]
	private, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	require.NoError(t, err)
	cert := save(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}))
	key := save(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	user, err := nkeys.CreateUser()
	require.NoError(t, err)
	public, _ := user.PublicKey()
	seed, _ := user.Seed()

	for name, c := range map[string]struct {
		demand func(*natsserver.Options)
		flags  []string
	}{
		"password": {func(o *natsserver.Options) { o.Username, o.Password = "ann", "p@ss" }, []string{"--user", "ann", "--password", "p@ss"}},
		"token":    {func(o *natsserver.Options) { o.Authorization = "secret" }, []string{"--nats-token", "secret"}},
		"nkey":     {func(o *natsserver.Options) { o.Nkeys = []*natsserver.NkeyUser{{Nkey: public}} }, []string{"--nkey", save(seed)}},
		"TLS": {func(o *natsserver.Options) {
			o.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAnyClientCert}
			o.TLSTimeout = natstest.Patience.Seconds()
		}, []string{"--tlsca", cert, "--tlscert", cert, "--tlskey", key}},
	} {
		t.Run(name, func(t *testing.T) {
			url := natstest.Start(t, c.demand).ClientURL()
			database, _, _ := testkit.ServedFiles(t, "")
			status, stderr := finished(t, "publish", "--server", url, database)
			require.Equal(t, exitFailure, status)
			assert.Contains(t, stderr, "connecting to NATS")

			copied := filepath.Join(t.TempDir(), "copy.db")
			running(t, append([]string{"publish", "--server", url, database}, c.flags...)...)
			follower := running(t, append([]string{"follow", "--server", url, "--file", copied}, c.flags...)...)
			awaitCopy(t, copied, 3)
			assert.Zero(t, follower.Interrupt(), &follower.Stderr)
		})
	}
}

func TestFollowFailsAtStartUp(t *testing.T) {
	url := natstest.Start(t).ClientURL()
	copied := filepath.Join(t.TempDir(), "copy.db")
	for want, args := range map[string][]string{
		"give QUERIES.sql":  nil,
		"go together":       {"--file", copied, "--tlscert", "alone.pem"},
		"missing.creds":     {"--file", copied, "--creds", "missing.creds"},
		"stream name":       {"--file", copied, "--stream", "a b"},
		"positive duration": {"--file", copied, "--report", "0"},
	} {
		status, stderr := finished(t, append([]string{"follow", "--server", url}, args...)...)
		assert.NotZero(t, status)
		assert.Contains(t, stderr, want)
	}
	assert.NoFileExists(t, copied)
}
