package triggers

import (
	"maps"
	"slices"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// edit lets change alter what capture keeps in the file, inside the caller's write transaction. It
// logs the schema versions that change used up, so that no reader takes them for the application's.
func edit(conn *sqlite.Conn, plans *planner, change func(*file) error) error {
	defer conn.SetCounters(conn.Counters()) // the connection is the application's too
	f, err := survey(conn, plans)
	if err != nil {
		return err
	}
	before, err := schemaVersion(conn)
	if err != nil {
		return err
	}
	if err := change(f); err != nil {
		return err
	}
	after, err := schemaVersion(conn)
	if err != nil || after == before || f.log == 0 {
		return err
	}
	if err := f.append(value.Null, value.Int(before), value.Int(after)); err != nil {
		return err
	}
	return conn.Exec(trimSQL("last_insert_rowid()"))
}

func (f *file) append(table, k1, k2 value.Value) error {
	return f.conn.Exec(`INSERT INTO main.`+logTable+` (tbl, k1, k2) VALUES (?, ?, ?)`, table, k1, k2)
}

// capture covers the wanted and the pinned tables, and no others. Each table that gets new triggers
// is logged as wholly changed, unless it is known to be unchanged since it was last covered.
func (f *file) capture(wanted, unchanged tableSet) error {
	pinned, err := f.pinned()
	if err != nil {
		return err
	}
	var missing []*plan
	sound := map[string]bool{}
	for _, table := range slices.Sorted(maps.Keys(f.tables)) {
		if id := idOf(table); !wanted[id] && !pinned[id] {
			continue
		}
		p, err := f.covered(table)
		if sound[table] = p != nil; p == nil && err == nil {
			if p, err = f.plan(table); p != nil {
				missing = append(missing, p)
			}
		}
		if err != nil {
			return err
		}
	}
	if err := f.dropTriggers(sound); err != nil || len(missing) == 0 {
		return err
	}
	if err := f.makeLog(); err != nil {
		return err
	}
	for _, p := range missing {
		for _, t := range p.triggers {
			if err := f.conn.Script("CREATE TRIGGER main." + sqlite.Quote(t.name) + " " + t.definition); err != nil {
				return err
			}
		}
		if !unchanged[idOf(p.table)] {
			if err := f.append(value.Text(p.table), value.Null, value.Null); err != nil {
				return err
			}
		}
	}
	return nil
}

// makeLog starts a new log unless there is a sound one. It keeps the pins.
func (f *file) makeLog() error {
	if !f.has(pinTable) {
		if err := f.remake(pinTable); err != nil {
			return err
		}
	}
	if f.log != 0 {
		return nil
	}
	for _, table := range []string{stateTable, logTable} {
		if err := f.remake(table); err != nil {
			return err
		}
	}
	id, err := f.conn.Value(`INSERT INTO main.`+stateTable+` VALUES (?, random() & 0x7fffffffffffffff | 1) RETURNING log`, value.Int(format))
	f.log = uint64(id.Int())
	for table := range f.triggers { // they missed whatever happened while there was no log
		f.buried[table] = true
	}
	return err
}

func (f *file) remake(table string) error {
	f.own[table] = "CREATE TABLE " + table + " " + definitions[table]
	return f.conn.Script("DROP TABLE IF EXISTS main." + table + "; CREATE TABLE main." + table + " " + definitions[table])
}

func (f *file) dropTriggers(except map[string]bool) error {
	for table, triggers := range f.triggers {
		if except[table] {
			continue
		}
		for _, t := range triggers {
			if err := f.conn.Script("DROP TRIGGER main." + sqlite.Quote(t.name)); err != nil {
				return err
			}
		}
		delete(f.triggers, table)
	}
	return nil
}

// lift drops every trigger, and returns the tables that were covered.
func (f *file) lift() (tableSet, error) {
	covered := tableSet{}
	for table := range f.triggers {
		p, err := f.covered(table)
		if err != nil {
			return nil, err
		}
		covered[idOf(table)] = p != nil
	}
	return covered, f.dropTriggers(nil)
}

func (f *file) uninstall() error {
	if err := f.dropTriggers(nil); err != nil {
		return err
	}
	for table := range f.own {
		if err := f.conn.Script("DROP TABLE main." + table); err != nil {
			return err
		}
	}
	f.log = 0
	return nil
}

// activity moves whenever a connection changes the schema or a row.
type activity struct{ schema, rows int64 }

func activityOf(conn *sqlite.Conn) (activity, error) {
	version, err := schemaVersion(conn)
	if err != nil {
		return activity{}, err
	}
	rows, err := conn.Value(`SELECT total_changes()`)
	return activity{version, rows.Int()}, err
}
