package filetable

import (
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// Skip implements table.Delegate. It leaves errors to the read that follows, which knows what they mean.
func (r *reader) Skip(span table.Range, n int) (skipped int, last string) {
	if r.full.rest != nil || n <= 0 {
		return 0, ""
	}
	r.span, r.using, r.done, r.runs, r.left, r.skipping = span, r.full, false, soughtRuns, n, true
	err := r.pass()
	last = r.span.From
	r.span, r.skipping = table.Range{}, false
	switch {
	case err != nil:
		return 0, ""
	case r.left > 0:
		return n - r.left, key.End
	}
	return n, last
}

// skip has a step give just the last of the rows that are left to skip. If it has fewer, they are counted.
func (r *reader) skip(s step, values value.Row) bool {
	s.gives = lastSkipped
	more := r.execute(s, values, r.left-1, func(stmt *sqlite.Stmt) bool {
		_, r.span.From = r.decode(stmt)
		r.left = 0
		return false
	})
	s.gives = count
	return more && r.execute(s, values, noLimit, func(stmt *sqlite.Stmt) bool {
		r.left -= int(stmt.Column(0).Int())
		return false
	})
}
