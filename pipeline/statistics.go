package pipeline

import (
	"github.com/freshet-db/freshet/storage/table"
)

// statistics is what ANALYZE was last seen to have found. Only its first run changes the schema, and batches
// do not report SQLite's own tables, so it is looked up now and then.
type statistics struct {
	found   string
	batches int // since the last look
	quiet   int // batches to pass before one that changes nothing else is reason for a look
}

// A look costs about what a small commit does.
const (
	batchesPerLook      = 256
	quietBatchesPerLook = 16
)

// statisticsChanged is asked after each batch.
func (p *Pipeline) statisticsChanged(batch table.Batch) bool {
	s := &p.statistics
	s.batches++
	s.quiet--
	switch {
	case len(batch.Deltas) == 0 && s.quiet <= 0 && !batch.Redefined: // as ANALYZE alone would
		s.quiet = quietBatchesPerLook
	case s.batches < batchesPerLook && !batch.Redefined:
		return false
	}
	return p.readStatistics()
}

func (p *Pipeline) readStatistics() (changed bool) {
	s := &p.statistics
	before := s.found
	s.found, s.batches = "", 0
	if described, _ := p.store.Describe("sqlite_stat1"); described != nil { // plans are right without, so errors do not matter
		found, _ := p.store.Conn().Value(`SELECT coalesce(group_concat(stat), '') FROM main.sqlite_stat1`)
		s.found = found.Text()
	}
	return s.found != before
}
