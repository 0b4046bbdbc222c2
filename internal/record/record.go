// Package record turns what an engine sees into the steps of a stream.
//
// It does not record statements. It keeps track of what the stream holds so far, and writes whatever
// brings that into line with the store, so it makes no difference who wrote or how.
package record

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/storage/capture"
	"github.com/freshet-db/freshet/storage/memtable"
)

// Store is what a recorder needs of an engine.
type Store struct {
	Conn       *sqlite.Conn // has the schema, and on a file the rows
	Describe   func(name string) (*schema.Table, error)
	Prepare    func(query string) (*pipeline.Query, error)
	Collations map[string]*value.Collation // the user's
	Memory     *memtable.Store             // nil on a file
	// Capture has a file's table logged from now on.
	Capture func(table string)
}

// Recorder writes one stream. One goroutine may use it at a time. On a file, its methods other than
// Unwatch and End need a read transaction open on the store's connection. It stops at its first failure.
type Recorder struct {
	store Store
	sink  func(stream.Step) error
	err   error

	tables  map[string]*recorded // by name in lower case
	objects map[string]object    // indexes and SQL views
	views   map[int]*View        // by number
	opened  int

	log      *capture.Reader
	position capture.Position
}

type object struct{ kind, definition string }

// View is a view that is open in the engine.
type View struct {
	number int
	step   stream.Step
	inside bool // the stream has it open
}

// ErrOpaque means that a view cannot be recorded.
var ErrOpaque = errors.New("it reads a virtual table, or another whose rows have no key")

// New returns a recorder that passes its steps to sink.
func New(store Store, sink func(stream.Step) error) *Recorder {
	store.Collations = value.Collations(store.Collations)
	return &Recorder{
		store: store, sink: sink, log: capture.NewReader(),
		tables: map[string]*recorded{}, objects: map[string]object{}, views: map[int]*View{},
	}
}

func (r *Recorder) onFile() bool { return r.store.Memory == nil }

// Fail stops the recording, unless err is nil.
func (r *Recorder) Fail(err error) {
	if r.err == nil && err != nil {
		r.err = fmt.Errorf("the recording is cut short: %w", err)
	}
}

// Err returns why the recording has stopped, or nil.
func (r *Recorder) Err() error { return r.err }

func (r *Recorder) write(step stream.Step) {
	if r.err == nil {
		r.Fail(r.send(step))
	}
}

func (r *Recorder) send(step stream.Step) (err error) {
	defer sqlite.Recover(&err, "its writer")
	return r.sink(step)
}

func (r *Recorder) exec(sql string) { r.write(stream.Step{Kind: stream.Exec, SQL: sql}) }

func (r *Recorder) commit(changes []mutation.Change) {
	if len(changes) > 0 {
		r.write(stream.Step{Kind: stream.Tx, Changes: changes})
	}
}

// Applied records a transaction of the memory store.
func (r *Recorder) Applied(tables []*memtable.Table) {
	if r.err != nil {
		return
	}
	var tx transaction
	for _, changed := range tables {
		t := r.tables[value.Lower(changed.Schema.Name)]
		for _, c := range changed.Changes {
			tx.replace(t, c.Old, c.New)
		}
	}
	r.commit(tx.changes())
}

// Restart has the next CatchUp take the store for another file.
func (r *Recorder) Restart() { r.log, r.position = capture.NewReader(), capture.Position{} }

// CatchUp records what has been committed to a file since the last call, as one transaction.
func (r *Recorder) CatchUp() {
	if r.err != nil {
		return
	}
	const everyKey = 1 << 30
	batch, err := r.log.Read(r.store.Conn, r.position, everyKey)
	if r.Fail(err); err != nil {
		return
	}
	if r.position = batch.To; batch.Reset {
		r.Redefine()
		return
	}
	var tx transaction
	for _, t := range sorted(r.tables) {
		at := slices.IndexFunc(batch.Tables, func(c capture.Changed) bool { return c.Name == t.schema.Name })
		wasLogged := t.logged
		if t.logged = r.log.Covers(t.schema.Name); !wasLogged || !t.logged || at >= 0 && batch.Tables[at].All {
			r.Fail(t.compareAll(r.store.Conn, &tx))
		} else if at >= 0 {
			r.Fail(t.compare(r.store.Conn, &tx, batch.Tables[at].Keys))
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
func (r *Recorder) Watch(query string, args value.Row) (*View, error) {
	if q, err := r.store.Prepare(query); err == nil && q.Opaque {
		return nil, ErrOpaque
	}
	r.opened++
	v := &View{number: r.opened, step: stream.Step{Kind: stream.Watch, Name: "view-" + strconv.Itoa(r.opened), SQL: query, Args: args}}
	r.views[v.number] = v
	r.open(v)
	return v, nil
}

// open opens a view in the stream, unless the schema is such that it has no result.
func (r *Recorder) open(v *View) {
	q, err := r.store.Prepare(v.step.SQL)
	if err != nil || q.Opaque || v.inside {
		return
	}
	for _, name := range q.Tables {
		r.add(name)
	}
	r.write(v.step)
	v.inside = true
}

// Unwatch records the closing of a view. If it has a result, the stream prints that first.
func (r *Recorder) Unwatch(v *View, hasResult bool) {
	if hasResult && v.inside {
		r.write(stream.Step{Kind: stream.Print, Name: v.step.Name})
	}
	r.close(v)
	delete(r.views, v.number)
}

func (r *Recorder) close(v *View) {
	if v.inside {
		r.write(stream.Step{Kind: stream.Unwatch, Name: v.step.Name})
	}
	v.inside = false
}

// End has the stream print the views that are still open.
func (r *Recorder) End() {
	for _, v := range sorted(r.views) {
		if v.inside {
			r.write(stream.Step{Kind: stream.Print, Name: v.step.Name})
		}
	}
	clear(r.views)
}
