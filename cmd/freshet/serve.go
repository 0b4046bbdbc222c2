package main

import (
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/cmd/freshet/internal/queryfile"
	"github.com/freshet-db/freshet/internal/web"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/live"
)

func newServeCommand() *cobra.Command {
	var (
		s        server
		readOnly bool
		memory   budget
	)
	cmd := &cobra.Command{
		Use:   "serve [flags] DATABASE QUERIES.sql",
		Short: "Serve a file's named queries as Server-Sent Events",
		Long: `Serve each named query of a file as an event stream, until Ctrl-C: first its rows, then a
JSON Patch for each change, whichever program writes. The browser module is /client.js.

  -- name: Board :many
  SELECT id, title FROM issue WHERE project_id = :project ORDER BY id DESC LIMIT 50;

is served at /Board?project=7. A parameter is :x, @x, $x, sqlc.arg(x) or, if it may be
left out, sqlc.narg(x). Question marks are named 1, 2 and so on. Values in a URL are
read as "freshet watch" reads its ARGs, and those from /client.js keep their types.
A list, for sqlc.slice(x), IN (:x) or json_each(:x), is x=1&x=2 or x=[1,2].
Statements that write are left out.

` + serverHelp,
		Example: `  freshet serve app.db queries.sql
  curl -N 'http://127.0.0.1:8080/Board?project=7'
  freshet serve --allow-origin http://localhost:5173 --inspect app.db queries.sql`,
		Args: needs(false, "DATABASE", "QUERIES.sql"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := s.check(); err != nil {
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
			if readOnly {
				return withDatabase(cmd, args[0], append(options, ivm.ReadOnly()), serve)
			}
			check := func(db *ivm.DB) error {
				_, err := live.New(cmd.Context(), db, queries, s.limits)
				return err
			}
			return withWAL(cmd, args[0], options, check, serve)
		},
	}
	s.addFlags(cmd)
	cmd.Flags().BoolVar(&readOnly, "read-only", false, "leave the file untouched, in its journal mode too")
	memory.add(cmd)
	return cmd
}

// readQueries returns the named queries of a file, each taking its arguments from the URL.
func readQueries(cmd *cobra.Command, path string) (live.Queries, error) {
	text, err := readSQLFile(cmd, path)
	if err != nil {
		return nil, err
	}
	named, err := queryfile.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	queries := live.Queries{}
	for _, q := range named {
		if q.Writes {
			cmd.PrintErrf("freshet: query %q writes, so it is not served\n", q.Name)
		} else {
			queries[q.Name] = live.Query{SQL: q.SQL, Args: argsFromURL(q.Params)}
		}
	}
	if len(queries) == 0 {
		return nil, fmt.Errorf("%s has no SELECT to serve", path)
	}
	return queries, nil
}

func argsFromURL(params []queryfile.Param) func(*http.Request, url.Values) ([]any, error) {
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.Name
	}
	refuse := func(name, fault string) error {
		return live.Refuse(http.StatusBadRequest, fmt.Sprintf("parameter %.100q is %s; the query takes %q", name, fault, names))
	}
	return func(r *http.Request, given url.Values) ([]any, error) {
		for name := range given {
			if !slices.Contains(names, name) {
				return nil, refuse(name, "unknown")
			}
		}
		types := web.ParamTypes(r.Context())
		args := make([]any, len(params))
		for i, p := range params {
			arg, err := paramValue(p, given[p.Name], types[p.Name])
			if err != nil {
				return nil, refuse(p.Name, err.Error())
			}
			args[i] = sql.Named(p.Name, arg)
		}
		return args, nil
	}
}

// paramValue returns a parameter's value from its texts in the URL, and from their types if the browser client has sent those.
func paramValue(p queryfile.Param, texts, types []string) (any, error) {
	switch listed := len(types) > 0 && types[0] == web.ListType; {
	case listed && p.List == queryfile.NoList:
		return nil, errors.New("a list")
	case listed:
		return web.ParamList(types[1:], texts)
	case len(texts) > 1 && p.List == queryfile.NoList:
		return nil, errors.New("repeated")
	case len(types) > 0:
		return web.ParamValue(types[0], strings.Join(texts, ""))
	case len(texts) > 1 || len(texts) == 1 && isOneItem(p, texts[0]):
		items := make([]any, len(texts))
		for i, text := range texts {
			items[i] = parseValue(text)
		}
		return items, nil
	case len(texts) == 1:
		return parseValue(texts[0]), nil
	case !p.Optional:
		return nil, errors.New("missing")
	}
	return nil, nil
}

// isOneItem reports whether a parameter's only text stands for a list of one.
func isOneItem(p queryfile.Param, text string) bool {
	if p.List != queryfile.Array {
		return p.List == queryfile.Slice && !strings.HasPrefix(text, "[")
	}
	_, isText := parseValue(text).(string)
	return isText && strings.IndexAny(text, `[{'"`) != 0
}
