// Package measure plays scripts on Freshet and on SQLite alone, times them, and compares their results.
package measure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/freshet-db/freshet/bench/workload"
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/stream/replay"
	"github.com/freshet-db/freshet/ivm"
)

// Setup is how Freshet is opened.
type Setup struct {
	File        bool // the SQLite store, and not the memory store
	DiskScratch bool
	Unsynced    bool // commits do not wait for the disk, which would hide every other cost
}

// Store names the setup's store.
func (s Setup) Store() string {
	if s.File {
		return "SQLite store"
	}
	return "memory store"
}

// Session is an open database that plays steps.
type Session struct {
	*replay.Player
	DB  *ivm.DB
	dir string
}

// Open returns a session that has played the given steps.
func Open(ctx context.Context, setup Setup, steps ...[]stream.Step) (_ *Session, err error) {
	var options []ivm.Option
	if setup.DiskScratch {
		options = append(options, ivm.ScratchOnDisk())
	}
	if setup.Unsynced {
		options = append(options, ivm.Synchronous("OFF"))
	}
	s := &Session{}
	if !setup.File {
		s.DB, err = ivm.OpenMemory(ctx, "", options...)
	} else if s.dir, err = TempDir(); err == nil {
		s.DB, err = ivm.Open(ctx, filepath.Join(s.dir, "bench.db"), options...)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	s.Player = replay.New(engine.Of(s.DB))
	for _, part := range steps {
		err := s.Play(ctx, part)
		if err == nil { // or what is timed next would share the machine with them
			err = s.Engine.AwaitBuilds(ctx)
		}
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// TempDir makes a directory for databases, on the same disk for every engine. The caller removes it.
func TempDir() (string, error) { return os.MkdirTemp("", "freshet-bench-") }

// Warmed returns a session that has played all of a script that is not timed.
func Warmed(ctx context.Context, setup Setup, script *workload.Script) (*Session, error) {
	return Open(ctx, setup, script.Load, script.Views, script.Warm)
}

// Close closes the database and removes its file.
func (s *Session) Close() error {
	return errors.Join(s.Player.Close(), s.DB.Close(), os.RemoveAll(s.dir))
}

// Play runs steps, as freshet replay does.
func (s *Session) Play(ctx context.Context, steps []stream.Step) error {
	for i := range steps {
		if err := s.Run(ctx, &steps[i]); err != nil {
			return atLine(&steps[i], err)
		}
	}
	return nil
}

func atLine(step *stream.Step, err error) error {
	if err == nil || step.Line == 0 {
		return err
	}
	return &stream.LineError{Line: step.Line, Err: err}
}

// Commit runs a step, and returns when its commit had finished. The memory store commits and pushes in
// one call, and so does an exec step: for those it returns when the call began.
func (s *Session) Commit(ctx context.Context, step *stream.Step) (time.Time, error) {
	file := s.Engine.File()
	if file == nil || step.Kind != stream.Tx {
		return time.Now(), atLine(step, s.Run(ctx, step))
	}
	if err := file.Apply(ctx, step.Changes); err != nil {
		return time.Time{}, atLine(step, err)
	}
	committed := time.Now()
	return committed, s.Engine.Sync(ctx)
}

// Results returns the JSON of each open view's rows, by name.
func (s *Session) Results(ctx context.Context) (map[string]json.RawMessage, error) {
	results := map[string]json.RawMessage{}
	for view := range s.Views() {
		snapshot, _, err := view.Read(ctx)
		if err != nil {
			return nil, fmt.Errorf("view %q: %w", view.Opened.Name, err)
		}
		results[view.Opened.Name] = snapshot.AppendJSON(nil)
	}
	return results, nil
}
