// Package physical chooses how a logical plan is run: access paths, join order and operators. The
// outcome is an immutable value, made before any operator is.
//
// It is not the user's API, and may change in any release. Programs import package ivm.
package physical

import (
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage/table"
)

// Plan is a tree of operators to be. It is immutable, holds no connection, and is right for any
// arguments and any rows until the schema changes.
type Plan struct {
	Root        Node
	Advice      []string // CREATE INDEX statements that would help
	Wants       []Want   // one for each source
	Fingerprint Fingerprint
	// Sizes is the rows that each table was taken to have, by its declared name. Only those that swayed a choice are here.
	Sizes map[string]int64
	// Sensitive is set if other arguments may lead to another plan.
	Sensitive bool
}

// Store is what choosing may look at.
type Store struct {
	Catalog *plan.Catalog
	Tables  table.Tables
	Session *table.Session
	// Views is how many views of the query are open already. The more there are, the more an Index that they share is worth.
	Views int
	// Shuffle, unless it is 0, seeds a random choice among plans in place of their costs.
	Shuffle uint64
}

// Choose returns the plan that seems best for some arguments, going by a bounded sample of the rows.
// It changes nothing that it is given, so calls with different sessions may run at the same time.
func Choose(logical *plan.Plan, args value.Row, store Store) (chosen *Plan, err error) {
	err = plan.Try(func() {
		b := &builder{
			Plan: logical.Scratch(), store: store, params: args,
			sizes: map[*schema.Table]float64{}, sampled: map[*plan.Scan]estimate{},
		}
		req := request{args: b.paramIDs(), need: b.Refs(logical.Outputs...)}
		root := b.project(b.build(logical.Rel, req), req.args, logical.Outputs)
		chosen = &Plan{Root: root, Advice: b.advice, Wants: appendWants(nil, root), Fingerprint: fingerprint(root), Sensitive: b.sensitive}
		chosen.Sizes = map[string]int64{}
		for t, size := range b.sizes {
			chosen.Sizes[t.Name] = int64(size)
		}
	})
	return chosen, err
}

func appendWants(wants []Want, n Node) []Want {
	if source, ok := n.(*Source); ok {
		return append(wants, source.Want())
	}
	for _, input := range n.Inputs() {
		wants = appendWants(wants, input)
	}
	return wants
}
