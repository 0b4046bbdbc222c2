package ivm_test

import (
	"context"
	"fmt"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/internal/chat"
)

// Package chat is sqlc's output.
func ExampleWatchFunc() {
	ctx := context.Background()
	db, err := ivm.Open(ctx, ":memory:")
	orExit(err)
	defer db.Close()
	orExit(db.Define(ctx, chat.Schema))

	q := chat.New(db.SQL())
	latest, err := ivm.WatchFunc(ctx, db, q.ListMessages, chat.ListMessagesParams{Room: "go", Limit: 50})
	orExit(err)
	orExit(latest.SetArgs(ctx, chat.ListMessagesParams{Room: "go", Limit: 100}))

	authors, err := ivm.WatchFunc(ctx, db, ivm.NoArg(q.ListAuthors), nil)
	orExit(err)
	ann, err := ivm.WatchFunc(ctx, db, ivm.One(q.GetAuthor), 1)
	orExit(err)

	_, err = db.Apply(ctx, ivm.InsertRow("author", chat.Author{ID: 1, Name: "ann"}))
	orExit(err)
	_, err = q.Post(ctx, chat.PostParams{Room: "go", AuthorID: 1, Body: "hello"})
	orExit(err)
	fmt.Println(authors.Rows(ctx))
	fmt.Println(ann.Rows(ctx))

	version, err := latest.Sync(ctx)
	orExit(err)
	for update, err := range latest.Updates(ctx) {
		orExit(err)
		if update.Version() >= version {
			fmt.Println(update.Rows()[0].Message.Body)
			break
		}
	}
	// Output:
	// [{1 ann []}] <nil>
	// [{1 ann []}] <nil>
	// hello
}
