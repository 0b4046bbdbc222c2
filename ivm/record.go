package ivm

import (
	"io"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/stream"
)

// Record writes what the engine sees to w, as a stream for `freshet replay`: each view, the definition
// and rows of each table that a view reads, and every later change to those, whoever makes it. The
// memory store records all of its tables.
//
// Each line is one Write, made before the views take in its change, so w needs no flushing after a crash,
// and a slow w holds up the views. If w fails, recording stops, the views go on, and [DB.Close] returns the
// error. The caller closes w, after the DB.
func Record(w io.Writer) Option {
	return set(func(c *engine.Config) { c.Record = stream.NewEncoder(w).Encode })
}
