package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
	capture "github.com/freshet-db/freshet/storage/capture/triggers"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

func newUninstallCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "uninstall DATABASE",
		Short: "Remove Freshet's change capture from a file",
		Long: `Remove the triggers and the log that Freshet adds to a file in order to see its changes.

The last engine to close does this by itself, so it is needed only after a crash, or to drop the
capture that a publisher keeps while it is stopped. It refuses while an engine is running on the file.

A follower's file becomes an ordinary database, which takes writes and cannot follow again.
Records, persisted views and their events stay.`,
		Example: "  freshet uninstall app.db",
		Args:    needs(false, "DATABASE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			// Not an engine, which would count as running on the file.
			db, err := sqlitedb.Open(cmd.Context(), args[0], sqlitedb.Options{MustExist: true, Accept: acceptIfUsed})
			if errors.Is(err, errNeverUsed) {
				return nil
			}
			if err != nil {
				return err
			}
			if err := errors.Join(capture.Uninstall(cmd.Context(), db.Path(), db), db.Close()); err != nil {
				return err
			}
			return withDatabase(cmd, args[0], nil, func(db *ivm.DB) error { return replica.Unfollow(cmd.Context(), db) })
		},
	}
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
	return capture.Check(conn)
}
