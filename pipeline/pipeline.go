// Package pipeline wires queries into operators, shares them between views, feeds them changes, and
// tears them down.
//
// The operators of one query are a shape. They are wired once, and each set of arguments is a
// partition of them. A shape has a graph of its own, so one that fails is dropped whole and alone.
package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage"
	"github.com/freshet-db/freshet/storage/table"
)

// Pipeline is all the shapes on one store. One goroutine may use it at a time, except where a method
// says otherwise. On a file, its caller keeps a read transaction open on the connection during every
// call that can read, at the state of the last push.
type Pipeline struct {
	conn    *sqlite.Conn
	catalog *plan.Catalog
	tables  table.Tables
	slots   *graph.Slots

	queries  map[string]*Query
	families map[string]*family
	shapes   map[string][]*shape // by Query.shapeKey
	routes   map[string]*route   // by table
	due      []*shape
}

// route is the sources that read one table.
type route struct {
	sources []routed
	fetcher *table.Fetcher // nil when the sources have changed
}

type routed struct {
	wiredSource
	shape *shape
}

// New returns a pipeline on a store's tables, which it reads through conn.
func New(conn *sqlite.Conn, catalog *plan.Catalog, tables table.Tables, scratch storage.Backend) *Pipeline {
	return &Pipeline{
		conn: conn, catalog: catalog, tables: tables, slots: graph.NewSlots(scratch),
		queries: map[string]*Query{}, families: map[string]*family{}, shapes: map[string][]*shape{}, routes: map[string]*route{},
	}
}

// Wired reports whether a query has operators already, so that opening it may be cheap.
func (p *Pipeline) Wired(q *Query) bool { return len(p.shapes[q.shapeKey]) > 0 }

// Open computes a query's result, and keeps it up from now on.
func (p *Pipeline) Open(ctx context.Context, q *Query, args value.Row, listener Listener) (*Result, error) {
	args = slices.Concat(args, q.lifted)
	wired := p.shapes[q.shapeKey]
	if len(wired) > 0 && !wired[0].sensitive {
		return wired[0].open(ctx, args, listener)
	}
	s, err := p.newShape(ctx, q, args, p.conn)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(wired, func(other *shape) bool { return other.choices == s.choices }); at >= 0 {
		s.teardown()
		s = wired[at]
	} else {
		p.register(s)
	}
	return s.open(ctx, args, listener)
}

// OpenApart computes a result on operators of its own, in the read transaction of another connection.
// It may run at any time. The result is not kept up until Adopt.
func (p *Pipeline) OpenApart(ctx context.Context, q *Query, args value.Row, conn *sqlite.Conn, listener Listener) (*Result, error) {
	args = slices.Concat(args, q.lifted)
	s, err := p.newShape(ctx, q, args, conn)
	if err != nil {
		return nil, err
	}
	return s.open(ctx, args, listener)
}

// Adopt starts to keep up a result from OpenApart, given the keys that have changed since its state.
func (p *Pipeline) Adopt(r *Result, changed map[string][]value.Row) {
	r.shape.session.Conn = p.conn
	p.register(r.shape)
	for name, keys := range changed {
		p.feedKeys(name, keys, r.shape)
	}
	p.Push()
}

func (p *Pipeline) register(s *shape) {
	s.registered = true
	p.shapes[s.key] = append(p.shapes[s.key], s)
	for _, source := range s.sources {
		name := source.scan.Table.Name
		if p.routes[name] == nil {
			p.routes[name] = &route{}
		}
		*p.routes[name] = route{sources: append(p.routes[name].sources, routed{source, s})}
	}
}

func (p *Pipeline) unregister(s *shape) {
	s.registered = false
	if p.shapes[s.key] = slices.DeleteFunc(p.shapes[s.key], func(other *shape) bool { return other == s }); len(p.shapes[s.key]) == 0 {
		delete(p.shapes, s.key)
	}
	for _, source := range s.sources {
		name := source.scan.Table.Name
		if r := p.routes[name]; r != nil {
			*r = route{sources: slices.DeleteFunc(r.sources, func(other routed) bool { return other.shape == s })}
			if len(r.sources) == 0 {
				delete(p.routes, name)
			}
		}
	}
}

// Feed gives the next push a table's changes.
func (p *Pipeline) Feed(name string, changes []table.Change) { p.feed(p.routes[name], changes, nil) }

// FeedKeys gives the next push the rows of a file's table that may have changed.
func (p *Pipeline) FeedKeys(name string, keys []value.Row) { p.feedKeys(name, keys, nil) }

func (p *Pipeline) feedKeys(name string, keys []value.Row, only *shape) {
	r := p.routes[name]
	if r == nil {
		return
	}
	if r.fetcher == nil {
		var columns []int
		for _, source := range r.sources {
			columns = append(columns, source.columns...)
		}
		slices.Sort(columns)
		scan := r.sources[0].scan
		locator := make([]key.Term, len(scan.Locator))
		for i, t := range locatorTerms(scan) {
			locator[i] = t.Term
		}
		r.fetcher = table.NewFetcher(scan.Table, slices.Compact(columns), locator)
	}
	changes, err := r.fetcher.Fetch(p.conn, keys)
	if err != nil {
		p.Drop(name, err)
		return
	}
	p.feed(r, changes, only)
}

func (p *Pipeline) feed(r *route, changes []table.Change, only *shape) {
	if r == nil || len(changes) == 0 {
		return
	}
	for i := range r.sources {
		if s := r.sources[i].shape; only == nil || only == s {
			if r.sources[i].Feed(changes); !s.due {
				s.due, p.due = true, append(p.due, s)
			}
		}
	}
}

// Push runs the shapes that have been fed, and tells the listeners of the results that change.
func (p *Pipeline) Push() {
	for i, s := range p.due {
		if s.due, p.due[i] = false, nil; s.registered {
			s.push()
		}
	}
	p.due = p.due[:0]
}

// Drop tears down the shapes that read a table. The cause is nil if they are merely out of date.
func (p *Pipeline) Drop(name string, cause error) {
	for p.routes[name] != nil {
		p.routes[name].sources[0].shape.drop(cause)
	}
}

// Reset tears down every shape and forgets every plan, for a schema that has changed.
func (p *Pipeline) Reset() {
	for key := range p.shapes {
		for len(p.shapes[key]) > 0 {
			p.shapes[key][0].drop(nil)
		}
	}
	p.Forget()
}

// Forget makes later queries be planned anew. Shapes that are running stay as they are.
func (p *Pipeline) Forget() {
	clear(p.queries)
	clear(p.families)
}

// RebuildCost estimates the time that computing every result afresh would take.
func (p *Pipeline) RebuildCost() (cost time.Duration) {
	for _, shapes := range p.shapes {
		for _, s := range shapes {
			cost += s.rebuildCost()
		}
	}
	return cost
}

// Totals sums up all operators.
type Totals struct {
	Shapes, Stores, Partitions, Held int
	Read                             int64
}

// Totals counts the state that is held, and the rows that running shapes have read.
func (p *Pipeline) Totals() Totals {
	totals := Totals{Stores: p.slots.InUse()}
	for _, shapes := range p.shapes {
		for _, s := range shapes {
			totals.Shapes++
			for _, n := range s.graph.Nodes() {
				totals.Partitions, totals.Held, totals.Read = totals.Partitions+n.Partitions, totals.Held+n.Held, totals.Read+n.Read
			}
		}
	}
	return totals
}
