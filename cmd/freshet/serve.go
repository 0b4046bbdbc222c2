package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/ivm"
)

func newServeCommand() *cobra.Command {
	var (
		s        server
		readOnly bool
		memory   budget
		pg       postgresFlags
	)
	cmd := &cobra.Command{
		Use:   "serve [flags] DATABASE QUERIES.sql",
		Short: "Serve a file's named queries as Server-Sent Events",
		Long: `Serve each named query of a file as an event stream, until Ctrl-C: first its rows, then a
JSON Patch for each change, whichever program writes. The browser module is /client.js,
and the address that is printed is a page on which to try the queries.

  -- name: Board :many
  SELECT id, title FROM issue WHERE project_id = :project ORDER BY id DESC LIMIT 50;

is served at /Board?project=7. A parameter is :x, @x, $x, sqlc.arg(x) or, if it may be
left out, sqlc.narg(x). A question mark has the name that sqlc gives it, and its position:
1, 2 and so on. Values in a URL are read as "freshet watch" reads its ARGs, and those
from /client.js keep their types.
A list, for sqlc.slice(x), IN (:x) or json_each(:x), is x=1&x=2 or x=[1,2].
A statement that cannot be followed, such as a write, is left out with its reason.

` + postgresHelp + serverHelp,
		Example: `  freshet serve app.db queries.sql
  curl -N 'http://127.0.0.1:8080/Board?project=7'
  freshet serve --allow-origin http://localhost:5173 --inspect app.db queries.sql`,
		Args: needs(false, "DATABASE", "QUERIES.sql"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := s.check(); err != nil {
				return err
			}
			isPostgres, err := pg.applies(cmd, args[0])
			if err != nil {
				return err
			}
			queries, err := readQueries(cmd, args[1])
			if err != nil {
				return err
			}
			// Clients are not told why a view has failed, so the engine's warnings are wanted here.
			options := []ivm.Option{ivm.Logger(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))}
			options = append(options, memory.options()...)
			if err := s.bind(); err != nil {
				return err
			}
			defer s.listener.Close()
			serve := func(db *ivm.DB) error { return s.serve(cmd, db, queries) }
			if isPostgres {
				return pg.withQueries(cmd, args[0], queries, options, serve)
			}
			if readOnly {
				return withDatabase(cmd, args[0], append(options, ivm.ReadOnly()), serve)
			}
			check := func(db *ivm.DB) error {
				_, err := queries.check(cmd.Context(), db)
				return err
			}
			return withWAL(cmd, args[0], options, check, serve)
		},
	}
	s.addFlags(cmd)
	cmd.Flags().BoolVar(&readOnly, "read-only", false, "leave the file untouched, in its journal mode too")
	memory.add(cmd)
	pg.add(cmd)
	return cmd
}
