package graph

import (
	"errors"

	"github.com/freshet-db/freshet/internal/work"
)

// A step can meet two kinds of error. One in the data, such as malformed JSON, is rejected: the
// expression gives NULL, so the operators' state stays in order, and only the partitions that the NULL
// reaches are wrong. Any other is a failure, which damages the whole graph.

// ErrPanic wraps a panic in an operator.
var ErrPanic = errors.New("operator panicked")

// Owner is the consumer of a root partition, or of a partition that others share. It owns that partition
// and the unshared ones below it, and an error in any of them is its own.
type Owner interface {
	// Rejected is called at most once in a push, after every operator's turn, if a partition of the
	// owner's has met an error. A shared partition passes it on to its users with RejectFor. A root
	// partition must publish nothing of the push, and be closed before the graph's next push or open.
	Rejected(err error)
}

type rejection struct {
	owner Owner
	err   error
}

// Owner returns the owner that is being worked for. It is nil if the work is for all partitions.
// An operator notes it when a partition opens.
func (g *Graph) Owner() Owner { return g.owner }

// Enter says whom the work that follows is for, and returns whom it was for until now. Each step, and
// each operator's turn, starts with no owner.
func (g *Graph) Enter(owner Owner) (previous Owner) {
	previous, g.owner = g.owner, owner
	return previous
}

// Reject parks an error in the data. In a push it goes to the present owner. Otherwise the step returns
// it, and closing the partition that was being opened removes every trace of it.
func (g *Graph) Reject(err error) { g.RejectFor(g.owner, err) }

// RejectFor is Reject for a given owner. An error of a push that has no owner damages the graph.
func (g *Graph) RejectFor(owner Owner, err error) {
	switch {
	case g.catching:
		if g.caught == nil {
			g.caught = err
		}
	case !g.pushing || owner == nil:
		g.park(err)
	case !g.rejected[owner]:
		if g.rejected == nil {
			g.rejected = map[Owner]bool{}
		}
		g.rejected[owner] = true
		g.rejections = append(g.rejections, rejection{owner, err})
	}
}

// Catch calls do, and returns the first error that it rejects in place of parking it. It is for an
// operator that evaluates a row before it knows whose row that is. Calls do not nest.
func (g *Graph) Catch(do func()) (err error) {
	g.catching = true
	do()
	g.catching = false
	if g.caught != nil {
		err, g.caught = g.caught, nil
	}
	return err
}

// tellOwners waits for the end of the push so that an error in a shared partition reaches just those
// that use it then, however early or late they came by it.
func (g *Graph) tellOwners() {
	for i := 0; i < len(g.rejections) && g.err == nil; i++ { // the list grows meanwhile
		g.rejections[i].owner.Rejected(g.rejections[i].err)
	}
	g.rejected, g.rejections = nil, nil
}

func (g *Graph) park(err error) {
	if g.err == nil {
		g.err = err
	}
}

// Fail parks an error after which the operators' state cannot be trusted.
func (g *Graph) Fail(err error) {
	if !g.damaged {
		g.err, g.damaged = err, true
	}
}

// Damaged reports whether the operators' state is lost. All that is left to do with such a graph is Teardown.
func (g *Graph) Damaged() bool { return g.damaged }

// Stopped reports whether the step's work is in vain, so that a scan should end at once. A scan asks
// for each row, which is how rows are counted.
func (g *Graph) Stopped() bool {
	g.meter.Add(work.Row)
	if err := g.meter.Err(); err != nil {
		g.park(err)
	}
	if err := g.ctx.Err(); err != nil {
		g.park(err)
	}
	return g.err != nil
}
