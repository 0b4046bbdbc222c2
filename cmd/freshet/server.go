package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/cmd/freshet/internal/guard"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/inspect"
	"github.com/freshet-db/freshet/ivm/live"
	"github.com/freshet-db/freshet/ivm/metrics"
)

// serverHelp ends the help of each command that has a server's flags.
const serverHelp = `The server listens on loopback, and answers only requests with its own Host and Origin.
To listen elsewhere it needs a token, which clients send as "Authorization: Bearer TOKEN"
or as a password. Beyond a trusted network, give it --tls-cert and --tls-key, or put TLS
in front of it.`

// server is an HTTP server as its flags describe it. A command calls addFlags, then check before it opens
// anything, then serve.
type server struct {
	listen            string
	metrics           bool
	inspect           bool
	limits            live.Options
	rules             guard.Rules
	certFile, keyFile string
	tls               *tls.Config // nil for plain HTTP
	address           *net.TCPAddr
	listener          *net.TCPListener
}

func (s *server) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.listen, "listen", "127.0.0.1:8080", "listen on `HOST:PORT`; port 0 is any that is free")
	flags.StringVar(&s.rules.Token, "token", "", "the `SECRET` that clients must send; $FRESHET_TOKEN keeps it out of ps")
	flags.StringSliceVar(&s.rules.Hosts, "allow-host", nil, "a host `NAME` that the server goes by")
	flags.StringSliceVar(&s.rules.Origins, "allow-origin", nil, "an `ORIGIN` whose pages may connect, such as http://localhost:5173")
	flags.StringVar(&s.certFile, "tls-cert", "", "speak HTTPS and HTTP/2, with the certificate chain in this PEM `FILE`")
	flags.StringVar(&s.keyFile, "tls-key", "", "the PEM `FILE` of the certificate's private key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	flags.BoolVar(&s.inspect, "inspect", false, "serve the inspector at /inspect/")
	flags.BoolVar(&s.metrics, "metrics", false, "serve metrics for Prometheus at /metrics")
	flags.IntVar(&s.limits.MaxConnections, "max-connections", live.DefaultMaxConnections, "the most event streams at once")
	flags.IntVar(&s.limits.MaxViews, "max-views", live.DefaultMaxViews, "the most views on one stream")
}

// check completes the flags' values, and refuses those that are wrong or unsafe.
func (s *server) check() (err error) {
	s.address, err = net.ResolveTCPAddr("tcp", s.listen)
	if err != nil {
		return usagef("--listen takes HOST:PORT: %w", err)
	}
	if s.limits.MaxConnections < 0 || s.limits.MaxViews < 0 {
		return usagef("--max-connections and --max-views cannot be negative")
	}
	s.rules.Token = strings.TrimSpace(cmp.Or(s.rules.Token, os.Getenv("FRESHET_TOKEN")))
	s.rules.Exposed = !s.address.IP.IsLoopback()
	if s.rules.Exposed && s.rules.Token == "" {
		return usagef("other machines could reach %q: set FRESHET_TOKEN or --token, or listen on 127.0.0.1", s.listen)
	}
	if host, _, _ := net.SplitHostPort(s.listen); host != "" {
		s.rules.Hosts = append(s.rules.Hosts, host)
	}
	for i, origin := range s.rules.Origins {
		s.rules.Origins[i], err = guard.Origin(origin)
		if err != nil {
			return usagef("--allow-origin: %w", err)
		}
	}
	if s.certFile != "" || s.keyFile != "" {
		certificate, err := tls.LoadX509KeyPair(s.certFile, s.keyFile)
		if err != nil {
			return fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		s.tls = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	return nil
}

// serve serves queries at the root until the command's context ends, and then returns nil.
func (s *server) serve(cmd *cobra.Command, db *ivm.DB, file *queryFile) error {
	file, err := file.check(cmd.Context(), db)
	if err != nil {
		return err
	}
	file.reportLeftOut(cmd)
	s.limits.NotFound = file.notFound
	views, err := live.New(cmd.Context(), db, file.served(), s.limits)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	s.mountPage(mux, file, views)
	mux.Handle("/{name}", views)
	if s.inspect {
		mux.Handle("/inspect/", inspect.Handler(db))
		mux.Handle("/inspect", http.RedirectHandler("/inspect/", http.StatusFound))
	}
	if s.metrics {
		registry := prometheus.NewRegistry()
		registry.MustRegister(metrics.Collector(db), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	}
	s.rules.Public = "/client.js" // an import statement cannot send a token
	return s.run(cmd.Context(), cmd, mux)
}

// bind takes the server's address, unless it has it already.
func (s *server) bind() (err error) {
	if s.listener != nil {
		return nil
	}
	s.listener, err = net.ListenTCP("tcp", s.address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	return nil
}

// run prints the server's address, and serves a handler behind the guard until ctx ends.
func (s *server) run(ctx context.Context, cmd *cobra.Command, handler http.Handler) error {
	if err := s.bind(); err != nil {
		return err
	}
	listener := s.listener
	defer listener.Close()
	server := &http.Server{
		Handler:           s.rules.Wrap(handler),
		BaseContext:       func(net.Listener) context.Context { return ctx }, // which ends the streams
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      time.Minute, // streams set their own deadlines
		IdleTimeout:       time.Minute,
		TLSConfig:         s.tls,
		ErrorLog:          slog.NewLogLogger(newLogger(cmd).Handler(), slog.LevelError),
	}
	scheme, serve := "http", server.Serve
	if s.tls != nil {
		scheme, serve = "https", func(l net.Listener) error { return server.ServeTLS(l, "", "") }
	}
	if _, err := fmt.Fprintf(cmd.OutOrStdout(), "Serving on %s://%s/\n", scheme, listener.Addr()); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
