package engine

import (
	"errors"

	"github.com/freshet-db/freshet/internal/record"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/memtable"
)

// recording ties a recorder to the engine, whose mutex covers it. A nil recording records nothing.
// Changes are recorded before they are pushed, so that one which crashes the program is in the stream.
type recording struct {
	engine   *Engine
	recorder *record.Recorder
	views    map[*View]*record.View
	warned   bool
}

// startRecording makes the recording that the configuration asks for, and has Close end it first.
func (e *Engine) startRecording(conn *sqlite.Conn, tables func(string) (*schema.Table, error)) {
	if e.config.Record == nil {
		return
	}
	store := record.Store{Conn: conn, Describe: tables, Prepare: e.pipeline.Prepare, Collations: e.config.Collations, Memory: e.memory}
	if e.file != nil {
		store.Capture = func(table string) { e.file.watch([]string{table}) }
	}
	e.recording = &recording{engine: e, recorder: record.New(store, e.config.Record), views: map[*View]*record.View{}}
	e.closers = append(e.closers, e.recording.end)
}

// definedLocked follows a change to which tables the memory store has.
func (r *recording) definedLocked() {
	if r != nil {
		r.recorder.Redefine()
		r.warn()
	}
}

// appliedLocked follows a transaction of the memory store.
func (r *recording) appliedLocked(tables []*memtable.Table) {
	if r != nil {
		r.recorder.Applied(tables)
		r.warn()
	}
}

// advancedLocked follows the engine to a new snapshot of its file.
func (r *recording) advancedLocked() {
	if r != nil {
		r.recorder.CatchUp()
		r.warn()
	}
}

// restartLocked follows the engine to another file.
func (r *recording) restartLocked() {
	if r != nil {
		r.recorder.Restart()
	}
}

// movedLocked follows a view that has opened, got other arguments or closed. It had the result from, if any.
func (r *recording) movedLocked(v *View, from *result) {
	if r == nil || r.engine.closed.Load() {
		return
	}
	defer r.warn()
	if old := r.views[v]; old != nil {
		r.recorder.Unwatch(old, from.err == nil)
		delete(r.views, v)
	}
	if v.result == nil {
		return
	}
	e, args := r.engine, v.result.positionalArgs()
	err := e.currentLocked(e.life, func() (err error) {
		if r.views[v], err = r.recorder.Watch(v.sql, args); err != nil {
			e.log.Warn("freshet: a view is left out of the recording", "query", v.sql, "reason", err)
		}
		return nil
	})
	if e.life.Err() == nil {
		r.recorder.Fail(err)
	}
}

// Args returns the value of each of the view's parameters, or nil once it is closed.
func (v *View) Args() value.Row {
	v.engine.mu.Lock()
	defer v.engine.mu.Unlock()
	if v.result == nil {
		return nil
	}
	return v.result.args
}

// positionalArgs returns the arguments that arrange makes r's of.
func (r *result) positionalArgs() value.Row {
	if r.query == nil {
		return r.args
	}
	return positional(r.query.Params, r.args)
}

func (r *recording) warn() {
	if err := r.recorder.Err(); err != nil && !r.warned {
		r.warned = true
		r.engine.log.Error("freshet: recording has stopped", "error", err)
	}
}

// end records the commits that the engine had yet to see when it was closed.
func (r *recording) end() error {
	e := r.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if f := e.file; f != nil && f.monitor != nil && f.db.Verify() == nil {
		_, err := begin(f.conn)
		if err == nil {
			clear(f.tables)
			e.pipeline.Forget()
			r.recorder.CatchUp()
		}
		r.recorder.Fail(errors.Join(err, endRead(f.conn)))
	}
	r.recorder.End()
	return r.recorder.Err()
}
