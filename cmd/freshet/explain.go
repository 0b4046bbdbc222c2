package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
)

func newExplainCommand() *cobra.Command {
	var mermaid bool
	cmd := &cobra.Command{
		Use:   "explain [flags] DATABASE QUERY [ARG...]",
		Short: "Show how a query would be kept up to date",
		Long: `Show whether a query is maintained incrementally or run again, its operators, the index that each
table is read through, an estimate of the rows read and the memory held, and any CREATE INDEX that
would help. The query is not run, the file is left untouched, and the ARGs may be left out.

` + argumentsHelp,
		Example: `  freshet explain app.db 'SELECT * FROM issue WHERE project_id = ? ORDER BY modified DESC LIMIT 50'
  freshet explain --mermaid app.db board.sql > board.mmd`,
		Args: needs(true, "DATABASE", "QUERY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			query, err := readQuery(cmd, args[1])
			if err != nil {
				return err
			}
			return withDatabase(cmd, args[0], []ivm.Option{ivm.ReadOnly()}, func(db *ivm.DB) error {
				explanation, err := db.Explain(cmd.Context(), query, parseArgs(args[2:])...)
				if err != nil {
					return err
				}
				if !explanation.Rerun && !engine.Of(db).File().InWALMode() {
					cmd.PrintErrln("freshet: the file is not in WAL mode, so watch and record would rerun the query; their --wal makes it incremental")
				}
				text := explanation.String()
				if mermaid {
					text = explanation.Mermaid()
				}
				_, err = io.WriteString(cmd.OutOrStdout(), text)
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&mermaid, "mermaid", false, "print a Mermaid flowchart")
	return cmd
}
