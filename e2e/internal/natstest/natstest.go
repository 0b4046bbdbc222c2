// Package natstest starts real NATS servers for tests, on loopback and random ports.
package natstest

import (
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
