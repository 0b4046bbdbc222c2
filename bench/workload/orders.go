package workload

import (
	"math/rand/v2"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
)

var orders = Workload{"orders", "two joins of 3 tables with sums, like TPC-H's 3 and 5, as 15,000 orders come, ship and go", 10_000, shop}

// Money is in cents and discounts in percent, so that sums are exact in every engine.
var (
	unshipped = Query{"unshipped", `SELECT o.id, o.placed, sum(l.price * (100 - l.discount)) AS revenue
		FROM customer c JOIN orders o ON o.customer_id = c.id JOIN lineitem l ON l.order_id = o.id
		WHERE c.segment = 'building' AND l.shipped = 0 GROUP BY o.id, o.placed ORDER BY revenue DESC, o.id LIMIT 10`}
	byNation = Query{"byNation", `SELECT c.nation, sum(l.price * (100 - l.discount)) AS revenue, count(*) AS items
		FROM customer c JOIN orders o ON o.customer_id = c.id JOIN lineitem l ON l.order_id = o.id
		GROUP BY c.nation ORDER BY c.nation`}
)

func shop(r *rand.Rand, size Size) app {
	customer := newTable("customer", 1, "id INTEGER NOT NULL, nation INTEGER NOT NULL, segment TEXT NOT NULL", "segment", "nation")
	order := newTable("orders", 1, "id INTEGER NOT NULL, customer_id INTEGER NOT NULL, placed INTEGER NOT NULL", "customer_id")
	line := newTable("lineitem", 2, `order_id INTEGER NOT NULL, number INTEGER NOT NULL, price INTEGER NOT NULL,
		discount INTEGER NOT NULL, shipped INTEGER NOT NULL`)
	a := app{tables: []*Table{customer, order, line}, views: []stream.Step{unshipped.watch(0), byNation.watch(1)}}

	customers := size.Of(1500)
	for id := range customers {
		segment := oneOf(r, []string{"automobile", "building", "furniture", "household", "machinery"})
		a.rows = append(a.rows, customer.insert(value.Row{integer(id), integer(r.IntN(25)), value.Text(segment)}))
	}
	var (
		book   [][]value.Row // oldest first: an order, then its lines
		placed int
	)
	place := func() []mutation.Change {
		placed++
		rows := []value.Row{{integer(placed), integer(r.IntN(customers)), integer(placed / 100)}}
		changes := []mutation.Change{order.insert(rows[0])}
		for n := range 1 + r.IntN(7) {
			rows = append(rows, value.Row{integer(placed), integer(n), integer(100 + r.IntN(100_000)), integer(r.IntN(11)), integer(r.IntN(2))})
			changes = append(changes, line.insert(rows[n+1]))
		}
		book = append(book, rows)
		return changes
	}
	for range size.Of(15_000) {
		a.rows = append(a.rows, place()...)
	}
	a.next = func() []stream.Step {
		switch percent := r.IntN(100); {
		case percent < 40 || len(book) == 0:
			return tx(place()...)
		case percent < 80:
			var changes []mutation.Change
			for _, row := range book[0][1:] {
				changes = append(changes, line.delete(row))
			}
			changes, book = append(changes, order.delete(book[0][0])), book[1:]
			return tx(changes...)
		default:
			lines := oneOf(r, book)[1:]
			row := &lines[r.IntN(len(lines))]
			return tx(line.update(row, "shipped", value.Bool(!line.get(*row, "shipped").True())))
		}
	}
	return a
}
