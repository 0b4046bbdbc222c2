package ivm

import (
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/pipeline"
)

// Stats is what a database's engine holds, and what it has done since it was opened.
type Stats struct {
	Version  uint64 // of the last transaction taken in, as in [Update.Version]
	Updates  int64  // times that a view's result has changed
	Rebuilds int64  // times that a result was computed again from its tables
	Reruns   int64  // times that SQLite ran a view's query

	Shapes     int   // sets of operators; views that differ only in their arguments share one
	Stores     int   // of scratch storage, one for each operator that has state
	Partitions int   // open in all operators
	Held       int   // rows, groups and keys in scratch storage
	RowsRead   int64 // from tables, by the operators that are running
	Indexes    int   // that the memory store keeps up

	MemoryBudget int64 // in bytes; see [MemoryBudget]
	Memory       int64 // bytes of that which operators hold
	Disk         int64 // bytes of their state that are on disk

	Views []ViewStats // the open views, the oldest first
}

// ViewStats describes the open views of one query with one list of arguments.
type ViewStats struct {
	Query       string   // as it was given
	Args        []string // as SQL literals
	Subscribers int      // the number of such views
	Rows        int      // in the result
	Err         error    // why there is no result for now, or nil
	Explanation          // views that share operators have the same Root
}

func statsOf(e *engine.Engine) Stats {
	s, spending := e.Stats(), e.Spending()
	stats := Stats{
		Version: s.Version, Updates: s.Updates, Rebuilds: s.Rebuilds, Reruns: s.Reruns,
		Shapes: s.Shapes, Stores: s.Stores, Partitions: s.Partitions, Held: s.Held, RowsRead: s.RowsRead, Indexes: s.Indexes,
		MemoryBudget: spending.Limit, Memory: spending.Memory, Disk: spending.Disk,
	}
	shared := map[*pipeline.Operator]Explanation{}
	for _, v := range s.Views {
		explanation, ok := shared[v.Root]
		if !ok || v.Root == nil {
			explanation = explanationOf(v.Explanation)
			shared[v.Root] = explanation
		}
		stats.Views = append(stats.Views, ViewStats{v.Query, v.Args, v.Subscribers, v.Rows, v.Err, explanation})
	}
	return stats
}
