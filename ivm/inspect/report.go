package inspect

import (
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/pipeline"
)

// A server can have many thousands of views open. The page lists the oldest, and counts them all.
const mostQueries, mostViews = 200, 20

// report is what the page draws. Its Views are empty: they are gathered under Queries.
type report struct {
	ivm.Stats
	Open, Subscribers int
	Queries           []*query
	Unlisted          int // queries
}

// query is the views that have one text and are kept up in one way.
type query struct {
	ivm.Explanation
	SQL, Mode, Error               string
	Open, Subscribers, Rows, State int
	Read, Memory, Disk             int64
	Times                          pipeline.Times
	Views                          []view
}

type view struct {
	Args              []string
	Subscribers, Rows int
}

func summarize(stats ivm.Stats, times map[string]pipeline.Times) report {
	type identity struct {
		sql, failure string
		root         *ivm.Operator
	}
	r, queries := report{Stats: stats, Open: len(stats.Views), Queries: []*query{}}, map[identity]*query{}
	for _, v := range stats.Views {
		id, mode := identity{sql: v.Query, root: v.Root}, v.Mode()
		if v.Err != nil {
			id.failure, mode = v.Err.Error(), "failed"
		}
		q := queries[id]
		if q == nil {
			total := v.Root.Total()
			q = &query{
				Explanation: v.Explanation, SQL: v.Query, Mode: mode, Error: id.failure,
				State: total.Held, Read: total.Read, Memory: total.Memory, Disk: total.Disk, Times: times[v.Query],
			}
			queries[id] = q
			if len(r.Queries) < mostQueries {
				r.Queries = append(r.Queries, q)
			}
		}
		q.Open++
		q.Subscribers += v.Subscribers
		q.Rows += v.Rows
		r.Subscribers += v.Subscribers
		if len(q.Views) < mostViews {
			q.Views = append(q.Views, view{v.Args, v.Subscribers, v.Rows})
		}
	}
	r.Views, r.Unlisted = nil, len(queries)-len(r.Queries)
	return r
}
