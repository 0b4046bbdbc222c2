package main

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/raw"
	"github.com/freshet-db/freshet/internal/terminal"
	"github.com/freshet-db/freshet/ivm"
)

// withDatabase runs fn on a SQLite file that exists, and closes it, which removes change capture.
func withDatabase(cmd *cobra.Command, path string, options []ivm.Option, fn func(*ivm.DB) error) error {
	db, err := ivm.Open(cmd.Context(), path, append([]ivm.Option{ivm.MustExist(), ivm.Logger(newLogger(cmd))}, options...)...)
	if err != nil {
		return err
	}
	return errors.Join(fn(db), db.Close())
}

// withVetted is withDatabase, unless vet refuses. That leaves the file as it was, even in its journal mode.
func withVetted(cmd *cobra.Command, path string, options []ivm.Option, vet func(*raw.Conn) error, fn func(*ivm.DB) error) error {
	var refusal error
	accept := func(c *engine.Config) error {
		c.Accept = func(conn *raw.Conn) error {
			refusal = vet(conn)
			return refusal
		}
		return nil
	}
	err := withDatabase(cmd, path, append(options, accept), fn)
	if refusal != nil && errors.Is(err, refusal) && !errors.Is(err, ivm.ErrBusy) {
		return refusal // without the words that blame the file
	}
	return err
}

// withView is withVetted for a command that follows one view.
func withView(cmd *cobra.Command, path string, options []ivm.Option, query string, args []any, fn func(*engine.View) error) error {
	vet := func(conn *raw.Conn) error { return engine.Vet(conn, query, args) }
	return withVetted(cmd, path, options, vet, func(db *ivm.DB) error {
		progress := terminal.StartProgress(cmd.ErrOrStderr(), "first result")
		view, err := (*engine.Engine)(db).Watch(cmd.Context(), query, args)
		if progress.Stop(); err != nil {
			return err
		}
		return fn(view)
	})
}

func readOnlyIf(readOnly bool) []ivm.Option {
	if readOnly {
		return []ivm.Option{ivm.ReadOnly()}
	}
	return nil
}

// newLogger logs the engine's errors. Its warnings are of failed views, which commands report themselves.
func newLogger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))
}
