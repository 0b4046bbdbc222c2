// Board is an issue board that every open tab shares. Writes are plain SQL, and pages follow two views.
//
//	go run ./examples/board
package main

import (
	"context"
	"embed"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"time"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/inspect"
	"github.com/freshet-db/freshet/ivm/live"
)

const schema = `
CREATE TABLE IF NOT EXISTS issue (
  id INTEGER PRIMARY KEY,
  title TEXT NOT NULL CHECK (length(trim(title)) BETWEEN 1 AND 200),
  status TEXT NOT NULL DEFAULT 'open' CHECK (status IN ('open', 'active', 'done')),
  votes INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS issue_by_status ON issue (status, votes DESC, id);`

var queries = live.Queries{
	"Totals": {SQL: `SELECT status, count(*) AS issues FROM issue GROUP BY status`},
	"Column": {
		SQL: `SELECT id, title, votes FROM issue WHERE status = ? ORDER BY votes DESC, id LIMIT 50`,
		Args: func(_ *http.Request, params url.Values) ([]any, error) {
			return []any{params.Get("status")}, nil
		},
	},
}

//go:embed page
var files embed.FS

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
	db, err := ivm.Open(ctx, path)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.Define(ctx, schema); err != nil {
		return err
	}
	views, err := live.New(ctx, db, queries, live.Options{})
	if err != nil {
		return err
	}
	page, _ := fs.Sub(files, "page")

	mux := http.NewServeMux()
	mux.Handle("GET /live/", views)
	mux.Handle("GET /inspect/", inspect.Handler(db))
	mux.Handle("GET /", http.FileServerFS(page))
	mux.Handle("POST /add", write(db, `INSERT INTO issue (title) VALUES (?)`, "title"))
	mux.Handle("POST /vote", write(db, `UPDATE issue SET votes = votes + 1 WHERE id = ?`, "id"))
	mux.Handle("POST /move", write(db, `UPDATE issue SET status = ? WHERE id = ?`, "status", "id"))
	mux.Handle("POST /delete", write(db, `DELETE FROM issue WHERE id = ?`, "id"))

	// There is no login, so the board answers only to this machine's names and its own pages.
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

// write runs a statement with the values of some form fields. It tells nobody: the views do.
func write(db *ivm.DB, statement string, fields ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var args []any
		for _, field := range fields {
			args = append(args, r.FormValue(field))
		}
		if _, err := db.SQL().ExecContext(r.Context(), statement, args...); err != nil {
			log.Print(err)
			http.Error(w, "the change was not saved", http.StatusUnprocessableEntity)
		}
	}
}
