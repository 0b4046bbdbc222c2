package engine

import (
	"context"
	"errors"

	"github.com/freshet-db/freshet/internal/raw"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/storage/capture"
)

// Long reads are made apart: on a spare connection, with the mutex released, so that they hold up
// neither writers nor other views.

const keptSpares = 2

// twinLocked returns a spare connection whose snapshot is the one that the views are then at, or nil if
// commits come too fast for that. The engine's own snapshot stays open.
func (e *Engine) twinLocked() (*raw.Conn, error) {
	const attempts = 32
	f := e.file
	conn, err := f.takeSpare()
	if err != nil {
		return nil, err
	}
	for range attempts {
		// If nobody commits from before the spare's snapshot until the engine's, the two are the same.
		var before, after int64
		if err = errors.Join(endRead(f.conn), endRead(conn)); err == nil {
			before, err = dataVersion(f.conn)
		}
		if err == nil {
			_, err = begin(conn)
		}
		if err == nil {
			after, err = begin(f.conn)
		}
		if err != nil {
			break
		}
		if before == after {
			if err = e.catchUpLocked(); err == nil {
				return conn, nil
			}
			break
		}
	}
	if f.giveSpare(conn); err == nil {
		err = e.catchUpLocked()
	}
	return nil, err
}

func (f *file) takeSpare() (*raw.Conn, error) {
	last := len(f.spare) - 1
	if last < 0 {
		return f.db.Connect()
	}
	conn := f.spare[last]
	f.spare = f.spare[:last]
	return conn, nil
}

func (f *file) giveSpare(conn *raw.Conn) {
	if endRead(conn) != nil || len(f.spare) == keptSpares {
		_ = conn.Close() // it has only read
		return
	}
	f.spare = append(f.spare, conn)
}

func (f *file) closeSpares() (err error) {
	for _, conn := range f.spare {
		err = errors.Join(err, conn.Close())
	}
	return err
}

// apartLocked runs read on a twin with the mutex released, or if twin is nil on the engine's own snapshot.
// Closing the engine ends read's context.
func (e *Engine) apartLocked(ctx context.Context, twin *raw.Conn, read func(context.Context, *raw.Conn)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.life, cancel)()
	conn := twin
	if twin == nil {
		conn = e.file.conn
	} else {
		e.work.Add(1)
		e.file.release()
		e.mu.Unlock()
		defer func() {
			e.mu.Lock()
			e.file.giveSpare(twin)
			e.work.Done()
		}()
	}
	defer conn.Honour(ctx)()
	read(ctx, conn)
}

// errOvertaken means that a result computed apart cannot be brought up to date from the log.
var errOvertaken = errors.New("the database changed too much while the view was opening")

// openApartLocked computes r's first result apart, and then catches it up with the other views.
func (e *Engine) openApartLocked(ctx context.Context, r *result) error {
	f, epoch := e.file, e.file.epoch
	twin, err := e.twinLocked()
	if err != nil {
		return err
	}
	if twin == nil || epoch != f.epoch {
		if twin != nil {
			f.giveSpare(twin)
		}
		return errOvertaken
	}
	from, version, logged := f.position, f.dataVersion, f.logs(r.tables)
	var live *pipeline.Result
	e.apartLocked(ctx, twin, func(ctx context.Context, conn *raw.Conn) {
		live, err = e.pipeline.OpenApart(ctx, r.query, r.args, conn, r)
	})
	if e.closed {
		return ErrClosed
	}
	if failure := e.catchUpLocked(); err != nil || failure != nil {
		if live != nil {
			live.Close()
		}
		return errors.Join(err, failure)
	}
	changed := map[string][]value.Row{}
	if version != f.dataVersion {
		var batch capture.Batch
		const everything = 1 << 30
		batch, err = f.log.Read(f.conn, from, everything)
		overtaken := err != nil || batch.Reset || epoch != f.epoch || !logged || !f.logs(r.tables)
		for _, table := range batch.Tables {
			if r.reads(table.Name) {
				changed[table.Name], overtaken = table.Keys, overtaken || table.All
			}
		}
		if overtaken {
			live.Close()
			return errOvertaken
		}
	}
	r.live = live
	e.pipeline.Adopt(live, changed)
	return nil
}

func (f *file) logs(tables []string) bool {
	for _, name := range tables {
		if !f.log.Covers(name) {
			return false
		}
	}
	return true
}
