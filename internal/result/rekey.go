package result

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

const (
	spacing  = 1 << 30 // between new places, so that later rows fit in without disturbing their neighbours
	maxPlace = 1 << 61
)

// identities is shared by all results. A reader that skips versions must never see an identity reused.
var identities atomic.Uint64

// Rekey gives keys, a place and an identity, to the rows of a query that was run again. A row keeps
// the identity that it had in previous if it is unchanged, if it agrees in leading columns that are
// unique, or if it is the only row of both. The result shares structure with previous, which may have
// any keys, and which is left as it is.
func Rekey(previous *seq.Tree[value.Row], rows []value.Row) seq.Tree[value.Row] {
	a := alignment[value.Row]{old: entries(previous), new: make([]entry[value.Row], len(rows))}
	for j, row := range rows {
		a.new[j] = entry[value.Row]{val: row, pos: j, partner: none}
	}
	if len(a.old) == 1 && len(a.new) == 1 {
		a.pair(0, 0)
	}
	a.pairEqual(value.SameRow, hashRow)
	a.pairEdited(func(row value.Row) value.Row { return row })
	a.markStaying(value.SameRow)

	result := previous.Freeze()
	for i := range a.old {
		if !a.old[i].stays {
			result.Delete(a.old[i].key)
		}
	}
	if !placeInGaps(&a, &result) {
		result = seq.Tree[value.Row]{}
		place(&a, &result, a.new, 0, spacing)
	}
	return result.Freeze()
}

// placeInGaps puts the new rows in result. It fails if two rows that stay leave no room between them.
func placeInGaps(a *alignment[value.Row], result *seq.Tree[value.Row]) bool {
	for j := 0; j < len(a.new); {
		if e := &a.new[j]; e.stays {
			if old := &a.old[e.partner]; !value.SameRow(old.val, e.val) {
				result.Set(old.key, e.val)
			}
			j++
			continue
		}
		end := j
		for end < len(a.new) && !a.new[end].stays {
			end++
		}
		gaps := int64(end-j) + 1
		low, high, lowOK, highOK := int64(0), gaps*spacing, true, true
		if j > 0 {
			low, _, lowOK = cutPlace(a.old[a.new[j-1].partner].key)
			high += low
		}
		if end < len(a.new) {
			high, _, highOK = cutPlace(a.old[a.new[end].partner].key)
			if j == 0 {
				low = high - gaps*spacing
			}
		}
		if !lowOK || !highOK || high-low < gaps {
			return false
		}
		place(a, result, a.new[j:end], low, (high-low)/gaps)
		j = end
	}
	return true
}

// place puts rows in result at even steps after a place.
func place(a *alignment[value.Row], result *seq.Tree[value.Row], rows []entry[value.Row], after, step int64) {
	var k []byte
	for n := range rows {
		k = key.Term{}.Append(k[:0], value.Int(after+int64(n+1)*step))
		if partner := rows[n].partner; partner != none {
			_, rest, _ := cutPlace(a.old[partner].key)
			k = append(k, rest...)
		} else {
			// A blob, so as not to be mistaken for a rowid in keys that came from an incremental view.
			var id [10]byte
			k = key.Term{Identity: true}.Append(k, value.Blob(key.Borrow(binary.AppendUvarint(id[:0], identities.Add(1)))))
		}
		result.Set(string(k), rows[n].val)
	}
}

// cutPlace splits off a first term that could be a place. Either way, rest has the identity of k.
func cutPlace(k string) (place int64, rest string, ok bool) {
	if first, rest := key.Values(k, 1); len(first) == 1 {
		var buf [16]byte
		place, ok = first[0].AsInt()
		if ok && -maxPlace < place && place < maxPlace && string(key.Term{}.Append(buf[:0], first[0])) == k[:len(k)-len(rest)] {
			return place, rest, true
		}
	}
	return 0, k, false
}
