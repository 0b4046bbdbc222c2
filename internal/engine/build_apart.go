package engine

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/storage/capture"
)

// wiring is a shape that is being opened apart. Other results of that shape wait to share it, but not for
// ever, since its arguments may be what makes it slow.
type wiring struct {
	done     chan struct{}
	since    time.Time
	patience time.Duration // doubles each time that it runs out, so a crowd makes few copies
}

const firstPatience = 250 * time.Millisecond

// openPolitelyLocked opens r's operators on a file, holding the mutex only briefly.
func (r *result) openPolitelyLocked(ctx context.Context) error {
	e, f, key, epoch := r.engine, r.engine.file, r.query.ShapeKey(), r.engine.file.epoch
	patience := firstPatience
	for w := f.wiring[key]; w != nil && !e.pipeline.Wired(r.query); w = f.wiring[key] {
		left := w.patience - time.Since(w.since)
		if left <= 0 {
			patience = 2 * w.patience
			break
		}
		e.unlocked(ctx, func(ctx context.Context) {
			select {
			case <-w.done:
			case <-time.After(left):
			case <-ctx.Done():
			}
		})
		if err := e.resumeLocked(ctx, epoch); err != nil {
			return err
		}
	}
	if e.pipeline.Wired(r.query) {
		brief, cancel := context.WithTimeout(ctx, inlineBudget)
		defer cancel()
		if err := r.openLocked(brief); err == nil || brief.Err() == nil || ctx.Err() != nil {
			return err
		}
		return r.openApartLocked(ctx)
	}
	w := &wiring{make(chan struct{}), time.Now(), patience}
	f.wiring[key] = w
	defer func() {
		if close(w.done); f.wiring[key] == w {
			delete(f.wiring, key)
		}
	}()
	return r.openApartLocked(ctx)
}

// resumeLocked catches up after the mutex was released in the course of a build.
func (e *Engine) resumeLocked(ctx context.Context, epoch int) error {
	if err := e.usableLocked(ctx); err != nil {
		return err
	}
	if err := e.catchUpLocked(); err != nil {
		return err
	}
	if epoch != e.file.epoch {
		return errOvertaken
	}
	return nil
}

// openApartLocked computes r's result on operators of its own, and then catches it up with the other views.
func (r *result) openApartLocked(ctx context.Context) error {
	e, f, query, epoch := r.engine, r.engine.file, r.query, r.engine.file.epoch
	twin, err := e.twinLocked(ctx)
	if err != nil {
		return err
	}
	if epoch != f.epoch {
		f.giveSpare(twin)
		return errOvertaken
	}
	from, logged := f.position, f.logs(r.tables)
	r.touched = false
	var live *pipeline.Result
	e.readApartLocked(ctx, twin, func(ctx context.Context) {
		twin.FixPlans(true)
		live, err = e.pipeline.OpenApart(ctx, query, r.args, twin, r)
	})
	if failure := e.resumeLocked(ctx, epoch); failure != nil {
		err = failure
	}
	var changed map[string][]value.Row
	if err == nil && r.touched {
		if changed, err = r.changesLocked(from); err == nil && !logged {
			err = errOvertaken
		}
	}
	if err != nil {
		if live != nil {
			live.Close()
		}
		return err
	}
	r.live = live
	if e.pipeline.Adopt(live, changed); r.live == nil {
		return errOvertaken
	}
	return nil
}

// changesLocked returns the keys that have changed in r's tables since a position.
func (r *result) changesLocked(since capture.Position) (map[string][]value.Row, error) {
	f := r.engine.file
	batch, err := f.log.Read(f.conn, since, math.MaxInt32)
	if err != nil || batch.Reset || !f.logs(r.tables) {
		return nil, errors.Join(errOvertaken, err)
	}
	changed := map[string][]value.Row{}
	for _, table := range batch.Tables {
		if !r.reads(table.Name) {
			continue
		}
		if changed[table.Name] = table.Keys; table.All {
			return nil, errOvertaken
		}
	}
	return changed, nil
}
