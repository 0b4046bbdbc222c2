package operators

import (
	"slices"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// Guarded returns an Inner that has no rows, and evaluates nothing, for outer rows on which guard is not true.
// The guard is one more argument, the last, so that the others keep their places.
func Guarded(inner Inner, guard expr.Eval) Inner {
	return Inner{Input: guarded{inner.Input}, Args: append(slices.Clip(inner.Args), guard)}
}

type guarded struct{ graph.Operator }

// Open implements graph.Operator.
func (g guarded) Open(args value.Row, out graph.Consumer) graph.Partition {
	last := len(args) - 1
	if !args[last].True() {
		return empty{}
	}
	return g.Operator.Open(args[:last], out)
}
