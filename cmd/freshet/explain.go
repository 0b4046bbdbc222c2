package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
)

func newExplainCommand() *cobra.Command {
	var (
		mermaid bool
		pg      postgresFlags
	)
	cmd := &cobra.Command{
		Use:   "explain [flags] DATABASE QUERY [ARG...]",
		Short: "Show how a query would be kept up to date",
		Long: `Show whether a query is maintained incrementally or run again, its operators, the index that each
table is read through, an estimate of the rows read and the memory held, and any CREATE INDEX that
would help. The query is not run, the file is left untouched, and the ARGs may be left out.

` + postgresHelp + argumentsHelp,
		Example: `  freshet explain app.db 'SELECT * FROM issue WHERE project_id = ? ORDER BY modified DESC LIMIT 50'
  freshet explain --mermaid app.db board.sql > board.mmd`,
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
			explain := func(db *ivm.DB, query string) error {
				explanation, err := db.Explain(cmd.Context(), query, parseArgs(args[2:])...)
				if err != nil {
					return err
				}
				if !explanation.Rerun && !isPostgres && !engine.Of(db).File().InWALMode() {
					cmd.PrintErrln("freshet: the file is not in WAL mode, so watch and record would rerun the query; their --wal makes it incremental")
				}
				text := explanation.String()
				if mermaid {
					text = explanation.Mermaid()
				}
				_, err = io.WriteString(cmd.OutOrStdout(), text)
				return err
			}
			if isPostgres {
				return pg.withQuery(cmd, args[0], query, nil, explain)
			}
			return withDatabase(cmd, args[0], []ivm.Option{ivm.ReadOnly()}, func(db *ivm.DB) error { return explain(db, query) })
		},
	}
	cmd.Flags().BoolVar(&mermaid, "mermaid", false, "print a Mermaid flowchart")
	pg.add(cmd)
	return cmd
}
