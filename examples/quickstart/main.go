// Quickstart watches a query, writes with plain SQL, and prints each result.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/freshet-db/freshet/ivm"
)

type Score struct {
	Team   string
	Points int
}

func main() {
	ctx := context.Background()
	db, err := ivm.Open(ctx, ":memory:") // or the path of any SQLite file
	check(err)
	defer db.Close()
	check(db.Define(ctx, `CREATE TABLE goal (team TEXT, points INTEGER)`))

	view, err := ivm.Watch[Score](ctx, db,
		`SELECT team, sum(points) AS points FROM goal GROUP BY team ORDER BY points DESC LIMIT 3`)
	check(err)
	defer view.Close()

	goals := []Score{{"red", 2}, {"blue", 3}, {"red", 4}}
	for update, err := range view.Updates(ctx) { // the current result, then each change
		check(err)
		fmt.Println(update.Rows())
		if len(goals) == 0 {
			break
		}
		_, err = db.SQL().Exec(`INSERT INTO goal VALUES (?, ?)`, goals[0].Team, goals[0].Points)
		check(err)
		goals = goals[1:]
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
