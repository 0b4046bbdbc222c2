// Package upgrade removes the change capture of format 1 from a file: its triggers, its log and its pins.
//
// Format 1 has the tables _freshet_capture, _freshet_capture_pin and _freshet_log, triggers named _freshet_capture_*,
// and a folder FILE-freshet. They go in one transaction, unless an engine holds a lock in that folder or another writer
// outlasts the busy timeout. Each pin becomes a row of the publisher's table.
package upgrade

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/storage/publication"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// ErrInUse means that an engine that needs the triggers has the file open.
var ErrInUse = errors.New("an older Freshet is running on the file")

// Check returns schema.ErrNewerFormat if a newer Freshet has set up the file. It only reads.
func Check(conn *sqlite.Conn) error {
	_, err := schema.CheckFormatColumn(conn, "capture", "_freshet_capture", 1)
	return err
}

// objects returns the type and name of all that format 1 added.
const objects = `SELECT type, name FROM main.sqlite_schema WHERE type = 'trigger' AND name GLOB '_freshet_capture_*'
	OR type = 'table' AND name IN ('_freshet_capture', '_freshet_capture_pin', '_freshet_log') ORDER BY type DESC`

// Run upgrades a file. It takes no write lock unless there is something to remove.
func Run(ctx context.Context, db *sqlitedb.DB) error {
	conn, err := db.Connect() // one of the pool's would stay open
	if err != nil {
		return err
	}
	found, err := conn.Rows(objects)
	if err := errors.Join(err, conn.Close()); err != nil {
		return err
	}
	if err := sweep(db.Path()); err != nil || len(found) == 0 {
		return err
	}
	return db.Write(ctx, func(conn *sqlite.Conn) error { return remove(conn, db.Path()) })
}

func remove(conn *sqlite.Conn, path string) error {
	if err := Check(conn); err != nil {
		return err
	}
	if err := sweep(path); err != nil { // an engine may have started during the wait for the lock
		return err
	}
	pinned, err := Pinned(conn)
	if err != nil {
		return err
	}
	found, err := conn.Rows(objects)
	if err != nil {
		return err
	}
	for _, object := range found {
		if err := conn.Script("DROP " + object[0].Text() + " main." + sqlite.Quote(object[1].Text())); err != nil {
			return err
		}
	}
	if len(pinned.Streams) == 0 {
		return nil
	}
	if _, err := publication.Read(conn); err != nil { // it may be of a newer format
		return err
	}
	return pinned.Write(conn)
}

// Pinned returns the streams for which a file has pins. They know it by its log's identity. Positions of
// format 1 are ordered by the schema version, so generations go on from that.
func Pinned(conn *sqlite.Conn) (publication.State, error) {
	rows, err := conn.Rows(`SELECT DISTINCT pin.name, log, (SELECT schema_version FROM pragma_schema_version)
		FROM main._freshet_capture_pin pin, main._freshet_capture`)
	var s publication.State
	for _, row := range rows {
		s.Source, s.Generation = uint64(row[1].Int()), row[2].Int()
		s.Add(strings.TrimPrefix(row[0].Text(), "stream "))
	}
	if len(rows) > 0 {
		last, failed := conn.Value(`SELECT max(seq) FROM main._freshet_log`)
		s.LogSeq, err = last.Int(), failed
	}
	const noSuchTable = 1 // SQLITE_ERROR
	if sqlite.Code(err) == noSuchTable {
		return s, nil
	}
	return s, err
}

// An engine of format 1 holds a lock on a file in the folder, and has another, ENGINE.TABLE, for each table.
var engineFile = regexp.MustCompile(`^[A-Z2-7]{26,}(\.[0-9a-f]{24})?$`)

// sweep removes the folder that lists the engines of format 1, unless one may be running.
func sweep(path string) error {
	folder := path + "-freshet"
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrPermission) {
		return errors.Join(ErrInUse, err)
	}
	if err != nil {
		return nil //nolint:nilerr // there is no such folder
	}
	var stale []string
	for _, entry := range entries {
		if !engineFile.MatchString(entry.Name()) {
			continue
		}
		file := filepath.Join(folder, entry.Name())
		stale = append(stale, file)
		if strings.Contains(entry.Name(), ".") {
			continue
		}
		if held, err := publication.Held(file); held || err != nil {
			return errors.Join(ErrInUse, err)
		}
	}
	for _, file := range append(stale, folder) {
		_ = os.Remove(file) // what stays does no harm
	}
	return nil
}
