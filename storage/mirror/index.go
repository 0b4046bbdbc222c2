package mirror

import (
	"slices"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// indexesOf returns the statements that follow a definition's CREATE TABLE.
func indexesOf(d schema.Definition) []string { return d.Statements[min(1, len(d.Statements)):] }

// addIndexes comes after the rows, since SQLite then builds each index by one sort.
func addIndexes(conn *sqlite.Conn, definitions []schema.Definition) error {
	for _, d := range definitions {
		d.Statements = indexesOf(d)
		if err := d.Create(conn); err != nil {
			return err
		}
	}
	return nil
}

// reindex leaves alone the indexes that are as defined.
func reindex(conn *sqlite.Conn, definitions []schema.Definition) error {
	for _, d := range definitions {
		existing, err := conn.Rows(`SELECT name, sql FROM main.sqlite_schema WHERE type = 'index' AND tbl_name = ? AND sql NOT NULL`, value.Text(d.Name))
		if err != nil {
			return err
		}
		d.Statements = slices.Clone(indexesOf(d))
		for _, index := range existing {
			if at := slices.Index(d.Statements, index[1].Text()); at >= 0 {
				d.Statements = slices.Delete(d.Statements, at, at+1)
			} else if err := conn.Script(`DROP INDEX main.` + sqlite.Quote(index[0].Text())); err != nil {
				return err
			}
		}
		if err := d.Create(conn); err != nil {
			return err
		}
	}
	return nil
}
