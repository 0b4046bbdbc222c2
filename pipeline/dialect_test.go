package pipeline_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/testkit"
	"github.com/freshet-db/freshet/pipeline/plan"
)

const dialectSchema = `
	CREATE TABLE p (id INTEGER PRIMARY KEY, a INTEGER, b TEXT COLLATE NOCASE);
	CREATE TABLE q (id INTEGER PRIMARY KEY, a TEXT, c TEXT);
	CREATE TABLE r (d INTEGER PRIMARY KEY, a INTEGER);
	CREATE INDEX p_a ON p (a);
	CREATE VIEW u AS SELECT a FROM r;`

var (
	p = &mutation.Target{Table: "p", Columns: []string{"id", "a", "b"}}
	q = &mutation.Target{Table: "q", Columns: []string{"id", "a", "c"}}
	r = &mutation.Target{Table: "r", Columns: []string{"d", "a"}}

	dialectWrites = [][]mutation.Change{
		{change(mutation.Insert, p, 1, 1, "x"), change(mutation.Insert, p, 2, 1, "Y"), change(mutation.Insert, p, 3, nil, nil)},
		{change(mutation.Insert, q, 1, "1", "X"), change(mutation.Insert, q, 2, "7", "y"), change(mutation.Insert, r, 1, 1)},
		{change(mutation.Insert, p, 4, 2, "z"), change(mutation.Insert, q, 3, nil, "x"), change(mutation.Insert, r, 5, nil)},
		{change(mutation.Delete, p, 1, 1, "x"), change(mutation.Update, r, 1, 2)},
	}
)

func dialect(t testing.TB) []string {
	text, err := os.ReadFile("testdata/dialect.sql")
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

// TestDialect covers the spellings and the rules for names that the generator does not write.
func TestDialect(t *testing.T) {
	for _, query := range dialect(t) {
		steps := []stream.Step{{Kind: stream.Exec, SQL: strings.TrimSpace(dialectSchema)}, {Kind: stream.Watch, Name: "v", SQL: query}}
		for _, changes := range dialectWrites {
			steps = append(steps, stream.Step{Kind: stream.Tx, Changes: changes})
		}
		var tally testkit.Tally
		assert.NoError(t, testkit.Check(t.Context(), steps, []testkit.Setup{{}}, &tally))
		assert.Zero(t, tally.Refused, query)
	}
}

// FuzzPlanner asks that any text be refused or kept up, with no panic and nothing left behind.
func FuzzPlanner(f *testing.F) {
	for _, query := range dialect(f) {
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, query string) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second) // a join may be vast
		defer cancel()
		s := openMemory(t, dialectSchema)
		s.apply(t, dialectWrites[0]...)
		s.apply(t, dialectWrites[1]...)
		view, err := s.Watch(ctx, query, nil)
		if err == nil {
			s.apply(t, dialectWrites[3]...)
			stats := s.Stats()
			err = stats.Views[0].Err
			require.True(t, err != nil || stats.Rebuilds == 0, "an operator failed, and a rebuild hid it")
			view.Close()
		}
		require.NotContains(t, fmt.Sprint(err), graph.ErrPanic.Error())
		require.NotContains(t, fmt.Sprint(err), plan.ErrPanic.Error())
		require.Zero(t, s.Stats().Stores)
	})
}
