package expr

// Aggregate is an aggregate function.
type Aggregate uint8

// AggFirst is min or max, according to its order. It and the functions after it depend on order.
const (
	AggCount Aggregate = iota
	AggSum
	AggTotal
	AggAvg
	AggFirst
	AggConcat
	AggArray
	AggObject
)
