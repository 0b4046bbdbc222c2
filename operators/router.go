package operators

import (
	"math/rand/v2"
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// Selection says which rows of an index belong to a partition, given its arguments.
type Selection struct {
	Bucket   expr.Keyer // of a row: the terms compared for equality
	Order    expr.Keyer // of a row: its key within a bucket
	Wanted   expr.Keyer // of the arguments: what Bucket must equal
	Possible expr.Test  // of the arguments: false if no row can match, as with = NULL
	Residual expr.Test  // of both: the rest of the condition
	// Bounds, which may be nil, gives keys such that all rows that pass Residual lie in [from, to).
	Bounds func(args value.Row) (from, to string)
}

// span is a lazy partition of an index: the rows of one bucket from a key up to a frontier.
//
// The spans of a bucket form a treap by their first key, in which each knows the furthest frontier
// below it. So a changed row finds its partitions without visiting the others.
type span struct {
	out    graph.Consumer
	owner  graph.Owner
	args   value.Row
	bucket string
	*keyRange
	frontier, reach string // "" before the first read; to once exhausted
	up, left, right *span
	priority        uint32
	stopped         bool // the last read ended at the consumer's wish
}

// keyRange is the keys from from up to, but not including, to. It is immutable.
type keyRange struct{ from, to string }

var allKeys = &keyRange{"", key.End}

// router finds the spans that a changed row belongs to.
type router struct {
	Selection
	graph   *graph.Graph
	buckets key.Map[*span]
	buf     []byte
	// sift, if set, stands in for Residual in telling what a span gets of a change.
	sift func(*span, graph.Change) (graph.Change, bool)
}

// open adds a span to the bucket that args select, among those that start with prefix.
func (r *router) open(s *span, prefix string, args value.Row, out graph.Consumer) {
	r.buf = r.Wanted.Append(append(r.buf[:0], prefix...), nil, args)
	*s = span{out: out, owner: r.graph.Owner(), args: args, bucket: string(r.buf), keyRange: allKeys, priority: rand.Uint32()}
	if r.Bounds != nil {
		s.keyRange = new(keyRange)
		s.from, s.to = r.Bounds(args)
	}
	root := r.buckets.At(s.bucket)
	*root = (*root).insert(s).under(nil)
}

func (r *router) close(s *span) {
	switch rest, up := merge(s.left, s.right).under(s.up), s.up; {
	case up == nil && rest == nil:
		r.buckets.Delete(s.bucket)
	case up == nil:
		r.buckets.Set(s.bucket, rest)
	case up.left == s:
		up.left = rest
	default:
		up.right = rest
	}
	s.up.refresh()
}

func (s *span) under(up *span) *span {
	if s != nil {
		s.up = up
	}
	return s
}

func (s *span) link(left, right *span) *span {
	s.left, s.right, s.reach = left.under(s), right.under(s), s.frontier
	if left != nil {
		s.reach = max(s.reach, left.reach)
	}
	if right != nil {
		s.reach = max(s.reach, right.reach)
	}
	return s
}

func (s *span) refresh() {
	for ; s != nil; s = s.up {
		s.link(s.left, s.right)
	}
}

func (s *span) insert(added *span) *span {
	if s == nil {
		return added
	}
	before, after := s.split(added.from)
	return merge(merge(before, added), after)
}

func (s *span) split(from string) (before, after *span) {
	switch {
	case s == nil:
		return nil, nil
	case s.from <= from:
		before, after = s.right.split(from)
		return s.link(s.left, before), after
	}
	before, after = s.left.split(from)
	return before, s.link(after, s.right)
}

func merge(a, b *span) *span {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	case a.priority > b.priority:
		return a.link(a.left, merge(a.right, b))
	}
	return b.link(merge(a, b.left), b.right)
}

// route pushes a change to the spans of a bucket that have read as far as its key. The key may be
// borrowed: it is copied for the first span that takes it.
func (r *router) route(s *span, c *graph.Change, borrowed *bool) {
	for ; s != nil && c.Key <= s.reach; s = s.right {
		r.route(s.left, c, borrowed)
		if c.Key < s.from {
			return
		}
		if c.Key > s.frontier {
			continue
		}
		previous := r.graph.Enter(s.owner)
		if passing, ok := r.share(s, *c); ok {
			if *borrowed {
				c.Key, *borrowed = strings.Clone(c.Key), false
			}
			passing.Key = c.Key
			s.out.Push(passing)
		}
		r.graph.Enter(previous)
	}
}

func (r *router) share(s *span, c graph.Change) (graph.Change, bool) {
	if r.sift != nil {
		return r.sift(s, c)
	}
	return filter(r.Residual, c, s.args)
}

// next returns where the span's next read starts, and whether there is anything left to read.
func (s *span) next() (from string, after, more bool) {
	s.stopped = false
	if s.frontier == "" {
		return s.from, false, s.from < s.to
	}
	return s.frontier, true, s.frontier < s.to
}

// offer passes a row that a read found to the consumer if it passes Residual, and reports whether to read on.
func (r *router) offer(s *span, key string, row value.Row) bool {
	if key < s.to && !r.Residual.Passes(row, s.args) {
		return true
	}
	return s.give(key, row)
}

// give passes a row to the consumer unless it is nil, and reports whether to read on.
func (s *span) give(key string, row value.Row) bool {
	if key >= s.to {
		return false
	}
	if row != nil && !s.out.Row(key, row) {
		s.frontier, s.stopped = key, true
	}
	return !s.stopped
}

// finish ends a read.
func (s *span) finish() {
	if !s.stopped {
		s.frontier = s.to
	}
	s.refresh()
}

func (s *span) trim(key string) {
	if key < s.frontier {
		s.frontier = key
		s.refresh()
	}
}
