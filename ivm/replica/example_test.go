package replica_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	url := os.Getenv("NATS_URL") // of a server or cluster with JetStream
	primary, err := ivm.Open(ctx, ":memory:")
	check(err)
	defer primary.Close()
	check(primary.Define(ctx, `CREATE TABLE issue (id INTEGER PRIMARY KEY, title TEXT)`))

	nc, err := nats.Connect(url, nats.MaxReconnects(-1))
	check(err)
	defer nc.Close()

	// Beside the primary file:
	publisher, err := replica.Publish(ctx, primary, nc, replica.PublishOptions{Tables: []string{"issue"}})
	check(err)
	defer publisher.Close()

	// On any other machine:
	follower, err := replica.Follow(ctx, nc, replica.FollowOptions{})
	check(err)
	defer follower.Close()
	view, err := ivm.Watch[struct{ Title string }](ctx, follower.DB(), `SELECT title FROM issue ORDER BY id`)
	check(err)

	_, err = primary.SQL().ExecContext(ctx, `INSERT INTO issue (title) VALUES ('Add a second machine')`)
	check(err)
	position, err := replica.PositionOf(ctx, primary)
	check(err)
	check(follower.WaitFor(ctx, position))
	rows, err := view.Rows(ctx)
	check(err)
	fmt.Println(rows) // [{Add a second machine}]
}
