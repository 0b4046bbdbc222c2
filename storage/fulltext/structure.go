package fulltext

import (
	"math"
	"slices"
	"strings"
)

// structureID is the row of the index's table that lists its segments.
const structureID = 10

// structure is that list.
type structure struct {
	written  uint64 // the leaves that have ever been added, merges aside
	segments []segment
}

type segment struct{ number, firstLeaf, lastLeaf uint64 }

// structureOf returns nil if the record is malformed.
func structureOf(record string) *structure {
	const cookie, extended, extendedFields = 4, "\xff\x00\x00\x01", 5
	r := varints{data: record, at: cookie}
	isExtended := len(record) > cookie && strings.HasPrefix(record[cookie:], extended)
	if isExtended {
		r.at += len(extended)
	}
	levels := r.size()
	r.size() // of all levels' segments
	s := &structure{written: r.next()}
	for ; levels > 0 && !r.malformed; levels-- {
		r.size() // of those that are being merged
		for n := r.size(); n > 0 && !r.malformed; n-- {
			s.segments = append(s.segments, segment{r.next(), r.next(), r.next()})
			for i := 0; isExtended && i < extendedFields; i++ {
				r.next()
			}
		}
	}
	if r.malformed {
		return nil
	}
	return s
}

// addedSince returns the segments that are new, and reports whether their coming is all that has happened.
func (s *structure) addedSince(before *structure) (added []segment, only bool) {
	if s == nil || before == nil {
		return nil, false
	}
	written := before.written
	for _, each := range s.segments {
		if !slices.Contains(before.segments, each) {
			added, written = append(added, each), written+each.lastLeaf-each.firstLeaf+1
		}
	}
	return added, written == s.written && len(s.segments) == len(before.segments)+len(added)
}

// varints reads SQLite's: seven bits a byte, the highest first, and all eight of a ninth.
type varints struct {
	data      string
	at        int
	malformed bool
}

func (r *varints) size() int { return int(min(r.next(), math.MaxInt32/2)) }

func (r *varints) next() (n uint64) {
	for i := 1; r.at < len(r.data); i++ {
		b := r.data[r.at]
		r.at++
		if i == 9 {
			return n<<8 | uint64(b)
		}
		n = n<<7 | uint64(b&0x7f)
		if b < 0x80 {
			return n
		}
	}
	r.malformed = true
	return 0
}
