package main

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/cmd/freshet/internal/terminal"
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
)

// withDatabase runs fn on a SQLite file that exists, and closes it.
func withDatabase(cmd *cobra.Command, path string, options []ivm.Option, fn func(*ivm.DB) error) error {
	if postgresURL.MatchString(path) {
		return usagef("%s takes a SQLite file: only watch, explain and serve follow Postgres", cmd.Name())
	}
	db, err := ivm.Open(cmd.Context(), path, append([]ivm.Option{ivm.MustExist(), ivm.Logger(newLogger(cmd))}, options...)...)
	if err != nil {
		return err
	}
	return errors.Join(fn(db), db.Close())
}

// keepJournalMode has a file that is not in WAL mode opened read-only.
var keepJournalMode = engine.OptionOf[ivm.Option](func(c *engine.Config) error {
	c.KeepJournalMode = true
	return nil
})

// withWAL is withDatabase for a command that needs WAL mode. Before it switches a file, check gets that
// file read-only, so that a mistake in the command changes nothing.
func withWAL(cmd *cobra.Command, path string, options []ivm.Option, check, fn func(*ivm.DB) error) error {
	err := withDatabase(cmd, path, []ivm.Option{ivm.ReadOnly()}, func(db *ivm.DB) error {
		if engine.Of(db).File().InWALMode() {
			return nil
		}
		return check(db)
	})
	if err != nil {
		return err
	}
	return withDatabase(cmd, path, options, func(db *ivm.DB) error {
		if engine.Of(db).File().Switched() {
			cmd.PrintErrf("freshet: %q is now in WAL mode, and stays so\n", path)
		}
		return fn(db)
	})
}

// viewFlags say what a command that follows one view may do to the file, and how much memory it may hold.
type viewFlags struct {
	readOnly, wal bool
	memory        budget
}

func (f *viewFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.readOnly, "read-only", false, "leave the file untouched, as is the default, and do not suggest --wal")
	cmd.Flags().BoolVar(&f.wal, "wal", false, "put the file in WAL mode for good, which following it incrementally needs")
	f.memory.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("read-only", "wal")
}

// withView runs fn on a view of a file.
func (f viewFlags) withView(cmd *cobra.Command, path string, options []ivm.Option, query string, args []any, fn func(*engine.View) error) error {
	options = append(options, f.memory.options()...)
	follow := func(db *ivm.DB) error {
		return withFirstResult(cmd, db, query, args, func(view *engine.View) error {
			if !f.readOnly && !f.wal && !engine.Of(db).File().InWALMode() {
				cmd.PrintErrln(notInWALMode)
			}
			return fn(view)
		})
	}
	if !f.wal {
		return withDatabase(cmd, path, append(options, ivm.ReadOnly()), follow)
	}
	check := func(db *ivm.DB) error { return engine.Of(db).CheckArgs(cmd.Context(), query, args) }
	return withWAL(cmd, path, options, check, follow)
}

// withFirstResult opens a view, with a progress bar if that is slow, and runs fn on it.
func withFirstResult(cmd *cobra.Command, db *ivm.DB, query string, args []any, fn func(*engine.View) error) error {
	progress := terminal.StartProgress(cmd.ErrOrStderr(), "first result")
	view, err := engine.Of(db).Watch(cmd.Context(), query, args)
	progress.Stop()
	if err != nil {
		return err
	}
	return fn(view)
}

const notInWALMode = "freshet: the file is not in WAL mode, so the query is rerun after each commit; --wal switches it and makes this incremental"

// newLogger logs the engine's errors. Its warnings are of failed views, which commands report themselves.
func newLogger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))
}
