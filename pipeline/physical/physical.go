package physical

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage/table"
)

// Plan is a tree of operators to be. It is immutable, holds no connection, and is right for any rows until the
// schema changes.
type Plan struct {
	Root        Node
	Advice      []string // CREATE INDEX statements that would help
	Wants       []Want   // one for each source
	Fingerprint Fingerprint
	// Sensitive is set if other arguments may need another plan. If not, it is right for any.
	Sensitive bool
	Timed     bool // it reads the time
}

// History is what is known of a query beyond its text.
type History struct {
	// Views is how many are open already. The more there are, the more an Index that they share is worth.
	Views int
	// Misjudged is set if a plan has cost far more than SQLite's. Estimates are then trusted less.
	Misjudged bool
}

// Store is what choosing may look at.
type Store struct {
	Catalog *plan.Catalog
	Tables  table.Tables
	Session *table.Session
	Samples *Samples    // nil to keep none
	Meter   *work.Meter // counts the work of choosing, and may stop it; nil for none
	History
	// Thorough has the tables looked at even if there is nothing to choose, for the sake of the estimates.
	Thorough bool
	// Shuffle, unless it is 0, seeds a random choice among plans in place of their costs.
	Shuffle uint64
}

// Choose returns the plan that seems best for some arguments, going by a bounded sample of the rows.
// It changes nothing that it is given, so calls with different sessions may run at the same time.
func Choose(logical *plan.Plan, args value.Row, store Store) (chosen *Plan, err error) {
	err = plan.Try(func() {
		first := newBuilder(logical, args, store)
		first.blind = true
		chosen = first.plan()
		if first.choices == 0 && !store.Thorough {
			return
		}
		b := newBuilder(logical, args, store)
		b.lookAt(first.scans)
		var tooLarge *plan.Unsupported // some alternative is, but the defaults will do
		if err := plan.Try(func() { chosen = b.plan() }); !errors.As(err, &tooLarge) {
			plan.Check(err)
		}
	})
	return chosen, err
}

func newBuilder(logical *plan.Plan, args value.Row, store Store) *builder {
	b := &builder{
		Plan: logical.Scratch(), store: store, params: args, opens: 1,
		guessing: true, tables: map[*schema.Table]*known{},
		origins: map[expr.ID]*plan.Scan{}, lists: map[expr.ID]*plan.Values{}, documents: map[expr.ID]float64{}, found: map[*plan.Subquery]float64{},
		counted: map[expr.ID]float64{}, anticipated: map[*expr.Expr]bool{}, advice: map[Node]string{}, operators: map[Node]int{}, measured: map[string]float64{},
		inners: map[innerID]Inner{}, trials: map[trialID]trial{},
	}
	b.store.Samples, b.store.Meter = cmp.Or(store.Samples, &Samples{}), cmp.Or(store.Meter, &work.Meter{})
	if store.Shuffle != 0 {
		b.dice = rand.New(rand.NewPCG(store.Shuffle, uint64(b.NewID())))
	}
	return b
}

func (b *builder) plan() *Plan {
	req := request{args: b.paramIDs(), need: b.Refs(b.Outputs...)}
	root := b.project(b.build(b.Rel, req), req.args, b.Outputs)
	chosen := &Plan{Root: root, Fingerprint: fingerprint(root), Sensitive: b.sensitive}
	walk(root, func(n Node) {
		switch n := n.(type) {
		case *Source:
			chosen.Wants = append(chosen.Wants, n.Want())
		case *Search:
			chosen.Wants = append(chosen.Wants, n.Wants...)
		case *Timed:
			chosen.Timed = true
		}
		if advice := b.advice[n]; advice != "" && !slices.Contains(chosen.Advice, advice) {
			chosen.Advice = append(chosen.Advice, advice)
		}
	})
	return chosen
}

func walk(n Node, visit func(Node)) {
	visit(n)
	for _, input := range n.Inputs() {
		walk(input, visit)
	}
}
