package record

import (
	"maps"
	"slices"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Redefine records whatever has changed in the schema, and in the rows of a file or of a memory table
// that has been replaced.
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
		if r.Fail(err); now == nil || now.Kind != schema.Ordinary || now.Recorded(r.onFile()) != t.definition {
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
	var tx transaction
	for _, t := range sorted(r.tables) {
		if r.onFile() {
			r.Fail(t.compareAll(r.store.Conn, &tx))
			t.logged = r.log.Covers(t.schema.Name)
		} else {
			r.Fail(t.moveTo(r.store.Memory.Named(t.schema.Name), &tx))
		}
	}
	r.commit(tx.changes())
	if !r.onFile() {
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
	for name, sql := range t.RecordedIndexes() {
		objects[name] = object{"INDEX", sql}
	}
	return objects
}

func (r *Recorder) drop(kind, name string) {
	if kind != "INDEX" {
		for _, v := range sorted(r.views) {
			r.close(v)
		}
	}
	r.exec("DROP " + kind + " " + sqlite.Quote(name))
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
	t := newRecorded(described, described.Recorded(r.onFile()), r.store.Collations)
	r.tables[value.Lower(name)] = t
	r.exec(t.definition)
	const rowsPerLine = 100
	var tx transaction
	flushFull := func() {
		if len(tx.writes) == rowsPerLine {
			r.commit(tx.changes())
			tx = transaction{}
		}
	}
	if r.onFile() {
		r.Fail(t.read(r.store.Conn, nil, func(row value.Row) {
			t.found(&tx, row)
			flushFull()
		}))
		r.store.Capture(described.Name)
		t.logged = r.log.Covers(name)
	} else {
		t.source = r.store.Memory.Named(name)
		for row := range t.source.Rows() {
			tx.add(t, nil, row)
			flushFull()
		}
	}
	r.commit(tx.changes())
	r.create(indexes(described))
}
