package engine

import (
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/storage/table"
)

// recording ties a recorder to the engine, whose mutex covers it. A nil recording records nothing.
type recording struct {
	engine   *Engine
	recorder *stream.Recorder
	views    map[*View]*stream.RecordedView
	pending  []*View // opened or moved while the store could not be read
	warned   bool
}

// startRecording makes the recording that the configuration asks for, and has Close end it first.
func (e *Engine) startRecording(scope stream.Scope) {
	if e.config.Record == nil {
		return
	}
	source := stream.Source{Store: e.store, Feed: e.feed, Collations: e.config.Collations, Scope: scope}
	source.Reads = func(query string) ([]string, bool, error) {
		q, err := e.pipeline.Prepare(query)
		if err != nil {
			return nil, false, err
		}
		return q.Tables, q.Opaque || q.Virtual, nil
	}
	e.recording = &recording{engine: e, recorder: stream.NewRecorder(source, e.config.Record), views: map[*View]*stream.RecordedView{}}
	e.feed.Subscribe(e.recording)
	e.closers = append(e.closers, e.recording.end)
}

// Take implements table.Subscriber.
func (r *recording) Take(batch table.Batch) {
	if batch.Redefined {
		r.engine.pipeline.Forget() // the pipeline has its turn later
	}
	r.recorder.Take(batch)
	r.watchPendingLocked()
	r.warnLocked()
}

// movedLocked follows a view that has opened, got other arguments or closed. It had the result from, if any.
func (r *recording) movedLocked(v *View, from *Result) {
	if r == nil || r.engine.closed.Load() {
		return
	}
	defer r.warnLocked()
	if old := r.views[v]; old != nil {
		r.recorder.Unwatch(old, from.err == nil)
	}
	delete(r.views, v)
	if v.result == nil {
		return
	}
	r.pending = append(r.pending, v)
	if r.engine.advanceLocked() == nil {
		r.watchPendingLocked()
	}
}

func (r *recording) watchPendingLocked() {
	for _, v := range r.pending {
		if _, known := r.views[v]; known || v.result == nil {
			continue
		}
		args := v.result.args
		if q := v.result.query; q != nil {
			args = positional(q.Params, args)
		}
		recorded, err := r.recorder.Watch(v.result.id.sql, args)
		if err != nil {
			r.engine.log.Warn("freshet: a view is left out of the recording", "query", v.result.id.sql, "reason", err)
		}
		r.views[v] = recorded
	}
	r.pending = nil
}

func (r *recording) warnLocked() {
	if err := r.recorder.Err(); err != nil && !r.warned {
		r.warned = true
		r.engine.log.Error("freshet: recording has stopped", "error", err)
	}
}

// end records the commits that the engine had yet to see when it was closed.
func (r *recording) end() error {
	e := r.engine
	e.mu.Lock()
	defer e.unlock()
	e.pipeline.Take(table.Reset) // no view needs them
	if e.failure == nil {
		r.recorder.Fail(e.advanceLocked())
	}
	r.recorder.End()
	return r.recorder.Err()
}
