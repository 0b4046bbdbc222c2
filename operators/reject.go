package operators

import (
	"errors"
	"strings"

	"github.com/freshet-db/freshet/internal/value"
)

// errUnstable is for a function that fails only now and then, after which state cannot be found again.
var errUnstable = errors.New("an expression gave two results for one row")

// Source and Index compute a row's bucket and key once for all partitions. If that meets an error, the
// row has no place, and the error goes to each partition that the row might belong to: with
// owner = ? AND json_extract(doc, '$.kind') = ?, to those of the row's owner.

// knownBucket returns prefix and the terms of a row's bucket before the first that meets an error, and
// whether that is all of them.
func (r *router) knownBucket(prefix string, row, args value.Row) (known string, whole bool) {
	for i := range r.Bucket {
		var term []byte
		if err := r.graph.Catch(func() { term = r.Bucket[i:i+1].Append(nil, row, args) }); err != nil {
			return prefix, false
		}
		prefix += string(term)
	}
	return prefix, true
}

// eachSpan visits the spans of a bucket or, unless it is whole, of all buckets that start with it.
func (r *router) eachSpan(bucket string, whole bool, visit func(*span)) {
	if whole {
		r.buckets.Get(bucket).each(visit)
		return
	}
	for spans := range r.buckets.Values() {
		if strings.HasPrefix(spans.bucket, bucket) {
			spans.each(visit)
		}
	}
}

func (s *span) each(visit func(*span)) {
	for ; s != nil; s = s.right {
		s.left.each(visit)
		visit(s)
	}
}

// rejectRow gives a row's error to a span whose bucket starts with known, unless the row is certainly not its own.
func (r *router) rejectRow(s *span, known string, row value.Row, err error) {
	previous := r.graph.Enter(s.owner)
	if s.bucket != known || r.Residual.Passes(row, s.args) {
		r.graph.Reject(err)
	}
	r.graph.Enter(previous)
}
