package persist

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/seq"
)

// A record's key is a place, then "-" and the row's identity if it has one. A place is 64-bit numbers in
// hex, joined by dots, so keys sort as the rows do and there is always room between two of them. The
// engine's own keys would not do: they can be of any length, and change with the plan.

const (
	placeStep = 1 << 32 // between rows that are added at an end, which leaves room for 32 halvings
	maxDepth  = 8
)

// keys are a view's records, in order. Each has the number of the step that last wrote it.
type keys struct{ seq.Tree[int] }

func recordKey(place []uint64, identity string) string {
	var key []byte
	for _, n := range place {
		key = fmt.Appendf(key, ".%016x", n)
	}
	if identity != "" {
		key = append(append(key, '-'), identity...)
	}
	return string(key[1:])
}

func identityOf(key string) string {
	_, identity, _ := strings.Cut(key, "-")
	return identity
}

// place returns that of the row at an index, or nil beyond either end.
func (k *keys) place(i int) (place []uint64) {
	if i < 0 || i >= k.Len() {
		return nil
	}
	key, _ := k.At(i)
	key, _, _ = strings.Cut(key, "-")
	for digits := range strings.SplitSeq(key, ".") {
		n, _ := strconv.ParseUint(digits, 16, 64)
		place = append(place, n)
	}
	return place
}

func (k *keys) remove(i int) {
	key, _ := k.At(i)
	k.Delete(key)
}

// rewrite marks the row at an index as written, in the place that it has.
func (k *keys) rewrite(i int, identity string, step int) {
	place := k.place(i)
	k.remove(i)
	k.Set(recordKey(place, identity), step)
}

func (k *keys) insert(i int, identity string, step int) {
	place := between(k.place(i-1), k.place(i))
	k.Set(recordKey(place, identity), step)
	if len(place) > maxDepth {
		k.spread(i, step)
	}
}

// between returns a place after low and before high, either of which may be nil. A run of rows that are
// added in order, either way, goes one level deeper and no more.
func between(low, high []uint64) (place []uint64) {
	for level := 0; ; level++ {
		from, to := uint64(0), uint64(math.MaxUint64)
		hasLow, hasHigh := level < len(low), level < len(high)
		if hasLow {
			from = low[level]
		}
		if hasHigh {
			to = high[level]
		}
		switch half := (to - from) / 2; {
		case half == 0:
			place = append(place, from)
			if from != to {
				high = nil
			}
		case hasLow == hasHigh:
			return append(place, from+half)
		case hasLow:
			return append(place, from+min(half, placeStep))
		default:
			return append(place, to-min(half, placeStep))
		}
	}
}

// spread gives short places to the fewest rows around an index that have ample room. It is needed only
// after some 200 rows have each landed between the two before it.
func (k *keys) spread(i, step int) {
	for reach := 1; ; reach *= 2 {
		first, end := max(i-reach, 0), min(i+reach, k.Len())
		from, to := uint64(0), uint64(math.MaxUint64)
		if low := k.place(first - 1); low != nil {
			from = low[0]
		}
		if high := k.place(end); high != nil {
			to = high[0]
		}
		count := uint64(end - first)
		gap := (to - from) / (count + 1)
		if gap < count {
			continue
		}
		identities := make([]string, count)
		for n := range identities {
			key, _ := k.At(first)
			identities[n] = identityOf(key)
			k.Delete(key)
		}
		for n, identity := range identities {
			k.Set(recordKey([]uint64{from + uint64(n+1)*gap}, identity), step)
		}
		return
	}
}
