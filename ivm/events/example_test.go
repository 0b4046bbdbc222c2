package events_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/events"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	db, err := ivm.Open(ctx, ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	err = db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := events.Append(ctx, tx, "signups", json.RawMessage(`{"email": "ann@example.com"}`))
		return err
	})
	if err != nil {
		log.Fatal(err)
	}

	err = events.Consume(ctx, db, events.Consumer{Stream: "signups", Name: "welcome"}, func(_ context.Context, event events.Event) error {
		fmt.Printf("%d: %s\n", event.Seq, event.Data)
		stop()
		return nil
	})
	fmt.Println(err)
	// Output:
	// 1: {"email": "ann@example.com"}
	// context canceled
}
