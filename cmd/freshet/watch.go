package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
)

func newWatchCommand() *cobra.Command {
	var asJSON, readOnly bool
	cmd := &cobra.Command{
		Use:   "watch [flags] DATABASE QUERY [ARG...]",
		Short: "Show a query's result, and keep it up to date",
		Long: `Show a query's result, and follow it as any program writes to the file, until Ctrl-C.

` + argumentsHelp,
		Example: `  freshet watch app.db 'SELECT status, count(*) FROM issue GROUP BY status'
  freshet watch app.db 'SELECT * FROM issue WHERE project_id = ? ORDER BY id DESC LIMIT 10' 7
  freshet watch --json app.db board.sql :project=7`,
		Args: needs(true, "DATABASE", "QUERY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			query, err := readQuery(cmd, args[1])
			if err != nil {
				return err
			}
			var options []ivm.Option
			if readOnly {
				options = append(options, ivm.ReadOnly())
			}
			return withDatabase(cmd, args[0], options, func(db *ivm.DB) error {
				view, err := (*engine.Engine)(db).Watch(cmd.Context(), query, parseArgs(args[2:]))
				if err != nil {
					return err
				}
				return untilStopped(cmd.Context(), printPatches(cmd, view))
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, `print {"rows": [...]}, then a {"patch": [...]} line for each change`)
	cmd.Flags().BoolVar(&readOnly, "read-only", false, "leave the file untouched, and run the query again after each commit")
	return cmd
}

// printPatches follows a view as JSON lines. It outlasts a failure of the view, which a migration may cause.
func printPatches(cmd *cobra.Command, view *engine.View) error {
	var last *engine.Snapshot
	for step, err := range engine.Steps(cmd.Context(), view) {
		if cmd.Context().Err() != nil {
			break
		}
		if err != nil {
			printError(cmd, fmt.Errorf("the view has no result for now: %w", err))
			continue
		}
		next := step.Snapshots[0]
		if last == nil {
			_, err = cmd.OutOrStdout().Write(append(next.AppendJSON([]byte(`{"rows":`)), "}\n"...))
		} else if patch := next.Patch(last); len(patch) > 0 {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "{\"patch\":%s}\n", patch)
		}
		if last = next; err != nil {
			return err
		}
	}
	return nil
}
