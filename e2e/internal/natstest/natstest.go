// Package natstest starts real NATS servers for tests, on loopback and random ports.
package natstest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
)

// Patience bounds a wait for something that must happen, on a machine that may be very busy.
const Patience = 2 * time.Minute

// Options returns the settings of a JetStream server that keeps its data in dir.
func Options(dir string) *server.Options {
	return &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, NoLog: true, NoSigs: true}
}

// Start runs a server until the test ends, with its options changed by adjust.
func Start(t testing.TB, adjust ...func(*server.Options)) *server.Server {
	t.Helper()
	options := Options(t.TempDir())
	for _, change := range adjust {
		change(options)
	}
	s, err := server.NewServer(options)
	require.NoError(t, err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	require.True(t, s.ReadyForConnections(Patience))
	return s
}

// Config applies the text of a configuration file to a server's options.
func Config(t testing.TB, text string) func(*server.Options) {
	return func(o *server.Options) {
		path := filepath.Join(t.TempDir(), "nats.conf")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		require.NoError(t, o.ProcessConfigFile(path))
	}
}

// Account returns the configuration that puts every client in an account with these JetStream limits.
func Account(limits string) string {
	return fmt.Sprintf("accounts {APP {jetstream {%s}, users [{user: app, password: app}]}}\nno_auth_user: app\n", limits)
}

// StartLeaf runs a hub, and returns a single leaf node of it that has its own JetStream domain.
// The configuration must come from Account.
func StartLeaf(t testing.TB, account string) *server.Server {
	t.Helper()
	hub := Start(t, Config(t, `jetstream {domain: hub}, leafnodes {listen: "127.0.0.1:-1"}`))
	about, err := hub.Varz(nil)
	require.NoError(t, err)
	leaf := Start(t, Config(t, account+fmt.Sprintf(
		`server_name: edge, jetstream {domain: edge}, leafnodes {remotes [{url: "nats://127.0.0.1:%d", account: APP}]}`, about.LeafNode.Port)))
	require.Eventually(t, func() bool { return leaf.NumLeafNodes() == 1 }, Patience, 10*time.Millisecond)
	return leaf
}

// Connect returns a connection that lasts until the test ends.
func Connect(t testing.TB, url string, options ...nats.Option) *nats.Conn {
	t.Helper()
	require.NotEmpty(t, url, "an empty URL means the default port")
	nc, err := nats.Connect(url, append([]nats.Option{
		nats.MaxReconnects(-1), nats.ReconnectWait(50 * time.Millisecond), nats.Timeout(Patience),
	}, options...)...)
	require.NoError(t, err)
	t.Cleanup(nc.Close)
	return nc
}
