package records_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/storage/records"
)

func Example() {
	ctx := context.Background()
	db, err := ivm.Open(ctx, ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	store, err := records.Open(ctx, db)
	if err != nil {
		log.Fatal(err)
	}
	id := records.ID{Owner: "ann", Collection: "notes", Key: "monday"}
	if err := store.Create(ctx, id, json.RawMessage(`{"title": "Plan"}`)); err != nil {
		log.Fatal(err)
	}
	page, err := store.List(ctx, records.Query{Owner: "ann", Collection: "notes", Limit: 50})
	if err != nil {
		log.Fatal(err)
	}
	for _, record := range page.Records {
		fmt.Printf("%s: %s\n", record.Key, record.Value)
	}
	// Output: monday: {"title": "Plan"}
}
