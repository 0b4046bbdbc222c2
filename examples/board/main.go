// Board is an issue board for each user, live in every tab. Writes are plain SQL, and pages follow two queries.
//
//	go run ./examples/board
package main

import (
	"context"
	"database/sql/driver"
	"embed"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/live"
)

//go:embed page
var files embed.FS

type board struct {
	db    *ivm.DB
	views *live.Handler
}

func main() {
	path := flag.String("db", "board.db", "the SQLite file")
	port := flag.String("port", "8080", "the port, on loopback")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	listener, err := net.Listen("tcp", "127.0.0.1:"+*port)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("Open http://%s in two tabs.\n", listener.Addr())
	if err := run(ctx, *path, listener); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path string, listener net.Listener) error {
	// SQLite's own lower() knows only ASCII.
	fold := func(args []driver.Value) (driver.Value, error) { return strings.ToLower(fmt.Sprint(args[0])), nil }
	db, err := ivm.Open(ctx, path, ivm.Function("fold", 1, fold))
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.Define(ctx, sessionSchema+cardSchema); err != nil {
		return err
	}
	b := &board{db: db}
	b.views, err = live.New(ctx, db, b.queries(), live.Options{})
	if err != nil {
		return err
	}
	page, _ := fs.Sub(files, "page")

	mux := http.NewServeMux()
	mux.Handle("/live/", b.views)
	mux.Handle("/", http.FileServerFS(page))
	mux.HandleFunc("POST /sign-in", b.signIn)
	mux.HandleFunc("POST /sign-out", b.signOut)
	mux.HandleFunc("POST /cards/{id}/{action}", b.write)

	// Signing in takes no password, so the board answers only to this machine's names and its own pages.
	local := http.NewServeMux()
	local.Handle("127.0.0.1/", mux)
	local.Handle("localhost/", mux)
	server := &http.Server{Handler: http.NewCrossOriginProtection().Handler(local), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// failed answers a request that has met an error, if it has.
func failed(w http.ResponseWriter, err error) bool {
	if err != nil {
		log.Print(err)
		http.Error(w, "The database has failed.", http.StatusInternalServerError)
	}
	return err != nil
}
