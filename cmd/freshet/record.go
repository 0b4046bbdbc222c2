package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/ivm"
)

func newRecordCommand() *cobra.Command {
	var (
		output string
		flags  viewFlags
	)
	cmd := &cobra.Command{
		Use:   "record [flags] DATABASE QUERY [ARG...]",
		Short: "Write a view, its tables and their changes as a stream",
		Long: `Write a stream for 'freshet replay': the tables that a query reads, their rows, the view, and
each change that any program then makes to those tables, until Ctrl-C.

The stream holds every row of those tables. Look through it before you share it.

` + argumentsHelp,
		Example: `  freshet record -o bug.jsonl app.db board.sql 7
  freshet replay --verify bug.jsonl`,
		Args: needs(true, "DATABASE", "QUERY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			query, err := readQuery(cmd, args[1])
			if err != nil {
				return err
			}
			if output == "-" {
				_, err := recordView(cmd, cmd.OutOrStdout(), flags, args[0], query, args[2:])
				return err
			}
			file, err := os.OpenFile(output, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if err != nil {
				return err
			}
			began, err := recordView(cmd, file, flags, args[0], query, args[2:])
			err = errors.Join(err, file.Close())
			if !began {
				err = errors.Join(err, os.Remove(output))
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "-", "write to this new `file`, not to standard output")
	flags.add(cmd)
	return cmd
}

// recordView records until the command is stopped or out fails, and reports whether it got as far as the view.
func recordView(cmd *cobra.Command, out io.Writer, flags viewFlags, path, query string, args []string) (began bool, err error) {
	var watching atomic.Bool
	encoder := stream.NewEncoder(out)
	healthy, fail := context.WithCancel(context.Background())
	defer fail()
	options := []ivm.Option{ivm.Logger(slog.New(slog.DiscardHandler)), engine.OptionOf[ivm.Option](func(c *engine.Config) error {
		c.Record = func(step stream.Step) error {
			err := encoder.Encode(step)
			if err != nil {
				fail()
			} else if step.Kind == stream.Watch {
				watching.Store(true)
			}
			return err
		}
		return nil
	})}
	err = flags.withView(cmd, path, options, query, parseArgs(args), func(view *engine.View) error {
		began = watching.Load()
		if healthy.Err() != nil {
			return nil // closing the database returns the recording's error
		}
		if !began {
			return fmt.Errorf("the query cannot be recorded: %w", stream.ErrOpaque)
		}
		cmd.PrintErrln("Recording. Ctrl-C stops.")
		return whileRead(cmd, func(ctx context.Context) error {
			ctx, stop := context.WithCancel(ctx)
			defer stop()
			defer context.AfterFunc(healthy, stop)()
			return follow(ctx, cmd, view, func(*engine.Snapshot) error { return nil })
		})
	})
	return began, err
}
