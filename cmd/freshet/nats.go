package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/ivm/replica"
)

// natsFlags are the settings of a connection, under the names and variables that the nats command has for them.
type natsFlags struct {
	stream                                  string
	url, creds, nkey, user, password, token string
	cert, key, ca                           string
	tlsFirst                                bool
	variables                               map[*string]string
}

func (n *natsFlags) addFlags(cmd *cobra.Command) {
	n.variables = map[*string]string{}
	// A variable is not the flag's default, or the help would print its secret.
	add := func(to *string, name, variable, usage string) {
		cmd.Flags().StringVar(to, name, "", usage+" ($"+variable+")")
		n.variables[to] = variable
	}
	add(&n.url, "server", "NATS_URL", "NATS `URLS`, with commas between; by default "+nats.DefaultURL)
	add(&n.creds, "creds", "NATS_CREDS", "a NATS credentials `FILE`")
	add(&n.nkey, "nkey", "NATS_NKEY", "a `FILE` with an NKey seed")
	add(&n.user, "user", "NATS_USER", "the NATS user's `NAME`")
	add(&n.password, "password", "NATS_PASSWORD", "that user's `PASSWORD`")
	add(&n.token, "nats-token", "NATS_TOKEN", "a NATS `TOKEN`")
	add(&n.cert, "tlscert", "NATS_CERT", "the client's TLS certificate `FILE`")
	add(&n.key, "tlskey", "NATS_KEY", "that certificate's key `FILE`")
	add(&n.ca, "tlsca", "NATS_CA", "a `FILE` of certificate authorities to trust")
	cmd.Flags().BoolVar(&n.tlsFirst, "tlsfirst", false, "start TLS before the server's greeting")
	cmd.Flags().StringVar(&n.stream, "stream", replica.DefaultStream, "the stream's `NAME`")
}

// connect fails if no server takes the connection now. Afterwards, it reconnects for as long as it takes.
func (n *natsFlags) connect(cmd *cobra.Command, log *slog.Logger) (*nats.Conn, error) {
	for to, variable := range n.variables {
		*to = cmp.Or(*to, os.Getenv(variable))
	}
	options := []nats.Option{
		nats.Name(cmd.CommandPath()), nats.MaxReconnects(-1), nats.UserInfo(n.user, n.password), nats.Token(n.token),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reports an error", "error", err) }),
	}
	if n.creds != "" {
		options = append(options, nats.UserCredentials(n.creds))
	}
	if n.nkey != "" {
		option, err := nats.NkeyOptionFromSeed(n.nkey)
		if err != nil {
			return nil, fmt.Errorf("--nkey: %w", err)
		}
		options = append(options, option)
	}
	if (n.cert == "") != (n.key == "") {
		return nil, usagef("--tlscert and --tlskey go together")
	} else if n.cert != "" {
		options = append(options, nats.ClientCert(n.cert, n.key))
	}
	if n.ca != "" {
		options = append(options, nats.RootCAs(n.ca))
	}
	if n.tlsFirst {
		options = append(options, nats.TLSHandshakeFirst())
	}
	nc, err := nats.Connect(cmp.Or(n.url, nats.DefaultURL), options...)
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS (see --server): %w", err)
	}
	return nc, nil
}

// replicationLogger shows every level, since a publisher or follower reports its progress only there.
func replicationLogger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}
