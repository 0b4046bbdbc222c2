package main

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
)

type followFlags struct {
	nats   natsFlags
	server server
	file   string
	report time.Duration
}

func newFollowCommand() *cobra.Command {
	var f followFlags
	cmd := &cobra.Command{
		Use:   "follow [flags] [QUERIES.sql]",
		Short: "Follow a published database, and serve its queries",
		Long: `Keep a copy of what "freshet publish" sends, in memory or in a file, until Ctrl-C. Given
named queries, serve them as "freshet serve" does. A file carries on where it stopped.

` + serverHelp,
		Example: `  freshet follow queries.sql
  freshet follow --server nats://a:4222,nats://b:4222 --file copy.db queries.sql
  freshet follow --file copy.db`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return untilStopped(cmd.Context(), f.run(cmd, args)) },
	}
	f.nats.addFlags(cmd)
	f.server.addFlags(cmd)
	cmd.Flags().StringVar(&f.file, "file", "", "keep the copy in a SQLite `FILE`, not in memory")
	cmd.Flags().DurationVar(&f.report, "report", time.Minute, "how often to log the position and the lag")
	return cmd
}

func (f *followFlags) run(cmd *cobra.Command, args []string) (err error) {
	var queries *queryFile
	switch {
	case f.report <= 0:
		return usagef("--report takes a positive duration, such as 10s")
	case len(args) > 0:
		err = f.server.check()
		if err == nil {
			queries, err = readQueries(cmd, args[0])
		}
	case f.file == "":
		err = usagef("give QUERIES.sql to serve, or a --file to keep")
	}
	if err != nil {
		return err
	}
	log := replicationLogger(cmd)
	nc, err := f.nats.connect(cmd, log)
	if err != nil {
		return err
	}
	defer nc.Close()
	follower, err := replica.Follow(cmd.Context(), nc, replica.FollowOptions{Stream: f.nats.stream, Path: f.file, Options: []ivm.Option{ivm.Logger(log)}})
	if err != nil {
		return err
	}

	// A follower that has stopped must not go on serving its last state.
	ctx, stop := context.WithCancel(cmd.Context())
	var reporting sync.WaitGroup
	reporting.Go(func() {
		defer stop()
		reportLag(ctx, follower, log, f.report)
	})
	if queries != nil {
		cmd.SetContext(ctx)
		err = untilStopped(ctx, f.server.serve(cmd, follower.DB(), queries))
		stop()
	}
	reporting.Wait()
	return errors.Join(err, follower.Close())
}

// reportLag logs a follower's status until it stops or ctx ends.
func reportLag(ctx context.Context, follower *replica.Follower, log *slog.Logger, every time.Duration) {
	for {
		status := follower.Status()
		log.Info("freshet: following", "position", status.Position, "lag", status.Lag.Round(time.Millisecond), "rows", status.Rows)
		select {
		case <-ctx.Done():
			return
		case <-follower.Done():
			return
		case <-time.After(every):
		}
	}
}
