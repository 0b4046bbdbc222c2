package physical

// Where a file's changes bring their old rows, a source need not see the rows that it stands for, and SQLite can
// add them up or skip them. That takes a copy of the table, so it is a choice.

// withTotalsBySQLite returns the cheaper of a stream that is an Aggregate, and the same with its first totals from SQLite.
func (b *builder) withTotalsBySQLite(s stream, req request) stream {
	n := *s.node.(*Aggregate)
	source, ok := n.Input.(*Source)
	if !ok || !handOver(&n, b.table(source.Scan).Abilities()) {
		return s
	}
	rows, groups := source.Estimate.Rows, n.Estimate.Rows
	adding := scanCost / 2 * float64(len(n.Calls))
	if len(n.Keys) > 0 {
		adding += sortCost
	}
	b.delegate(source, n.Input.(*Source), groups, Work{Cost: adding * rows})
	return b.cheapest(req.eager(), func() stream { return s }, func() stream {
		other := s
		other.node = b.add(&n, n.Args, n.Layout)
		return other
	})
}

// withSkipBySQLite is the same for the offset of a Take.
func (b *builder) withSkipBySQLite(s stream, req request) stream {
	n := *s.node.(*Take)
	source, ok := n.Input.(*Source)
	if !ok || n.Offset == nil || !skipInSQLite(&n, int64(b.top(n.Offset)), b.table(source.Scan).Abilities()) {
		return s
	}
	b.sensitive = b.sensitive || n.Offset.Varies()
	return b.cheapest(req.eager(), func() stream { return s }, func() stream {
		other := s
		other.node = b.add(&n, n.Args, n.Layout)
		given := b.top(n.Count) + float64(n.Margin)
		passed := *source
		passed.Estimate = source.Estimate.first(b.top(n.Count) + b.top(n.Offset))
		b.delegate(&passed, n.Input.(*Source), given, Work{})
		n.Estimate.Work, n.Estimate.setup = estimateOf(n.Input).plus(holding(given, len(n.Layout))).Work, estimateOf(n.Input).setup
		n.Estimate = n.Estimate.eager()
		return other
	})
}

// delegate estimates the copy of a source that gives only some rows, for which SQLite does more work.
func (b *builder) delegate(source, copied *Source, given float64, more Work) {
	e := source.Estimate
	reading := Work{Cost: e.Cost - e.setup.Cost - decodeCost*e.Rows - rememberCost*e.Held, Read: e.Read}
	copied.Estimate = Estimate{Rows: given, Guessed: e.Guessed}.
		starting(reading.plus(more).plus(Work{Cost: decodeCost * given}))
	if block := float64(copied.Recall.Block); block > 0 {
		copied.Estimate = copied.Estimate.starting(Work{Cost: seekCost * e.Read / block})
	} else {
		copied.Estimate = copied.Estimate.sharing(b.copying(source.Scan))
	}
	b.operators[copied], b.advice[copied] = 1, b.advice[source]
}
