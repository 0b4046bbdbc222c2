package graph

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/storage"
)

// Graph is the wired operators of one query shape. One goroutine may use it at a time.
type Graph struct {
	// Unhurried is set between steps while no other graph waits for this one, which may then move large stores.
	Unhurried bool

	slots   *Slots
	nodes   []*Node // inputs before consumers, which is the order of a push
	held    []*slot
	account account
	meter   work.Meter
	rows    int // that the nodes hold
	now     int64

	ctx     context.Context // of the step under way
	err     error           // the sink: the first error of the step
	damaged bool
	pushing bool

	owner      Owner
	rejections []rejection    // of this push, the first for each owner
	rejected   map[Owner]bool // the owners in rejections
	catching   bool
	caught     error
}

// Node is an operator's place in a Graph, and what it tells of itself.
type Node struct {
	Name   string // the kind of operator
	Detail string
	Inputs []*Node

	Partitions int   // open now
	Held       int   // rows, groups and keys in its store
	Read       int64 // rows read from a table
	Changes    int64 // changes taken in

	// Run takes the operator's turn in a push. Sweep frees, after a step, what has lost its last user.
	Run, Sweep func()
	Alarm      Alarm // when it needs a turn although no table has changed

	graph            *Graph
	runDue, sweepDue bool
	collected        counts
	holding
}

// New returns an empty graph whose operators take their stores from slots.
func New(slots *Slots) *Graph {
	g := &Graph{slots: slots, ctx: context.Background()}
	g.meter.Collect = g.collect
	return g
}

// Add adds a node. Its inputs are older than it, which is what orders a push.
func (g *Graph) Add(name string, inputs ...Operator) *Node {
	n := &Node{Name: name, Alarm: NoAlarm, graph: g}
	for _, input := range inputs {
		n.Inputs = append(n.Inputs, input.Node())
	}
	g.nodes = append(g.nodes, n)
	return n
}

// Nodes returns the nodes, inputs first.
func (g *Graph) Nodes() []*Node { return g.nodes }

// Store returns an empty store that lasts until Teardown.
func (g *Graph) Store() storage.Storage {
	s := g.slots.take(g.Fail)
	g.held = append(g.held, s)
	return s.store
}

// Schedule asks for the node's Run in this push, or in the next if none is under way.
func (n *Node) Schedule() { n.runDue = true }

// ScheduleSweep asks for the node's Sweep at the end of this step.
func (n *Node) ScheduleSweep() { n.sweepDue = true }

// Graph returns the node's graph.
func (n *Node) Graph() *Graph { return n.graph }

// Push runs the scheduled operators and drains the sink. An error in the data goes to the owners that it
// reaches, and is not returned. After an error that is, nothing that the push computed may be published.
func (g *Graph) Push() error {
	return g.step(func() {
		g.pushing = true
		for _, n := range g.nodes {
			if n.runDue && g.err == nil {
				g.owner = nil
				n.Run()
				n.runDue = false
			}
		}
		if g.rejections != nil {
			g.tellOwners()
		}
		if g.err != nil {
			g.damaged = true // some operators have not had their turn
		}
	})
}

// Do opens or closes partitions between pushes, and drains the sink. Scans stop when ctx ends.
func (g *Graph) Do(ctx context.Context, do func()) error {
	defer g.Until(ctx)()
	return g.step(do)
}

// Until has scans, and moves to disk, stop when ctx ends. That lasts until the returned function is called.
func (g *Graph) Until(ctx context.Context) (restore func()) {
	g.ctx = ctx
	return func() { g.ctx = context.Background() }
}

func (g *Graph) step(do func()) (err error) {
	g.account.busy.Lock()
	defer g.account.busy.Unlock()
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case abandoned:
			g.Fail(cause.error)
		case violation:
			panic(cause)
		default:
			g.Fail(fmt.Errorf("%w: %v\n%s", ErrPanic, cause, debug.Stack()))
		}
		err, g.err = g.err, nil
		g.owner, g.pushing, g.catching = nil, false, false
	}()
	do()
	for i := len(g.nodes) - 1; i >= 0 && !g.damaged; i-- {
		n := g.nodes[i]
		n.collect()
		if n.sweepDue {
			n.sweepDue = false
			_ = g.Catch(n.Sweep) // closing a partition may meet its error again
			n.collect()
		}
	}
	if !g.pushing {
		g.keepBudget()
	}
	if Invariants {
		g.checkCounts()
	}
	return nil
}

// Teardown clears the graph's stores and gives back their slots.
func (g *Graph) Teardown() { g.TeardownWith(func(clearStores func()) { clearStores() }) }

// TeardownWith is Teardown, but leaves the stores to later if they have much on disk, which is slow to delete.
// That may clear them on any goroutine.
func (g *Graph) TeardownWith(later func(clearStores func())) {
	held, onDisk := g.held, g.leaveBudget()
	g.held, g.nodes, g.damaged = nil, nil, true
	if onDisk > briefClear {
		later(func() { g.slots.give(held) })
	} else {
		g.slots.give(held)
	}
}
