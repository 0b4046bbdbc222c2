package sqlitedb

import (
	"fmt"
	"strings"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// replace clears a table, and returns how many of the following changes it has made too.
//
// Deleting a row that a foreign key refers to would cascade, or fail, even if the next change puts it
// back. So in such a table, rows whose keys are among the inserts that follow are overwritten in place.
func (ps *plans) replace(conn *sqlite.Conn, cleared *plan, following []mutation.Change) (int, error) {
	if !cleared.referenced || cleared.locator() == "" {
		return 0, conn.Exec("DELETE FROM " + cleared.name)
	}
	// Tables that refer to this one may be replaced later in the transaction, at whose end this lapses.
	if err := conn.Script(`PRAGMA defer_foreign_keys = ON`); err != nil {
		return 0, err
	}
	type step struct {
		plan *plan
		sql  string
	}
	var steps []step
	kept := map[string]bool{}
	for _, change := range following {
		if change.Op != mutation.Insert || change.Target == nil || value.Lower(change.Target.Table) != value.Lower(cleared.table.Name) {
			break
		}
		p, err := ps.find(conn, change.Target)
		if err != nil {
			return 0, err
		}
		stays, err := p.keep(conn, change.Values, kept)
		if err != nil {
			return 0, err
		}
		steps = append(steps, step{p, p.insert})
		if stays {
			steps[len(steps)-1].sql = p.overwrite
		}
	}
	if err := cleared.deleteOthers(conn, kept); err != nil {
		return 0, err
	}
	for i, step := range steps {
		if err := step.plan.exec(conn, step.sql, following[i].Values); err != nil {
			return 0, err
		}
	}
	return len(steps), nil
}

// keep adds the row with the key in values to kept, and reports whether there is one.
func (p *plan) keep(conn *sqlite.Conn, values value.Row, kept map[string]bool) (bool, error) {
	if err := p.fits(values); err != nil || p.noKey != nil {
		return false, err
	}
	found, err := conn.Rows(p.find, p.keyOf(values)...)
	if err != nil || len(found) == 0 {
		return false, err
	}
	id := string(value.AppendRow(nil, found[0]))
	if kept[id] {
		return false, fmt.Errorf("row %s: %w", p.describeKey(values), mutation.ErrDuplicateKey)
	}
	kept[id] = true
	return true, nil
}

func (p *plan) deleteOthers(conn *sqlite.Conn, kept map[string]bool) error {
	var others []value.Row
	err := conn.Each("SELECT "+p.locator()+" FROM "+p.name, nil, func(s *sqlite.Stmt) bool {
		if row := s.Row(); !kept[string(value.AppendRow(nil, row))] {
			others = append(others, row)
		}
		return true
	})
	var match []string
	for _, term := range p.table.Locator() {
		match = append(match, term.SQL+" = ? COLLATE "+sqlite.Quote(term.Collation))
	}
	remove := "DELETE FROM " + p.name + " WHERE " + strings.Join(match, " AND ")
	for i := 0; i < len(others) && err == nil; i++ {
		err = conn.Exec(remove, others[i]...)
	}
	return err
}
