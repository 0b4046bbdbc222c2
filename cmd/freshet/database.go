package main

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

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

// newLogger logs the engine's errors. Its warnings are of failed views, which commands report themselves.
func newLogger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))
}
