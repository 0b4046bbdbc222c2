package stream

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// Source is what a recorder records.
type Source struct {
	Scope
	Store      table.Store
	Feed       *table.Feed
	Collations map[string]*value.Collation // the user's
	// Reads returns the tables of a query, and whether it also reads something whose changes cannot be told.
	Reads func(query string) (tables []string, opaque bool, err error)
}

// Scope says how much of a store is recorded.
type Scope struct {
	AllTables bool // and not only those that views read
	Strict    bool // the store enforces the types of STRICT tables
}

// Recorder turns what an engine sees into the steps of one stream.
//
// It does not record statements. It keeps track of what the stream holds so far, and writes whatever
// brings that into line with the store, so it makes no difference who wrote or how.
//
// One goroutine may use it at a time, with the store's snapshot open except for Unwatch and End. It stops
// at its first failure.
type Recorder struct {
	source Source
	sink   func(Step) error
	err    error

	tables  map[string]*recorded  // by name in lower case
	objects map[string]object     // indexes and SQL views
	views   map[int]*RecordedView // by number
	opened  int
}

type object struct{ kind, definition string }

// RecordedView is a view that is open in the engine.
type RecordedView struct {
	number int
	step   Step
	inside bool // the stream has it open
}

// ErrOpaque means that a view cannot be recorded.
var ErrOpaque = errors.New("it reads a virtual table, or another whose rows have no key")

// NewRecorder returns a recorder that passes its steps to sink. The caller gives it the feed's batches.
func NewRecorder(source Source, sink func(Step) error) *Recorder {
	source.Collations = value.Collations(source.Collations)
	return &Recorder{source: source, sink: sink, tables: map[string]*recorded{}, objects: map[string]object{}, views: map[int]*RecordedView{}}
}

// Fail stops the recording, unless err is nil.
func (r *Recorder) Fail(err error) {
	if r.err == nil && err != nil {
		r.err = fmt.Errorf("the recording is cut short: %w", err)
	}
}

// Err returns why the recording has stopped, or nil.
func (r *Recorder) Err() error { return r.err }

func (r *Recorder) write(step Step) {
	if r.err == nil {
		r.Fail(r.send(step))
	}
}

func (r *Recorder) send(step Step) (err error) {
	defer sqlite.Recover(&err, "its writer")
	return r.sink(step)
}

func (r *Recorder) exec(sql string) { r.write(Step{Kind: Exec, SQL: sql}) }

func (r *Recorder) commit(changes []mutation.Change) {
	if len(changes) > 0 {
		r.write(Step{Kind: Tx, Changes: changes})
	}
}

// Take records a batch, as one transaction.
func (r *Recorder) Take(batch table.Batch) {
	if r.err != nil {
		return
	}
	if batch.Redefined {
		r.redefine(batch)
		return
	}
	r.takeRows(batch)
}

func (r *Recorder) takeRows(batch table.Batch) {
	var tx transaction
	if batch.Reset {
		for _, t := range sorted(r.tables) {
			r.Fail(t.compareAll(r.source.Store, &tx))
		}
	}
	for _, d := range slices.SortedFunc(slices.Values(batch.Deltas), func(a, b table.Delta) int { return strings.Compare(a.Table, b.Table) }) {
		switch t := r.tables[value.Lower(d.Table)]; {
		case t == nil:
		case d.Reload || len(d.Ranges) > 0:
			r.Fail(t.compareAll(r.source.Store, &tx))
		default:
			r.Fail(t.compare(&tx, d.Changes))
		}
	}
	r.commit(tx.changes())
}

func sorted[K int | string, V any](m map[K]V) (values []V) {
	for _, k := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[k])
	}
	return values
}

// Watch records the opening of a view, after the tables that it is the first to read.
// The arguments are positional.
func (r *Recorder) Watch(query string, args value.Row) (*RecordedView, error) {
	if _, opaque, err := r.source.Reads(query); err == nil && opaque {
		return nil, ErrOpaque
	}
	r.opened++
	v := &RecordedView{number: r.opened, step: Step{Kind: Watch, Name: "view-" + strconv.Itoa(r.opened), SQL: query, Args: args}}
	r.views[v.number] = v
	r.open(v)
	return v, nil
}

// open opens a view in the stream, unless the schema is such that it has no result.
func (r *Recorder) open(v *RecordedView) {
	tables, opaque, err := r.source.Reads(v.step.SQL)
	if err != nil || opaque || v.inside {
		return
	}
	for _, name := range tables {
		r.add(name)
	}
	r.write(v.step)
	v.inside = true
}

// Unwatch records the closing of a view. If it has a result, the stream prints that first.
func (r *Recorder) Unwatch(v *RecordedView, hasResult bool) {
	if hasResult && v.inside {
		r.write(Step{Kind: Print, Name: v.step.Name})
	}
	r.close(v)
	delete(r.views, v.number)
}

func (r *Recorder) close(v *RecordedView) {
	if v.inside {
		r.write(Step{Kind: Unwatch, Name: v.step.Name})
	}
	v.inside = false
}

// End has the stream print the views that are still open.
func (r *Recorder) End() {
	for _, v := range sorted(r.views) {
		if v.inside {
			r.write(Step{Kind: Print, Name: v.step.Name})
		}
	}
	clear(r.views)
}
