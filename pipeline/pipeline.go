// Package pipeline wires queries into operators, shares them between views, feeds them changes, and
// tears them down.
//
// The operators of one physical plan are a shape. They are wired once, and each set of arguments is a
// partition of them. A shape has a graph of its own, so one that fails is dropped whole and alone.
//
// It is not the user's API, and may change in any release. Programs import package ivm.
package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/pipeline/physical"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage"
	"github.com/freshet-db/freshet/storage/table"
)

// Pipeline is all the shapes on one store. One goroutine may use it at a time, except where a method
// says otherwise. During every call that can read, the store's snapshot is open at the last batch.
type Pipeline struct {
	// These are set before the first use.
	Shuffle    uint64          // that of physical.Store
	Life       context.Context // a push ends with it
	Supervisor Supervisor
	Clock      func() time.Time

	// TimesPushes has every push timed, and not just a sample. It may be set at any time.
	TimesPushes bool

	store   table.Store
	feed    *table.Feed
	catalog *plan.Catalog
	slots   *graph.Slots
	forks   bool // the store has them
	onFile  bool // sources read through the session's connection

	queries  map[string]*Query
	families map[string]*family
	shapes   map[physical.Fingerprint]*Shape
	routes   map[string][]route // by table
	due      []*Shape
	timed    map[*Shape]struct{}
	now      int64 // as the clock was last read, in milliseconds

	samples    physical.Samples
	statistics statistics
	times      Times
}

// Supervisor does, later, what a push has found to be needed. It must not call the pipeline back.
type Supervisor interface {
	// MayRerun reports whether SQLite can stand in for operators.
	MayRerun() bool
	// PushLater is given a shape that has been lent for a heavy push. It must see to Prepare, Push and Return, or Abandon.
	PushLater(*Loan)
	// Later runs a task that needs nothing of the pipeline in the background, unless all is being closed.
	Later(task func())
	// Reconsider is told that a shape may have a better plan by now, and what work one is worth for each result.
	Reconsider(s *Shape, worth work.Units)
}

// route leads a table's changes to one source.
type route struct {
	*wiredSource
	shape *Shape
}

// Plan is how a query is run.
type Plan = physical.Plan

// New returns a pipeline that asks a feed for the changes that it needs. The caller subscribes it.
func New(store table.Store, feed *table.Feed, catalog *plan.Catalog, scratch storage.Backend) *Pipeline {
	return &Pipeline{
		store: store, feed: feed, catalog: catalog, slots: graph.NewSlots(scratch),
		onFile: store.Traits().RunsSQL, forks: store.Traits().Isolated,
		queries: map[string]*Query{}, families: map[string]*family{}, shapes: map[physical.Fingerprint]*Shape{}, routes: map[string][]route{},
		timed: map[*Shape]struct{}{}, Clock: time.Now,
	}
}

// History is what a query's other views, and earlier builds, have to say to the planner.
type History = physical.History

// Choose plans a query for some arguments, on a snapshot's connection. It counts its work on the meter, and may be
// called at any time.
func (p *Pipeline) Choose(q *Query, args value.Row, history History, conn *sqlite.Conn, meter *work.Meter) (*Plan, error) {
	conn.CountOn(meter)
	defer conn.CountOn(nil)
	store := p.seenThrough(&table.Session{Conn: conn})
	store.History, store.Meter = history, meter
	return physical.Choose(q.variant.logical, q.arguments(args), store)
}

func (p *Pipeline) seenThrough(session *table.Session) physical.Store {
	return physical.Store{Catalog: p.catalog, Tables: p.store, Session: session, Samples: &p.samples, Shuffle: p.Shuffle}
}

// Copied estimates the rows that the store must copy before a plan can be opened, on a snapshot's connection.
// It may be called at any time.
func (p *Pipeline) Copied(n physical.Node, conn *sqlite.Conn) (rows int64) {
	if source, ok := n.(*physical.Source); ok && source.Want().OldRows {
		rows, _ = p.store.Table(&table.Session{Conn: conn}, source.Scan.Table).Size() // opening meets the error again
	}
	for _, input := range n.Inputs() {
		rows += p.Copied(input, conn)
	}
	return rows
}

// Find returns the shape that runs a plan, or nil.
func (p *Pipeline) Find(chosen *Plan) *Shape {
	if chosen == nil {
		return nil
	}
	return p.shapes[chosen.Fingerprint]
}

// Running reports whether a query has operators already, so that opening it may be cheap.
func (p *Pipeline) Running(q *Query) bool { return p.Find(q.variant.latest) != nil }

// Sharing returns how many results those operators have.
func (p *Pipeline) Sharing(q *Query) int {
	if s := p.Find(q.variant.latest); s != nil {
		return len(s.results)
	}
	return 0
}

// KnownPlan returns the plan of those operators if it suits any arguments, or else nil.
func (p *Pipeline) KnownPlan(q *Query) *Plan {
	if p.Running(q) && !q.variant.latest.Sensitive {
		return q.variant.latest
	}
	return nil
}

