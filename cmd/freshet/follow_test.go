package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/natstest"
	"github.com/freshet-db/freshet/internal/testkit"
	"github.com/freshet-db/freshet/ivm"
)

// withoutNATSVariables keeps the developer's own NATS settings out of a test.
func withoutNATSVariables(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "NATS_") {
			t.Setenv(name, "")
		}
	}
}

// runUntilStopped starts a command. The returned function interrupts it, and gives its status and its log.
func runUntilStopped(t *testing.T, args ...string) (stop func() (int, string)) {
	ctx, cancel := context.WithCancel(t.Context())
	var (
		stderr bytes.Buffer
		status int
		done   = make(chan struct{})
	)
	go func() {
		defer close(done)
		status = run(ctx, args, nil, io.Discard, &stderr)
	}()
	stop = func() (int, string) {
		cancel()
		<-done
		return status, stderr.String()
	}
	t.Cleanup(func() { stop() })
	return stop
}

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
	withoutNATSVariables(t)
	url := natstest.Start(t).ClientURL()
	database, queries, db := servedFiles(t, servedQueries)
	stopPublisher := runUntilStopped(t, "publish", "--server", url, "--stream", "app", database, "issue")

	t.Run("serving", func(t *testing.T) {
		t.Setenv("NATS_URL", url)
		served := startServer(t, "follow", "--stream", "app", "--listen", "127.0.0.1:0", queries)
		board := testkit.Get(t, http.DefaultClient, served+"Board?project=8")
		assert.Equal(t, `{"rows":[{"id":3}]}`, board.Next())
		_, err := db.SQL().Exec(`INSERT INTO issue VALUES (4, 8, NULL)`)
		require.NoError(t, err)
		assert.Equal(t, `{"patch":[{"op":"add","path":"/1","value":{"id":4}}]}`, board.Next())
	})

	t.Run("uninstalling a copy", func(t *testing.T) {
		copied := filepath.Join(t.TempDir(), "copy.db")
		stop := runUntilStopped(t, "follow", "--server", url, "--stream", "app", "--file", copied)
		var issues int
		require.NoError(t, db.SQL().QueryRow(`SELECT count(*) FROM issue`).Scan(&issues))
		awaitCopy(t, copied, issues)
		status, _, _ := finished(t, "", "uninstall", copied)
		require.Equal(t, exitFailure, status, "the follower is running")
		stop()
		status, _, stderr := finished(t, "", "uninstall", copied)
		require.Zero(t, status, stderr)
		assert.False(t, captured(t, copied))
		awaitCopy(t, copied, issues)
	})

	other := newDatabase(t)
	var stderr bytes.Buffer
	assert.Equal(t, exitFailure, run(t.Context(), []string{"publish", "--server", url, "--stream", "app", other}, nil, io.Discard, &stderr))
	assert.Contains(t, stderr.String(), "belongs to another database")
	assert.False(t, captured(t, other), "a publisher that is refused leaves nothing behind")

	status, log := stopPublisher()
	require.Zero(t, status, log)
	require.NoError(t, db.Close())
	status, _, log = finished(t, "", "publish", "--unpin", database)
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, log, `no capture for the stream "freshet"`)
	require.Zero(t, run(t.Context(), []string{"publish", "--unpin", "--stream", "app", database}, nil, io.Discard, io.Discard))
	db, err := ivm.Open(t.Context(), database)
	require.NoError(t, err)
	defer db.Close()
	var left int
	require.NoError(t, db.SQL().QueryRow(`SELECT count(*) FROM sqlite_schema WHERE name GLOB '_freshet*'`).Scan(&left))
	assert.Zero(t, left)
}

func TestNATSCredentialsAndTLS(t *testing.T) {
	withoutNATSVariables(t)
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
			database, _, _ := servedFiles(t, "")
			var stderr bytes.Buffer
			require.Equal(t, exitFailure, run(t.Context(), []string{"publish", "--server", url, database}, nil, io.Discard, &stderr))
			assert.Contains(t, stderr.String(), "connecting to NATS")

			copied := filepath.Join(t.TempDir(), "copy.db")
			runUntilStopped(t, append([]string{"publish", "--server", url, database}, c.flags...)...)
			stop := runUntilStopped(t, append([]string{"follow", "--server", url, "--file", copied}, c.flags...)...)
			awaitCopy(t, copied, 3)
			status, log := stop()
			assert.Zero(t, status, log)
		})
	}
}

func TestFollowFailsAtStartUp(t *testing.T) {
	withoutNATSVariables(t)
	url := natstest.Start(t).ClientURL()
	copied := filepath.Join(t.TempDir(), "copy.db")
	for want, args := range map[string][]string{
		"give QUERIES.sql":  nil,
		"go together":       {"--file", copied, "--tlscert", "alone.pem"},
		"missing.creds":     {"--file", copied, "--creds", "missing.creds"},
		"stream name":       {"--file", copied, "--stream", "a b"},
		"positive duration": {"--file", copied, "--report", "0"},
	} {
		var stderr bytes.Buffer
		assert.NotZero(t, run(t.Context(), append([]string{"follow", "--server", url}, args...), nil, io.Discard, &stderr))
		assert.Contains(t, stderr.String(), want)
	}
	assert.NoFileExists(t, copied)
}
