package postgres_test

import (
	"context"
	"log"
	"os"

	"github.com/jackc/pgx/v5"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/postgres"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx, url := context.Background(), os.Getenv("DATABASE_URL")
	conn, err := pgx.Connect(ctx, url)
	check(err)

	follower, err := postgres.Follow(ctx, url, postgres.Options{Tables: []string{"issue"}})
	check(err)
	defer follower.Close()
	open, err := ivm.Watch[int](ctx, follower.DB(), "SELECT count(*) FROM issue WHERE NOT closed")
	check(err)

	_, err = conn.Exec(ctx, "UPDATE issue SET closed = true WHERE id = 7")
	check(err)
	check(follower.Sync(ctx)) // every commit so far now shows
	log.Println(open.Rows(ctx))
}
