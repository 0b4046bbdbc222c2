package expr

// Aggregate is an aggregate function.
type Aggregate uint8

// AggFirst is min or max, according to its order. It and the functions after it depend on order.
const (
	AggCount Aggregate = iota
	AggSum
	AggTotal
	AggAvg
	// The next three are the last three over groups of rows. They take how many values a group has, and its AggPartial.
	AggSums
	AggTotals
	AggAvgs
	AggPartial // a sum that is neither rounded nor checked for overflow, in a form of its own
	AggFirst
	AggConcat
	AggArray
	AggObject
)

// OverGroups returns the function that gives the same as f, one of AggSum to AggAvg, from partial results.
func (f Aggregate) OverGroups() Aggregate { return f - AggSum + AggSums }

// OverRows is the inverse of OverGroups, and returns any other function as it is.
func (f Aggregate) OverRows() Aggregate {
	if f >= AggSums && f <= AggAvgs {
		return f - AggSums + AggSum
	}
	return f
}
