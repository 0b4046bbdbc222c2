package replica_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// startServer stands for a NATS server or cluster that runs elsewhere.
func startServer() (url string, stop func()) {
	dir, err := os.MkdirTemp("", "nats")
	check(err)
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, NoSigs: true})
	check(err)
	s.Start()
	if !s.ReadyForConnections(time.Minute) {
		log.Fatal("the server has not started")
	}
	return s.ClientURL(), func() {
		s.Shutdown()
		check(os.RemoveAll(dir))
	}
}

// This is package replica's example, with a server to run it on.
func Example() {
	ctx := context.Background()
	url, stop := startServer()
	defer stop()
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
	fmt.Println(rows)
	// Output: [{Add a second machine}]
}
