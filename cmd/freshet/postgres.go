package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/freshet-db/freshet/cmd/freshet/internal/pgquery"
	"github.com/freshet-db/freshet/cmd/freshet/internal/terminal"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/postgres"
)

// postgresHelp is part of the help of each command that has postgresFlags.
const postgresHelp = `DATABASE is a SQLite file, or a postgres:// URL. The tables that are read are then copied,
and kept up by logical replication. Queries stay in SQLite's dialect. What the URL leaves
out comes from the PG variables and ~/.pgpass.

`

var (
	postgresURL = regexp.MustCompile(`^postgres(ql)?://`)
	// passwords finds what may hold one, in an argument that an error quotes.
	passwords = regexp.MustCompile(`(?i)(postgres\w*:/+).*@|(password\s*=).*`)
)

func hidePasswords(text string) string { return passwords.ReplaceAllString(text, "$1$2…") }

// postgresFlags are for a DATABASE that is a Postgres URL.
type postgresFlags struct {
	options postgres.Options
	set     *pflag.FlagSet
}

func (p *postgresFlags) add(cmd *cobra.Command) {
	o := &p.options
	p.set = pflag.NewFlagSet("", pflag.ContinueOnError)
	p.set.StringVar(&o.Path, "file", "", "Postgres: keep the copy in a SQLite `FILE`, not in memory")
	p.set.StringVar(&o.Slot, "slot", "", "Postgres: let that file resume, from a slot of this `NAME` that holds WAL until drop-slot")
	p.set.StringVar(&o.Publication, "publication", "", "Postgres: use the existing publication `NAME`")
	p.set.BoolVar(&o.AllRows, "all-rows", false, "Postgres: follow tables under row-level security, and show all their rows")
	p.set.BoolVar(&o.RoundNumerics, "round-numerics", false, "Postgres: round a numeric that SQLite's numbers cannot hold")
	p.set.StringArrayVar(&o.TextNumerics, "text-numeric", nil, "Postgres: keep the numeric `TABLE.COLUMN` as text, with all its digits")
	cmd.Flags().AddFlagSet(p.set)
}

// applies reports whether a DATABASE is Postgres's. It refuses the flags that are for the other kind.
func (p *postgresFlags) applies(cmd *cobra.Command, database string) (isURL bool, err error) {
	isURL = postgresURL.MatchString(database)
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		switch {
		case isURL && (flag.Name == "wal" || flag.Name == "read-only"):
			err = usagef("--%s is for a SQLite file", flag.Name)
		case !isURL && p.set.Lookup(flag.Name) != nil:
			err = usagef("--%s is for a postgres:// URL", flag.Name)
		}
	})
	if p.options.Slot != "" && p.options.Path == "" && err == nil {
		err = usagef("--slot needs a --file to resume")
	}
	return isURL, err
}

// withQuery runs fn on a follower of the tables that a query reads, and gives it the query as that database takes it.
func (p *postgresFlags) withQuery(cmd *cobra.Command, url, query string, options []ivm.Option, fn func(*ivm.DB, string) error) error {
	q, err := pgquery.Parse(query)
	if err != nil {
		return fmt.Errorf("the query is not in SQLite's dialect: %w", err)
	}
	follower, err := p.follow(cmd, url, q.Tables, options)
	if err != nil {
		return err
	}
	err = whileFollowing(cmd, follower, func(db *ivm.DB) error { return fn(db, q.SQL) })
	if errors.Is(err, ivm.ErrNotIncremental) {
		return fmt.Errorf("%w; with --file, SQLite would rerun it", err)
	}
	return err
}

// withQueries runs fn on a follower of the tables that a file's queries read. It leaves out each query that has a
// table which cannot be followed.
func (p *postgresFlags) withQueries(cmd *cobra.Command, url string, file *queryFile, options []ivm.Option, fn func(*ivm.DB) error) error {
	reads := make([][]string, len(file.queries))
	for i := range file.queries {
		if q := &file.queries[i]; q.LeftOut == nil {
			local, err := pgquery.Parse(q.SQL)
			q.SQL, reads[i], q.LeftOut = local.SQL, local.Tables, err
		}
	}
	for {
		if err := file.needQuery(); err != nil {
			return err
		}
		follower, err := p.follow(cmd, url, slices.Concat(reads...), options)
		if err == nil {
			return whileFollowing(cmd, follower, fn)
		}
		refused, ok := errors.AsType[*postgres.TableError](err)
		if !ok {
			return err
		}
		for i := range reads {
			if slices.Contains(reads[i], refused.Table) {
				file.queries[i].LeftOut, reads[i] = refused, nil
			}
		}
	}
}

func (p *postgresFlags) follow(cmd *cobra.Command, url string, tables []string, options []ivm.Option) (*postgres.Follower, error) {
	bar := terminal.StartProgress(cmd.ErrOrStderr(), "copying")
	defer bar.Stop()
	o := p.options
	o.Tables = slices.Compact(slices.Sorted(slices.Values(tables)))
	o.Options = append([]ivm.Option{ivm.Logger(replicationLogger(cmd))}, options...)
	o.Progress = func(rows, estimate int64) { bar.Set(float64(rows) / float64(estimate)) }
	if !terminal.NewScreen(cmd.ErrOrStderr()).Live() {
		o.Progress = progressLines(cmd)
	}
	return postgres.Follow(cmd.Context(), url, o)
}

// progressLines prints a line now and then while a copy lasts.
func progressLines(cmd *cobra.Command) func(rows, estimate int64) {
	var next time.Time
	return func(rows, estimate int64) {
		if rows == 0 {
			next = time.Now().Add(500 * time.Millisecond)
		} else if time.Now().After(next) {
			next = time.Now().Add(5 * time.Second)
			cmd.PrintErrf("freshet: copied %d of about %d rows\n", rows, estimate)
		}
	}
}

// whileFollowing runs fn, and closes the follower. If that stops first, so does the command, which must not go
// on showing its last state.
func whileFollowing(cmd *cobra.Command, follower *postgres.Follower, fn func(*ivm.DB) error) error {
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	go func() {
		<-follower.Done()
		stop()
	}()
	cmd.SetContext(ctx)
	err := fn(follower.DB())
	if cause := follower.Close(); cause != nil {
		return cause
	}
	return err
}
