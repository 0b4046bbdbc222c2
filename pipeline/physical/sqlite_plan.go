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
	loops := mapped(g.loopsOfSQLite(), func(l loop) string { return l.table })
	loops = slices.Compact(loops) // the arms of an OR
	for _, i := range order {
		if at := slices.Index(loops, scans[i].Name); at < 0 || slices.Contains(loops[at+1:], scans[i].Name) {
			return nil
		}
	}
	slices.SortFunc(order, func(a, b int) int { return slices.Index(loops, scans[a].Name) - slices.Index(loops, scans[b].Name) })
	return order
}

// soughtBySQLite reports whether SQLite seeks a table's rows by a range.
func (b *builder) soughtBySQLite(scan *plan.Scan) bool {
	return !b.guessing && !b.table(scan).Abilities().BuildsIndexes && slices.Contains(b.loopsOfSQLite(), loop{scan.Name, true})
}

// loop is a table in SQLite's plan.
type loop struct {
	table  string
	ranged bool
}

// loopsOfSQLite returns the tables in SQLite's plan, outer loops first. The text of that is not
// promised to stay, so whatever is not understood is left out.
func (b *builder) loopsOfSQLite() []loop {
	if b.sqlitePlan != nil {
		return b.sqlitePlan
	}
	b.sqlitePlan = []loop{}
	stmt, err := b.store.Session.Conn.Prepare("EXPLAIN QUERY PLAN " + b.SQL)
	if err != nil {
		return b.sqlitePlan
	}
	defer stmt.Close()
	const detail = 3
	_ = stmt.Each(b.params[:len(stmt.Params())], func(row *sqlite.Stmt) bool {
		words := strings.Fields(row.Column(detail).Text())
		if len(words) > 1 && (words[0] == "SCAN" || words[0] == "SEARCH") {
			b.sqlitePlan = append(b.sqlitePlan, loop{words[1], strings.ContainsAny(words[len(words)-1], "<>")})
		}
		return true
	})
	return b.sqlitePlan
}