// Open computes a query's result, and keeps it up from now on. The plan's shape must not be lent.
// If the limit stops it, the shape's other results are none the worse.
func (p *Pipeline) Open(ctx context.Context, chosen *Plan, q *Query, args value.Row, listener Listener, limit work.Limit) (*Result, error) {
	s, err := p.shapeFor(chosen, q)
	if err != nil {
		return nil, err
	}
	r := &Result{shape: s, variant: q.variant, listener: listener}
	s.setTime()
	return s.admit(r, r.open(ctx, q.arguments(args), limit))
}

// shapeFor returns the shape of a plan, which it wires if there is none.
func (p *Pipeline) shapeFor(chosen *Plan, q *Query) (_ *Shape, err error) {
	q.variant.latest = chosen
	if s := p.Find(chosen); s != nil {
		return s, nil
	}
	s := &Shape{
		pipeline: p, plan: chosen, graph: graph.New(p.slots), session: &table.Session{Conn: p.store.Conn()}, results: map[*Result]struct{}{},
	}
	s.variant, s.pushLimit, s.alarm = q.variant, s.limitPush, graph.NoAlarm
	if s.wiring, err = wire(s.graph, chosen, p.seenThrough(s.session)); err != nil {
		s.free()
		return nil, err
	}
	if p.onFile && len(p.shapes) == 0 {
		p.readStatistics()
	}
	p.shapes[chosen.Fingerprint] = s
	if chosen.Timed {
		p.follow(s)
	}
	for i := range s.sources {
		source := &s.sources[i]
		p.routes[source.want.Table] = append(p.routes[source.want.Table], route{source, s})
		p.feed.Watch(source.want.Table, source.want.Want)
	}
	return s, nil
}

func (p *Pipeline) unregister(s *Shape) {
	delete(p.shapes, s.plan.Fingerprint)
	delete(p.timed, s)
	for _, source := range s.sources {
		name := source.want.Table
		p.feed.Unwatch(name, source.want.Want)
		p.routes[name] = slices.DeleteFunc(p.routes[name], func(r route) bool { return r.shape == s })
		if len(p.routes[name]) == 0 {
			delete(p.routes, name)
		}
	}
}

// Want is what is needed of one table's changes.
type Want = physical.Want

// Take implements table.Subscriber. It pushes a batch, and tells the listeners of the results that change.
func (p *Pipeline) Take(batch table.Batch) {
	if batch.Redefined {
		p.Forget()
	}
	if batch.Reset {
		for _, s := range p.shapes {
			s.drop(nil)
		}
	}
	for i := range batch.Deltas {
		p.route(&batch.Deltas[i], batch.Redefined)
	}
	p.readClock()
	p.pushDue(batch.Deltas)
	if p.onFile && len(p.shapes) > 0 && p.statisticsChanged(batch) || batch.Redefined {
		for _, s := range p.shapes {
			s.reconsider()
		}
	}
}

func (p *Pipeline) markDue(s *Shape) {
	if !s.due {
		s.due, p.due = true, append(p.due, s)
	}
}

func (p *Pipeline) pushDue(deltas []table.Delta) {
	light := p.due[:0]
	for _, s := range p.due {
		s.due = false
		switch {
		case s.dropped:
		case s.loan != nil:
			if s.loan.backlog > mostQueued {
				s.drop(nil)
			}
		case s.promisesHeavyPush(s.fed):
			s.deferPush(deltas)
		default:
			light = append(light, s)
		}
	}
	p.pushAll(light)
	clear(p.due)
	p.due = p.due[:0]
}

func (p *Pipeline) route(d *table.Delta, redefined bool) {
	unserved := func(r route) bool {
		return d.Reload && (r.reload == nil || r.shape.loan != nil || redefined) || r.want.OldRows
	}
	for !d.OldRows {
		at := slices.IndexFunc(p.routes[d.Table], unserved)
		if at < 0 {
			break
		}
		p.routes[d.Table][at].shape.drop(nil)
	}
	if d.Reload {
		for _, r := range p.routes[d.Table] {
			r.reload()
			p.markDue(r.shape)
		}
	}
	if len(d.Changes)+len(d.Ranges) == 0 {
		return
	}
	var last *Shape // a shape's routes lie together
	for _, r := range p.routes[d.Table] {
		s := r.shape
		if s.loan == nil {
			s.feed(r.wiredSource, d)
		} else if s != last {
			s.loan.queue(d)
		}
		last = s
		p.markDue(s)
	}
}

// Forget makes later queries be planned anew. Shapes that are running stay as they are.
func (p *Pipeline) Forget() {
	clear(p.queries)
	clear(p.families)
	p.samples.Forget()
}

// RebuildCost estimates the time that computing every result afresh would take.
func (p *Pipeline) RebuildCost() (cost time.Duration) {
	for _, s := range p.shapes {
		cost += s.rebuildWork().Duration()
		if s.loan != nil {
			cost += time.Since(s.loan.since)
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
	totals := Totals{Shapes: len(p.shapes), Stores: p.slots.InUse()}
	for _, s := range p.shapes {
		own := s.totals()
		totals.Partitions += own.Partitions
		totals.Held += own.Held
		totals.Read += own.Read
	}
	return totals
}
