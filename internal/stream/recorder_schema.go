package stream

import (
	"maps"
	"slices"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// redefine records whatever has changed in the schema, and the rows of the batch that has changed it.
//
// A table with other columns is dropped and made anew. The stream's views are closed meanwhile, so that
// none fails on the way.
func (r *Recorder) redefine(batch table.Batch) {
	var stale []string // tables
	objects := r.sqlViews()
	for _, t := range sorted(r.tables) {
		now, err := r.source.Store.Describe(t.schema.Name)
		r.Fail(err)
		if now == nil || now.Name != t.schema.Name || now.Kind != schema.Ordinary || now.Recorded(r.source.Strict) != t.definition {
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
		r.source.Feed.Unwatch(name, r.tables[value.Lower(name)].want)
		delete(r.tables, value.Lower(name))
	}
	r.takeRows(batch)
	if r.source.AllTables {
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
	rows, err := r.source.Store.Conn().Rows(sql)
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
	described, err := r.source.Store.Describe(name)
	r.Fail(err)
	if described == nil || described.Kind != schema.Ordinary {
		return
	}
	t := newRecorded(described, described.Recorded(r.source.Strict), r.source.Collations)
	r.tables[value.Lower(name)] = t
	r.exec(t.definition)
	const rowsPerLine = 100
	var tx transaction
	r.Fail(t.scan(r.source.Store, func(row value.Row) {
		t.found(&tx, row)
		if len(tx.writes) == rowsPerLine {
			r.commit(tx.changes())
			tx = transaction{}
		}
	}))
	r.source.Feed.Watch(described.Name, t.want)
	for !r.source.Store.Prepare(described.Name) { // it takes less than reading the rows has
	}
	r.commit(tx.changes())
	r.create(indexes(described))
}
