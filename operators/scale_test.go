package operators_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

// tracker has issues (id, project, score) and comments (cid, issue, votes): ten issues to a project, and
// two comments to an issue.
func tracker(t testing.TB, issues int) tables {
	ts := newTables(t)
	var issueRows, commentRows []value.Row
	for i := range issues {
		issueRows = append(issueRows, ints(i, i/10, i))
		commentRows = append(commentRows, ints(2*i, i, 0), ints(2*i+1, i, 1))
	}
	ts.create(t, "issue", []string{"id", "project", "score"}, issueRows)
	ts.create(t, "comment", []string{"cid", "issue", "votes"}, commentRows)
	return ts
}

func ints(numbers ...int) value.Row {
	row := make(value.Row, len(numbers))
	for i, n := range numbers {
		row[i] = value.Int(int64(n))
	}
	return row
}

// work returns the rows read and the changes taken in above the sources, since the last call.
func (r *rig) work() (read, changes int64) {
	for _, n := range r.graph.Nodes() {
		if read += n.Read; n.Name != "Source" {
			changes += n.Changes
		}
		n.Read, n.Changes = 0, 0
	}
	return read, changes
}

func TestAWriteCostsTheSameHoweverManyViewsAreOpen(t *testing.T) {
	for name, test := range map[string]struct {
		selection string
		stride    int
	}{"by equality": {"by=project order=score", 1}, "by range": {"order=score from=$1", 10}} {
		for _, views := range []int{2, 200} {
			ts := tracker(t, 2000)
			r := newRig(t, ts, storage.Memory{}, true, "issues = source issue "+test.selection+"\ntop = take issues limit=3")
			for i := range views {
				require.NoError(t, r.open(fmt.Sprint(i), ints(i*test.stride), -1))
			}
			read, _ := r.work()
			require.EqualValues(t, 3*views, read, name)

			r.takeChanges()
			require.NoError(t, r.push([]mutation.Change{ts.delete("issue", value.Int(10)), ts.delete("issue", value.Int(19))}))
			require.Equal(t, []string{"1 - (10 1 10)", "1 + (13 1 13)"}, r.takeChanges(), name)
			read, changes := r.work()
			require.Equal(t, []int64{1, 1}, []int64{read, changes}, name)
			r.finish()
		}
	}
}

// These go past a page of a list, and past the groups that an Aggregate keeps in hand.
func TestLargeStates(t *testing.T) {
	for name, test := range map[string]struct {
		issues int
		wiring string
	}{
		"groups": {4200, "comments = source comment order=votes whole\ngroups = aggregate comments by=issue calls=sum(votes)"},
		"a nested hot key": {200, `issues = source issue
			comments = source comment by=issue
			votes = aggregate comments calls=max(votes)
			nested = nest issues scalar=votes args=0`},
		"a joined hot key": {200, `issues = source issue
			comments = source comment by=issue
			pairs = join issues comments args=0
			sorted = index pairs order=votes:desc
			page = take sorted limit=100 offset=150`},
	} {
		for _, setup := range []setup{{"memory", false, -1}, {"recall-sqlite", true, 500}} {
			t.Run(name+"/"+setup.name, func(t *testing.T) {
				ts := tracker(t, test.issues)
				r := newRig(t, ts, setup.backend(t), setup.recall, test.wiring)
				require.NoError(t, r.open("v", nil, -1))
				r.takeChanges()
				changes := []mutation.Change{ts.set("comment", ints(0, 0, 7))}
				for i := 20; i < 120; i++ {
					changes = append(changes, ts.delete("issue", value.Int(int64(i))), ts.delete("comment", value.Int(int64(i))))
				}
				require.NoError(t, r.push(changes))
				require.GreaterOrEqual(t, len(r.takeChanges()), 50)
				r.checkAgainstAFreshStart(test.wiring, "the push")
				r.finish()
			})
		}
	}
}

func TestACancelledOpenStopsReadingAndLeavesNothing(t *testing.T) {
	const wiring = `issues = source issue
		comments = source comment by=issue
		pairs = join issues comments args=id
		groups = aggregate pairs by=project calls=max(votes)`
	r := newRig(t, tracker(t, 2000), storage.Memory{}, true, wiring)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	r.ctx = ctx
	require.ErrorIs(t, r.open("v", nil, -1), context.Canceled)
	read, _ := r.work()
	require.Less(t, read, int64(1000))
	require.NoError(t, r.close("v"))

	r.ctx = t.Context()
	require.NoError(t, r.open("v", nil, -1))
	r.checkAgainstAFreshStart(wiring, "opening again")
	r.finish()
}
