package physical

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// trustInSQLite discounts the order that SQLite would join in. If our estimates are wrong, it still costs about
// what the query does.
func (b *builder) trustInSQLite() float64 {
	if b.store.Misjudged {
		return 0.05
	}
	return 0.7
}

// orderOfSQLite returns the order in which SQLite joins the inner items, or nil if that cannot be told.
func (g *joinGraph) orderOfSQLite() (order []int) {
	var scans []*plan.Scan
	for i, item := range g.Items {
		scan, ok := item.Rel.(*plan.Scan)
		if !item.Left && (!ok || g.table(scan).Abilities().BuildsIndexes) {
			return nil
		}
		if scans = append(scans, scan); !item.Left {
			order = append(order, i)
		}
	}
	if g.guessing || len(order) < 2 {
		return nil
	}
	loops := g.loopsOfSQLite()
	for _, i := range order {
		if at := slices.Index(loops, scans[i].Name); at < 0 || slices.Contains(loops[at+1:], scans[i].Name) {
			return nil
		}
	}
	slices.SortFunc(order, func(a, b int) int { return slices.Index(loops, scans[a].Name) - slices.Index(loops, scans[b].Name) })
	return order
}

// loopsOfSQLite returns the names of the tables in SQLite's plan, outer loops first. The text of that is not
// promised to stay, so whatever is not understood is left out.
func (b *builder) loopsOfSQLite() []string {
	if b.sqlitePlan != nil {
		return b.sqlitePlan
	}
	b.sqlitePlan = []string{}
	stmt, err := b.store.Session.Conn.Prepare("EXPLAIN QUERY PLAN " + b.SQL)
	if err != nil {
		return b.sqlitePlan
	}
	defer stmt.Close()
	const detail = 3
	_ = stmt.Each(b.params[:len(stmt.Params())], func(row *sqlite.Stmt) bool {
		words := strings.Fields(row.Column(detail).Text())
		if len(words) > 1 && (words[0] == "SCAN" || words[0] == "SEARCH") {
			b.sqlitePlan = append(b.sqlitePlan, words[1])
		}
		return true
	})
	b.sqlitePlan = slices.Compact(b.sqlitePlan) // the arms of an OR
	return b.sqlitePlan
}
