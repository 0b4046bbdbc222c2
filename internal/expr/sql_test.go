package expr_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// TestWrittenSQLEqualsGo has SQLite evaluate what is written for random expressions of a row and an argument.
func TestWrittenSQLEqualsGo(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	v, count, written := newOddTable(t, r), expressions()/2, 0
	for range count {
		text := strings.ReplaceAll(expression(r, 1+r.IntN(4)), "rtrim", pick(r, []string{"rtrim", "?1"}))
		scan, e := v.bind("SELECT " + text + " FROM v WHERE rowid = ?2")
		w := &expr.SQLWriter{Own: scan.IDs(), Names: append(mapped(columns, strings.Clone), "rowid")}
		if !w.Accepts(e) {
			continue
		}
		written++
		sql := "SELECT " + w.Value(e) + ", (SELECT count(*) WHERE " + expr.Opaque(w.Value(e)) + ") FROM v WHERE rowid = ?"
		var failed error
		c := expr.Compiler{Row: scan.IDs(), Args: []expr.ID{0}, SQLite: v.catalog.Evaluate, Fail: func(err error) { failed = err }}
		eval, test, bound := c.Eval(e), c.Test([]*expr.Expr{e}), c.Evals(w.Bound)
		for range 12 {
			failed = nil
			row, args := v.rows[r.IntN(len(v.rows))], value.Row{v.rows[r.IntN(len(v.rows))][4]}
			want := show(eval.Of(row, args).Plain(), test(row, args))
			got, err := v.conn.Rows(sql, append(bound.Of(nil, args), row[len(columns)])...)
			if err != nil && e.CanFail() || failed != nil {
				continue // a reader then leaves it to Go
			}
			require.NoError(t, err, sql)
			require.Equal(t, want, show(got[0][0].Plain(), got[0][1].True()), "%s\n%s\non %v with %v", text, sql, row, args)
		}
	}
	require.Greater(t, written, count*8/10)
}

func TestWrittenSQLKeepsToSQLitesLimits(t *testing.T) {
	v := newOddTable(t, rand.New(rand.NewPCG(1, 1)))
	column := expr.Ref(0, "i", expr.Traits{})
	chain := func(op expr.Op, n int) *expr.Expr {
		e := column
		for range n {
			e = expr.New(op, e, expr.New(expr.Eq, column, expr.Constant(value.Text("'"))))
		}
		return e
	}
	for _, c := range []struct {
		e    *expr.Expr
		fits bool
	}{{chain(expr.Or, 1500), true}, {chain(expr.Or, 5000), false}, {chain(expr.Lt, 99), true}, {chain(expr.Lt, 200), false}} {
		w := &expr.SQLWriter{Own: expr.Set{0}, Names: []string{"i"}}
		require.Equal(t, c.fits, w.Accepts(c.e))
		if c.fits {
			_, err := v.conn.Prepare("SELECT 1 FROM v WHERE " + expr.Opaque(w.Value(c.e)))
			require.NoError(t, err)
		}
	}
}
