// Chat is the application of docs/guide.md, once it has been followed.
package main

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/live"
	_ "modernc.org/sqlite"

	"chat/store"
)

//go:embed schema.sql
var schema string

func main() {
	ctx := context.Background()
	pool, err := sql.Open("sqlite", "chat.db?_pragma=busy_timeout(5000)")
	check(err)
	_, err = pool.Exec(schema)
	check(err)
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServer(http.Dir("page")))
	mux.HandleFunc("POST /post", func(w http.ResponseWriter, r *http.Request) {
		if err := store.New(pool).Post(r.Context(), store.PostParams{Room: "go", Body: r.FormValue("body")}); err != nil {
			http.Error(w, "a message needs a body", http.StatusUnprocessableEntity)
		}
	})

	db, err := ivm.Open(ctx, "chat.db")
	check(err)
	defer db.Close()
	watched := store.New(db.SQL())

	latest, err := ivm.WatchFunc(ctx, db, watched.ListMessages, store.ListMessagesParams{Room: "go", Limit: 1})
	check(err)
	go func() {
		for update, err := range latest.Updates(ctx) {
			log.Println(update.Rows(), err)
		}
	}()

	views, err := live.New(ctx, db, live.Queries{
		"Messages": live.Func(watched.ListMessages, func(r *http.Request, params url.Values) (store.ListMessagesParams, error) {
			arg := store.ListMessagesParams{Room: params.Get("room"), Limit: 50}
			if !isMember(r, arg.Room) {
				return arg, live.Refuse(http.StatusForbidden, "you are not in that room")
			}
			return arg, nil
		}),
	}, live.Options{})
	check(err)
	mux.Handle("/live/", views)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	fmt.Printf("http://%s/ is ready\n", listener.Addr())
	check(http.Serve(listener, mux))
}

func isMember(_ *http.Request, room string) bool { return room == "go" }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
