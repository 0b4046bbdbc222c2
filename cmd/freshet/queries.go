package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/cmd/freshet/internal/queryfile"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/live"
)

// queryFile is a file of named queries.
type queryFile struct {
	path    string
	queries []queryfile.Query
}

// readQueries reads a file that has a query to serve, as far as can be told without the database.
func readQueries(cmd *cobra.Command, path string) (*queryFile, error) {
	text, err := readSQLFile(cmd, path)
	if err != nil {
		return nil, err
	}
	queries, err := queryfile.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f := &queryFile{path, queries}
	return f, f.needQuery()
}

// check returns the file with those queries left out that a database cannot follow. It fails if that is all of them.
func (f *queryFile) check(ctx context.Context, db *ivm.DB) (*queryFile, error) {
	checked := &queryFile{f.path, slices.Clone(f.queries)}
	for i, q := range f.queries {
		if q.LeftOut != nil {
			continue
		}
		alone, err := live.New(ctx, db, live.Queries{q.Name: liveQuery(q)}, live.Options{})
		if err == nil {
			alone.Close()
		}
		checked.queries[i].LeftOut = errors.Unwrap(err) // without the query's name
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return checked, checked.needQuery()
}

func (f *queryFile) needQuery() error {
	if len(f.served()) > 0 {
		return nil
	}
	return errors.Join(append([]error{fmt.Errorf("%s has no SELECT to serve", f.path)}, f.leftOut()...)...)
}

// served returns the queries that are not left out.
func (f *queryFile) served() live.Queries {
	queries := live.Queries{}
	for _, q := range f.queries {
		if q.LeftOut == nil {
			queries[q.Name] = liveQuery(q)
		}
	}
	return queries
}

func liveQuery(q queryfile.Query) live.Query {
	return live.Query{SQL: q.SQL, Args: argsFromURL(q.Params)}
}

func (f *queryFile) leftOut() (reasons []error) {
	for _, q := range f.queries {
		if q.LeftOut != nil {
			reasons = append(reasons, fmt.Errorf("%s:%d: %s", f.path, q.Line, whyLeftOut(q)))
		}
	}
	return reasons
}

func (f *queryFile) reportLeftOut(cmd *cobra.Command) {
	for _, reason := range f.leftOut() {
		printError(cmd, reason)
	}
}

func whyLeftOut(q queryfile.Query) string {
	if q.Name == "" {
		return fmt.Sprintf("a statement is left out: %v", q.LeftOut)
	}
	return fmt.Sprintf("query %q is left out: %v", q.Name, q.LeftOut)
}

// notFound says why a name is not served. Whoever may connect may read every query, so their names are no secret.
func (f *queryFile) notFound(name string) error {
	var names []string
	for _, q := range f.queries {
		switch {
		case q.LeftOut == nil:
			names = append(names, q.Name)
		case q.Name == name && name != "":
			return live.Refuse(http.StatusNotFound, whyLeftOut(q))
		}
	}
	return live.Refuse(http.StatusNotFound, fmt.Sprintf("no query is named %.100q; the queries are %q", name, names))
}
