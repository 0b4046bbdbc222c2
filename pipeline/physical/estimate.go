package physical

// Work is what operators do and keep.
type Work struct {
	Cost  float64 // in about microseconds
	Read  float64 // rows of tables that are looked at, by SQLite too
	Held  float64 // rows, groups and keys
	Bytes float64 // that those take
}

func (w Work) plus(other Work) Work {
	return Work{w.Cost + other.Cost, w.Read + other.Read, w.Held + other.Held, w.Bytes + other.Bytes}
}

func (w Work) minus(other Work) Work { return w.plus(other.times(-1)) }

func (w Work) times(n float64) Work { return Work{w.Cost * n, w.Read * n, w.Held * n, w.Bytes * n} }

// Estimate is what one partition of a node takes, with all below it, if it is read to its end.
type Estimate struct {
	Rows float64 // that it gives
	Work
	// Guessed is set if no table was looked at, since there was nothing to choose or nothing to see.
	Guessed bool

	start Work // the part that each partition does before its first row
	setup Work // the part that is done once for all partitions
}

// mostRows keeps the product of many tables' sizes finite.
const mostRows = 1e30

// plus adds work that follows the rows that are read.
func (e Estimate) plus(w Work) Estimate {
	e.Work = e.Work.plus(w)
	return e
}

// starting adds work that each partition does before its first row.
func (e Estimate) starting(w Work) Estimate {
	e.start = e.start.plus(w)
	return e.plus(w)
}

// sharing adds work that is done once.
func (e Estimate) sharing(w Work) Estimate {
	e.setup = e.setup.plus(w)
	return e.plus(w)
}

// opening adds the work of opening an inner node some times.
func (e Estimate) opening(inner Estimate, times float64) Estimate {
	return e.plus(inner.minus(inner.setup).times(times)).sharing(inner.setup)
}

// eager is the estimate of a node that does all its work before its first row.
func (e Estimate) eager() Estimate {
	e.start = e.minus(e.setup)
	return e
}

// part is the estimate of a lazy node of which only a share is read.
func (e Estimate) part(share float64) Estimate {
	if share < 1 {
		fixed := e.start.plus(e.setup)
		e.Rows, e.Work = e.Rows*share, fixed.plus(e.minus(fixed).times(share))
	}
	return e
}

// first is the estimate of a lazy node that is read no further than n rows.
func (e Estimate) first(n float64) Estimate {
	if n >= e.Rows {
		return e
	}
	return e.part(n / e.Rows)
}
