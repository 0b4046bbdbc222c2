package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
)

func newWatchCommand() *cobra.Command {
	var (
		asJSON bool
		flags  viewFlags
		pg     postgresFlags
	)
	cmd := &cobra.Command{
		Use:   "watch [flags] DATABASE QUERY [ARG...]",
		Short: "Show a query's result, and keep it up to date",
		Long: `Show a query's result, and follow it as any program writes to the database, until Ctrl-C.
Rows are marked as they enter (+), leave (-), change (~) and move (↑ ↓).

` + postgresHelp + argumentsHelp,
		Example: `  freshet watch app.db 'SELECT status, count(*) FROM issue GROUP BY status'
  freshet watch app.db 'SELECT * FROM issue WHERE project_id = ? ORDER BY id DESC LIMIT 10' 7
  freshet watch --json app.db board.sql :project=7
  freshet watch postgres://localhost/app 'SELECT status, count(*) FROM issue GROUP BY status'`,
		Args: needs(true, "DATABASE", "QUERY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			isPostgres, err := pg.applies(cmd, args[0])
			if err != nil {
				return err
			}
			query, err := readQuery(cmd, args[1])
			if err != nil {
				return err
			}
			show := func(view *engine.View) error {
				return whileRead(cmd, func(ctx context.Context) error {
					if asJSON {
						return follow(ctx, cmd, view, patchPrinter(cmd.OutOrStdout()))
					}
					return newBoard(nil, view).show(ctx, cmd, " · "+view.Explain().Mode()+" · Ctrl-C stops")
				})
			}
			if !isPostgres {
				return flags.withView(cmd, args[0], nil, query, parseArgs(args[2:]), show)
			}
			return pg.withQuery(cmd, args[0], query, flags.memory.options(), func(db *ivm.DB, query string) error {
				return withFirstResult(cmd, db, query, parseArgs(args[2:]), show)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, `print {"rows": [...]}, then a {"patch": [...]} line for each change`)
	flags.add(cmd)
	pg.add(cmd)
	return cmd
}

// whileRead runs fn with a context that also ends if standard output is a pipe and loses its reader.
// Otherwise `freshet watch ... | head -1` would go on until the next change.
func whileRead(cmd *cobra.Command, fn func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(cmd.Context())
	polled := make(chan struct{})
	go func() {
		defer close(polled)
		if awaitClosedPipe(ctx, cmd.OutOrStdout()) {
			cancel(syscall.EPIPE)
		}
	}()
	err := fn(ctx)
	cancel(nil)
	<-polled
	if errors.Is(context.Cause(ctx), syscall.EPIPE) {
		return syscall.EPIPE
	}
	return err
}

// patchPrinter returns a function that prints the first result that it is given, and then patches.
func patchPrinter(out io.Writer) func(*engine.Snapshot) error {
	var last *engine.Snapshot
	return func(next *engine.Snapshot) (err error) {
		if last == nil {
			_, err = out.Write(append(next.AppendJSON([]byte(`{"rows":`)), "}\n"...))
		} else if patch := next.Patch(last); len(patch) > 0 {
			_, err = fmt.Fprintf(out, "{\"patch\":%s}\n", patch)
		}
		last = next
		return err
	}
}
