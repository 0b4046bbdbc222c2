package fulltext

import (
	"cmp"
	"math"
	"slices"
)

// Span is the rowids from First to Last.
type Span struct{ First, Last int64 }

// All rowids, and none.
var (
	All  = Span{math.MinInt64, math.MaxInt64}
	None = Span{math.MaxInt64, math.MinInt64}
)

// Empty reports whether the span has no rowid.
func (s Span) Empty() bool { return s.First > s.Last }

// From returns the part from a rowid on.
func (s Span) From(rowid int64) Span { return Span{max(s.First, rowid), s.Last} }

// Through returns the part up to a rowid.
func (s Span) Through(rowid int64) Span { return Span{s.First, min(s.Last, rowid)} }

// After returns the part past a rowid.
func (s Span) After(rowid int64) Span {
	if rowid == math.MaxInt64 {
		return None
	}
	return s.From(rowid + 1)
}

// Before returns the part short of a rowid.
func (s Span) Before(rowid int64) Span {
	if rowid == math.MinInt64 {
		return None
	}
	return s.Through(rowid - 1)
}

// united sorts spans, and joins those that lie so close that one seek is cheaper than two.
func united(spans []Span) []Span {
	const near = 32
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.First, b.First) })
	joined := spans[:0]
	for _, s := range spans {
		if last := len(joined) - 1; last >= 0 && (s.First <= joined[last].Last || uint64(s.First-joined[last].Last) <= near) {
			joined[last].Last = max(joined[last].Last, s.Last)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}
