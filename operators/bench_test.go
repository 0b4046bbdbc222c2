package operators_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/value"
)

const (
	benchIssues = 10_000
	allIssues   = "issues = source issue whole\n"
	ofAnIssue   = "comments = source comment by=issue\n"
)

// Each operator is timed with the sources under it. Source alone gives the cost of those, and of the table.
var benchmarks = []struct{ operator, writes, wiring string }{
	{"Source", "issue", allIssues},
	{"Filter", "issue", allIssues + "x = filter issues where=score>5000"},
	{"Project", "issue", allIssues + "x = project issues columns=id,score*2"},
	{"Order", "issue", allIssues + "x = order issues by=score"},
	{"Index", "issue", allIssues + "x = index issues order=score"},
	{"Union", "issue", allIssues + "more = source issue whole\nx = union issues more"},
	{"Take", "issue", "issues = source issue order=score\nx = take issues limit=5000"},
	{"Cap", "comment", "comments = source comment order=votes\nx = cap comments"},
	{"Aggregate", "issue", allIssues + "x = aggregate issues by=project calls=count(),sum(score)"},
	{"AggregateMax", "issue", allIssues + "x = aggregate issues by=project calls=max(score)"},
	{"Distinct", "issue", allIssues + "x = distinct issues by=score carry=score"},
	{"JoinOuter", "issue", allIssues + ofAnIssue + "x = join issues comments args=id"},
	{"JoinInner", "comment", allIssues + ofAnIssue + "x = join issues comments args=id"},
	{"Nest", "comment", allIssues + ofAnIssue + "all = aggregate comments calls=array(votes)\nx = nest issues scalar=all args=id"},
	{"Exists", "comment", allIssues + ofAnIssue + "any = cap comments\nx = nest issues exists=any args=id"},
	{"Values", "", "x = values rows=1,2;3,4"},
}

// The last is the SQLite store with scratch storage on disk.
var benchSetups = []setup{{"memory", false, -1}, {"recall-memory", true, -1}, {"recall-sqlite", true, 4096}}

// counter is a consumer that costs nothing.
type counter struct{ n int }

func (c *counter) Row(string, value.Row) bool { c.n++; return true }
func (c *counter) Push(graph.Change)          { c.n++ }

func eachBenchmark(b *testing.B, writing bool, run func(b *testing.B, r *rig, table string)) {
	for _, bench := range benchmarks {
		for _, setup := range benchSetups {
			if writing && bench.writes == "" {
				continue
			}
			b.Run(fmt.Sprintf("operator=%s/setup=%s", bench.operator, setup.name), func(b *testing.B) {
				r := newRig(b, tracker(b, benchIssues), setup.backend(b), setup.recall, bench.wiring)
				b.ReportAllocs()
				run(b, r, bench.writes)
			})
		}
	}
}

// BenchmarkOpen reads a view of 10,000 issues to its end, and closes it.
func BenchmarkOpen(b *testing.B) {
	eachBenchmark(b, false, func(b *testing.B, r *rig, _ string) {
		var out counter
		for b.Loop() {
			require.NoError(b, r.graph.Do(b.Context(), func() {
				p := r.root.Open(nil, &out)
				p.Read()
				p.Close()
			}))
		}
		b.ReportMetric(float64(out.n)/float64(b.N), "rows/op")
	})
}

// BenchmarkPush gives a random row a new score, or new votes and another issue.
func BenchmarkPush(b *testing.B) {
	eachBenchmark(b, true, func(b *testing.B, r *rig, table string) {
		var out counter
		require.NoError(b, r.graph.Do(b.Context(), func() { r.root.Open(nil, &out).Read() }))
		out.n = 0
		random, changes := rand.New(rand.NewPCG(1, 1)), make([]mutation.Change, 1)
		for b.Loop() {
			if id, n := random.IntN(benchIssues), random.IntN(benchIssues); table == "issue" {
				changes[0] = r.tables.set(table, ints(id, id/10, n))
			} else {
				changes[0] = r.tables.set(table, ints(random.IntN(2*benchIssues), id, n))
			}
			if err := r.push(changes); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(float64(out.n)/float64(b.N), "changes/op")
	})
}
