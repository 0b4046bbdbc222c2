package triggers

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/lexer"
	"github.com/sqlc-dev/meyer/token"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// file is a survey of a database's schema, valid within the transaction that made it.
// Its maps are keyed by table names in lower case.
type file struct {
	conn  *sqlite.Conn
	plans *planner

	own      map[string]string    // the SQL of capture's tables
	log      uint64               // the log's identity; 0 unless the log is sound
	tables   map[string]string    // the SQL of each other table and its indexes
	triggers map[string][]trigger // capture's triggers, oldest first
	buried   map[string]bool      // tables with a trigger newer than one of capture's
	exposed  map[string]exposure
}

func survey(conn *sqlite.Conn, plans *planner) (*file, error) {
	if err := Check(conn); err != nil {
		return nil, err
	}
	f := &file{
		conn: conn, plans: plans, own: map[string]string{}, tables: map[string]string{},
		triggers: map[string][]trigger{}, buried: map[string]bool{}, exposed: map[string]exposure{},
	}
	mayFail := false
	// SQLite runs a table's triggers in the reverse of this order.
	err := conn.Each(`SELECT type, name, tbl_name, sql FROM main.sqlite_schema ORDER BY rowid`, nil, func(row *sqlite.Stmt) bool {
		kind, name, table, sql := row.Column(0).Text(), row.Column(1).Text(), value.Lower(row.Column(2).Text()), row.Column(3).Text()
		switch {
		case kind == "trigger" && strings.HasPrefix(name, triggerPrefix):
			f.triggers[table] = append(f.triggers[table], trigger{name, strings.TrimPrefix(sql, "CREATE TRIGGER "+sqlite.Quote(name)+" ")})
			return true
		case kind == "trigger":
			f.buried[table] = len(f.triggers[table]) > 0
		case definitions[table] != "":
			f.own[table] += sql
		case kind != "view":
			f.tables[table] += sql + ";"
		}
		mayFail = mayFail || saysFail(sql)
		return true
	})
	if err == nil {
		err = f.findExposed(mayFail)
	}
	if err == nil {
		f.log, err = f.identity()
	}
	plans.retain(f.tables)
	return f, err
}

// saysFail reports whether SQL can stop a statement while keeping what it has done so far.
func saysFail(sql string) bool {
	return strings.Contains(value.Lower(sql), "fail") &&
		slices.ContainsFunc(lexer.Lex(sql), func(t token.Token) bool { return t.Kind == token.FAIL })
}

// findExposed notes the parents of foreign keys that have actions.
func (f *file) findExposed(mayFail bool) error {
	level := toActions
	if mayFail {
		level = toFailingActions
	}
	return f.conn.Each(`SELECT k."table" FROM main.sqlite_schema s, pragma_foreign_key_list(s.name, 'main') k
		WHERE s.type = 'table' AND s.sql LIKE '%references%'
		AND NOT (k.on_update IN ('NO ACTION', 'RESTRICT') AND k.on_delete IN ('NO ACTION', 'RESTRICT'))`,
		nil, func(row *sqlite.Stmt) bool {
			f.exposed[value.Lower(row.Column(0).Text())] = level
			return true
		})
}

// has reports whether one of capture's tables is there, as capture made it.
func (f *file) has(table string) bool {
	return f.own[table] == "CREATE TABLE "+table+" "+definitions[table]
}

// identity returns 0 for an empty log too: it has no entry for a Position to hold on to.
func (f *file) identity() (uint64, error) {
	if !f.has(stateTable) || !f.has(logTable) {
		return 0, nil
	}
	id, err := f.conn.Value(`SELECT log FROM main.` + stateTable + ` WHERE EXISTS (SELECT 1 FROM main.` + logTable + `)`)
	return uint64(id.Int()), err
}

// covered returns a table's plan if its triggers are right and newest, and otherwise nil.
func (f *file) covered(table string) (*plan, error) {
	if f.log == 0 || len(f.triggers[table]) == 0 || f.buried[table] {
		return nil, nil
	}
	p, err := f.plan(table)
	if p == nil || !slices.Equal(p.triggers, f.triggers[table]) {
		return nil, err
	}
	return p, nil
}

// planner remembers plans by the SQL that they were made from, so no rollback can make it stale.
type planner struct{ made map[string]planned }

type planned struct {
	sql     string
	exposed exposure
	plan    *plan
}

func (p *planner) retain(tables map[string]string) {
	if p.made == nil {
		p.made = map[string]planned{}
	}
	for table, made := range p.made {
		if tables[table] != made.sql {
			delete(p.made, table)
		}
	}
}

// plan returns how to capture a table, or nil if it cannot be captured.
func (f *file) plan(table string) (*plan, error) {
	sql, exists := f.tables[table]
	if !exists {
		return nil, nil
	}
	if made, ok := f.plans.made[table]; ok && made.exposed == f.exposed[table] {
		return made.plan, nil
	}
	// A definition that cannot be understood leaves its own table uncovered, and no other.
	var p *plan
	t, err := schema.Load(f.conn, table)
	if code := sqlite.Code(err); code != 0 && code != sqlite3.SQLITE_ERROR {
		return nil, err
	}
	if t != nil && t.Kind == schema.Ordinary && len(t.Locator()) > 0 {
		p = planFor(t, f.exposed[table])
	}
	f.plans.made[table] = planned{sql, f.exposed[table], p}
	return p, nil
}
