package expr

// Aggregate is an aggregate function.
type Aggregate uint8

// AggFirst is min or max, according to its order. It and the functions after it depend on order.
const (
	AggCount Aggregate = iota
	AggSum
	AggTotal
	AggAvg
	// The next four are the same functions over groups of rows. They take how many values a group has, and all but
	// the first also its AggPartial.
	AggCounts
	AggSums
	AggTotals
	AggAvgs
	AggPartial // a sum that is neither rounded nor checked for overflow, in a form of its own
	AggFirst
	AggConcat
	AggArray
	AggObject
)

// OverGroups returns the function that gives the same as f, one of AggCount to AggAvg, from partial results.
func (f Aggregate) OverGroups() Aggregate { return f + AggCounts }

// OverRows is the inverse of OverGroups, and returns any other function as it is.
func (f Aggregate) OverRows() Aggregate {
	if f >= AggCounts && f <= AggAvgs {
		return f - AggCounts
	}
	return f
}
