package mirror

import (
	"cmp"
	"fmt"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// outlineSQL selects the definitions of the followed tables and of all that hangs on them, but for
// the capture triggers of an older Freshet, which an upgrade removes.
const outlineSQL = `SELECT coalesce(group_concat(sql, ';' ORDER BY name), '') FROM main.sqlite_schema
	WHERE tbl_name COLLATE NOCASE IN (SELECT name FROM main._freshet_followed) AND name NOT GLOB '_freshet_capture_*'`

// guard has the followed tables refuse writes from any program, except inside the follower's own
// transactions, and notes their definitions.
func guard(conn *sqlite.Conn, tables []string) error {
	for _, name := range tables {
		refusal := value.Text(fmt.Sprintf("table %q: %v", name, mutation.ErrFollowed))
		for _, verb := range []string{"insert", "update", "delete"} {
			err := conn.Script(fmt.Sprintf(`CREATE TRIGGER main.%s BEFORE %s ON %s
				WHEN (SELECT applying FROM _freshet_follower) IS NOT 1 BEGIN SELECT RAISE(ABORT, %s); END`,
				sqlite.Quote("_freshet_follow_"+verb+"_"+name), verb, sqlite.Quote(name), refusal))
			if err != nil {
				return err
			}
		}
	}
	return noteOutline(conn)
}

func noteOutline(conn *sqlite.Conn) error {
	return conn.Exec(`UPDATE main._freshet_follower SET outline = (` + outlineSQL + `)`)
}

func unaltered(conn *sqlite.Conn) (bool, error) {
	if err := refuseReferences(conn); err != nil {
		return false, err
	}
	same, err := conn.Value(`SELECT outline = (` + outlineSQL + `) FROM main._freshet_follower`)
	return same.True(), err
}

// refuseReferences fails if a local table has a foreign key to a followed one, whose changes could
// then be refused or delete local rows.
func refuseReferences(conn *sqlite.Conn) error {
	found, err := conn.Rows(`SELECT s.name, k."table" FROM main.sqlite_schema s, pragma_foreign_key_list(s.name, 'main') k
		WHERE s.type = 'table' AND k."table" COLLATE NOCASE IN (SELECT name FROM main._freshet_followed)`)
	if len(found) > 0 {
		return fmt.Errorf("local table %q may have no foreign key to the followed table %q", found[0][0].Text(), found[0][1].Text())
	}
	return err
}

// CheckDDL fails if a statement has just changed the definition of a followed table.
func CheckDDL(conn *sqlite.Conn) error {
	if ok, err := following(conn); !ok || err != nil {
		return err
	}
	if same, err := unaltered(conn); !same {
		return cmp.Or(err, mutation.ErrFollowed)
	}
	return nil
}

// Release makes the followed tables of a file ordinary ones, inside a write transaction.
func Release(conn *sqlite.Conn) error {
	if position, err := storedPosition(conn); position == "" {
		return err
	}
	triggers, err := conn.Rows(`SELECT name FROM main.sqlite_schema WHERE type = 'trigger' AND name GLOB '_freshet_follow_*'`)
	if err != nil {
		return err
	}
	for _, trigger := range triggers {
		if err := conn.Script(`DROP TRIGGER main.` + sqlite.Quote(trigger[0].Text())); err != nil {
			return err
		}
	}
	return conn.Script(`DROP TABLE main._freshet_follower; DROP TABLE main._freshet_followed`)
}
