package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/stream"
)

// Options are the flags of the replay command.
type Options struct {
	Patches   bool // print each view's patch after each line
	KeepGoing bool // print a failed line's error, and go on
	Timed     bool // decode the whole stream first
	// Verifier, if set, compares every view with SQLite after each line.
	Verifier *Verifier
	// Progress, if set, is told now and then what part of a Timed stream has run.
	Progress func(done float64)
}

// Play runs a stream on an engine, and writes what it prints to out. The error of a line is a *stream.LineError.
func Play(ctx context.Context, e *engine.Engine, in io.Reader, out io.Writer, options Options) (err error) {
	r := &run{Player: New(e), Options: options, out: out}
	defer func() { err = errors.Join(err, r.Close()) }()
	if r.Verifier != nil {
		if err := r.Verifier.connect(ctx, e); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, r.Verifier.disconnect()) }()
	}
	play := r.playAsRead
	if r.Timed {
		play = r.playDecoded
	}
	if err := play(ctx, stream.NewDecoder(in)); err != nil {
		return err
	}
	if r.endPhase(); r.outErr != nil {
		return r.outErr
	}
	if err := r.Unfinished(); err != nil {
		return fmt.Errorf("the stream has ended, and %w: it is rolled back", err)
	}
	if r.failedLines > 0 {
		return fmt.Errorf("%d of the stream's lines failed", r.failedLines)
	}
	return nil
}

// run is one call of Play.
type run struct {
	*Player
	Options
	out         io.Writer
	outErr      error
	failedLines int
	phase       *phase // nil before the first
	steps       int    // of the phase
}

type phase struct {
	name    string
	updates int64 // the engine's count at its start
	start   time.Time
}

func (r *run) playAsRead(ctx context.Context, decoder *stream.Decoder) error {
	for {
		step, err := decoder.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			err = r.fail(ctx, step.Line, errors.Unwrap(err))
		} else {
			err = r.play(ctx, &step)
		}
		if err != nil {
			return err
		}
	}
}

func (r *run) playDecoded(ctx context.Context, decoder *stream.Decoder) error {
	const chunkSize = 4096 // steps are kept in chunks, so that the collector is rid of those that have run
	type chunk struct {
		steps []stream.Step
		bad   *stream.LineError // of the line after them
	}
	var chunks []chunk
	for done := false; !done; {
		var c chunk
		for len(c.steps) < chunkSize && c.bad == nil && !done {
			step, err := decoder.Next()
			if err == nil {
				c.steps = append(c.steps, step)
			} else {
				c.bad, _ = errors.AsType[*stream.LineError](err)
				done = c.bad == nil || !r.KeepGoing
			}
		}
		if chunks = append(chunks, c); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	runtime.GC()
	for at, c := range chunks {
		if chunks[at] = (chunk{}); r.Progress != nil {
			r.Progress(float64(at) / float64(len(chunks)))
		}
		for i := range c.steps {
			if err := r.play(ctx, &c.steps[i]); err != nil {
				return err
			}
		}
		if c.bad != nil {
			if err := r.fail(ctx, c.bad.Line, c.bad.Err); err != nil {
				return err
			}
		}
	}
	return nil
}

// play runs a step, and returns an error if the run must stop.
func (r *run) play(ctx context.Context, step *stream.Step) error {
	err := r.Run(ctx, step)
	switch step.Kind {
	case stream.Tx, stream.Watch:
		r.steps++
	case stream.Print:
		err = errors.Join(err, r.print(ctx, step.Name))
	case stream.Phase:
		r.endPhase()
		r.phase, r.steps = &phase{step.Name, r.Engine.Updates(), time.Now()}, 0
	}
	if r.Patches && step.Kind <= stream.Watch {
		r.printPatches(ctx)
	}
	if r.Verifier != nil && step.Kind <= stream.Watch {
		err = errors.Join(err, r.verify(ctx, step))
	}
	if err != nil {
		return r.fail(ctx, step.Line, err)
	}
	return r.outErr
}

// verify returns the first difference from SQLite among the views that a step can have changed.
func (r *run) verify(ctx context.Context, step *stream.Step) error {
	for v := range r.Views() {
		if step.Kind != stream.Watch || v.Opened.Line == step.Line {
			if err := r.Verifier.check(ctx, v); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) fail(ctx context.Context, line int, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case !r.KeepGoing:
		return &stream.LineError{Line: line, Err: err}
	}
	r.failedLines++
	r.printf(`{"line":%d,"error":%s}`, line, quote(err.Error()))
	return r.outErr
}

func (r *run) print(ctx context.Context, name string) error {
	v, err := r.View(name)
	if err != nil {
		return err
	}
	snapshot, _, err := v.Read(ctx)
	if err != nil {
		return &ViewError{name, err}
	}
	r.printf(`{"view":%s,"mode":%s,"rows":%s}`, quote(name), quote(v.Explain().Mode()), snapshot.AppendJSON(nil))
	return nil
}

func (r *run) printPatches(ctx context.Context) {
	for v := range r.Views() {
		snapshot, err := v.Latest(ctx)
		if err != nil { // Run reports that; the next patch starts from the last good result
			continue
		}
		if v.shown != nil && v.shown != snapshot {
			if patch := snapshot.Patch(v.shown); len(patch) > 0 {
				r.printf(`{"view":%s,"patch":%s}`, quote(v.Opened.Name), patch)
			}
		}
		v.shown = snapshot
	}
}

func (r *run) endPhase() {
	if p := r.phase; p != nil {
		seconds := time.Since(p.start).Seconds()
		r.printf(`{"phase":%s,"steps":%d,"updates":%d,"seconds":%.9f}`, quote(p.name), r.steps, r.Engine.Updates()-p.updates, seconds)
	}
}

func (r *run) printf(format string, args ...any) {
	if r.outErr == nil {
		_, r.outErr = fmt.Fprintf(r.out, format+"\n", args...)
	}
}

func quote(s string) []byte { return result.AppendString(nil, s) }
