package graph

// violation is the panic of an invariant that does not hold. A step lets it through, since the rebuild
// that follows any other panic would hide it from the test.
type violation string

// Assert panics unless an invariant of the node's operator holds. Call it only if Invariants is set.
func (n *Node) Assert(holds bool, invariant string) {
	if !holds && !n.graph.damaged { // a store that has failed gives wrong answers
		panic(violation(n.Name + " " + n.Detail + ": it must hold that " + invariant))
	}
}

func (g *Graph) checkCounts() {
	for _, n := range g.nodes {
		n.Assert(n.Partitions >= 0 && n.Held >= 0, "no count is negative")
		n.Assert(n.Partitions > 0 || n.Held == 0, "nothing is held without a partition")
	}
}
