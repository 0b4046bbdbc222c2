package record

import (
	"maps"
	"slices"

	"github.com/freshet-db/freshet/internal/raw"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
)

// Redefine records whatever has changed in the schema, and on a file in the rows.
//
// A table with other columns is dropped and made anew. The stream's views are closed meanwhile, so that
// none fails on the way.
func (r *Recorder) Redefine() {
	if r.err != nil {
		return
	}
	var stale []string // tables
	objects := r.sqlViews()
	for _, t := range sorted(r.tables) {
		now, err := r.store.Describe(t.schema.Name)
		if r.Fail(err); now == nil || now.Kind != schema.Ordinary || createTable(now, r.onFile()) != t.definition {
			stale = append(stale, t.schema.Name)
			continue
		}
		t.schema = now
		maps.Copy(objects, indexes(now))
	}
	for _, name := range slices.Sorted(maps.Keys(r.objects)) {
		if old := r.objects[name]; old != objects[name] {
			r.drop(old.kind, name)
			delete(r.objects, name)
		}
	}
	for _, name := range stale {
		r.drop("TABLE", name)
		delete(r.tables, value.Lower(name))
	}
	if r.onFile() {
		var tx transaction
		for _, t := range sorted(r.tables) {
			r.Fail(t.compareAll(r.store.Conn, &tx))
			t.logged = r.log.Covers(t.schema.Name)
		}
		r.commit(tx.changes())
	} else {
		for _, name := range r.query(`SELECT name FROM sqlite_schema WHERE type = 'table'`) {
			r.add(name[0].Text())
		}
	}
	r.create(objects)
	for _, v := range sorted(r.views) {
		r.open(v)
	}
}

func (r *Recorder) query(sql string) []value.Row {
	rows, err := r.store.Conn.Rows(sql)
	r.Fail(err)
	return rows
}

func (r *Recorder) sqlViews() map[string]object {
	views := map[string]object{}
	for _, row := range r.query(`SELECT name, sql FROM main.sqlite_schema WHERE type = 'view'`) {
		views[row[0].Text()] = object{"VIEW", row[1].Text()}
	}
	return views
}

func indexes(t *schema.Table) map[string]object {
	objects := map[string]object{}
	for _, index := range t.Indexes {
		if !automatic(index) {
			objects[index.Name] = object{"INDEX", createIndex(t, index)}
		}
	}
	return objects
}

func (r *Recorder) drop(kind, name string) {
	if kind != "INDEX" {
		for _, v := range sorted(r.views) {
			r.close(v)
		}
	}
	r.exec("DROP " + kind + " " + raw.Quote(name))
}

// create records those of the objects that the stream lacks.
func (r *Recorder) create(objects map[string]object) {
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		if _, there := r.objects[name]; !there {
			r.objects[name] = objects[name]
			r.exec(objects[name].definition)
		}
	}
}

// add records a table with its present rows, unless the stream has it.
func (r *Recorder) add(name string) {
	if r.err != nil || r.tables[value.Lower(name)] != nil {
		return
	}
	described, err := r.store.Describe(name)
	if r.Fail(err); described == nil || described.Kind != schema.Ordinary {
		return
	}
	t := newRecorded(described, createTable(described, r.onFile()), r.store.Collations)
	r.tables[value.Lower(name)] = t
	if r.exec(t.definition); r.onFile() {
		const rowsPerLine = 100
		var tx transaction
		r.Fail(t.read(r.store.Conn, nil, func(row value.Row) {
			if t.found(&tx, row); len(tx.writes) == rowsPerLine {
				r.commit(tx.changes())
				tx = transaction{}
			}
		}))
		r.commit(tx.changes())
		r.store.Capture(described.Name)
		t.logged = r.log.Covers(name)
	}
	r.create(indexes(described))
}
