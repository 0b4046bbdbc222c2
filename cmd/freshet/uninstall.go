package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
	"github.com/freshet-db/freshet/storage/mirror"
	"github.com/freshet-db/freshet/storage/publication"
	"github.com/freshet-db/freshet/storage/sqlitedb"
	"github.com/freshet-db/freshet/storage/upgrade"
)

func newUninstallCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "uninstall DATABASE",
		Short: "Remove what publishing, following or an older Freshet has added to a file",
		Long: `Watching adds nothing to a file. This removes what else may be there: the publisher's table and its
saved copies beside the file, and the triggers and log of an older Freshet. It refuses while a
publisher, a follower or an older Freshet is running on the file.
A stream then takes the file for another database.

A follower's file becomes an ordinary database, which takes writes and cannot follow again.
Records, persisted views and their events stay.`,
		Example: "  freshet uninstall app.db",
		Args:    needs(false, "DATABASE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			db, err := sqlitedb.Open(cmd.Context(), args[0], sqlitedb.Options{MustExist: true, Accept: acceptIfUsed})
			if errors.Is(err, errNeverUsed) {
				return nil
			}
			if err != nil {
				return err
			}
			if err := errors.Join(uninstall(cmd.Context(), db), db.Close()); err != nil {
				return err
			}
			return withDatabase(cmd, args[0], nil, func(db *ivm.DB) error { return replica.Unfollow(cmd.Context(), db) })
		},
	}
}

func uninstall(ctx context.Context, db *sqlitedb.DB) error {
	err := mirror.CheckStopped(db.Path())
	if err == nil {
		err = upgrade.Run(ctx, db)
	}
	if err == nil {
		err = db.Write(ctx, func(conn *sqlite.Conn) error { return publication.RemoveAll(conn, db.Path()) })
	}
	if errors.Is(err, mirror.ErrRunning) || errors.Is(err, upgrade.ErrInUse) || errors.Is(err, publication.ErrRunning) {
		return fmt.Errorf("%w: stop it, then uninstall", err)
	}
	return err
}

var errNeverUsed = errors.New("there is nothing to remove")

// acceptIfUsed refuses a file that shows no sign of Freshet, since opening it would put it in WAL mode.
func acceptIfUsed(conn *sqlite.Conn) error {
	used, err := conn.Value(`SELECT journal_mode = 'wal' OR EXISTS (SELECT 1 FROM sqlite_schema WHERE name GLOB '_freshet_*')
		FROM pragma_journal_mode`)
	if err != nil {
		return err
	}
	if !used.True() {
		return errNeverUsed
	}
	return upgrade.Check(conn)
}
