// Lowstock sends an alert, and places one order, when it finds that a product has run low, even if the
// stock fell while it was stopped. Any number of copies may run.
//
// Its events are net differences, so a product that is restocked before the view is next stored gets no
// alert. To act on every write, see examples/outbox.
//
//	go run ./examples/lowstock shop.db
//	sqlite3 shop.db "UPDATE product SET stock = 2 WHERE name = 'tea'"
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/events"
	"github.com/freshet-db/freshet/ivm/persist"
)

const schema = `
CREATE TABLE IF NOT EXISTS product (id INTEGER PRIMARY KEY, name TEXT NOT NULL, stock INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS reorder (product_id INTEGER NOT NULL, event INTEGER NOT NULL);
INSERT OR IGNORE INTO product VALUES (1, 'tea', 40), (2, 'coffee', 25), (3, 'cocoa', 3);`

type product struct {
	ID    int64
	Name  string
	Stock int
}

var lowStock = persist.View{
	Name:  "low-stock",
	Query: `SELECT id, name, stock FROM product WHERE stock < ? ORDER BY stock, id`,
	Args:  []any{5},
}

// alert stands for sending a mail. After a crash it may be repeated, which its number lets the receiver see.
func alert(_ context.Context, event events.Event) error {
	change, err := persist.Decode[product](event.Data)
	if err == nil && change.Kind == ivm.Entered {
		_, err = fmt.Printf("alert %d: %q is down to %d\n", event.Seq, change.New.Name, change.New.Stock)
	}
	return err
}

// reorder only writes to the database, so it takes effect exactly once.
func reorder(ctx context.Context, tx *sql.Tx, event events.Event) error {
	change, err := persist.Decode[product](event.Data)
	if err == nil && change.Kind == ivm.Entered {
		_, err = tx.ExecContext(ctx, `INSERT INTO reorder VALUES (?, ?)`, change.New.ID, event.Seq)
	}
	return err
}

func run(ctx context.Context, path string, lease time.Duration) error {
	db, err := ivm.Open(ctx, path)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.Define(ctx, schema); err != nil {
		return err
	}

	ctx, stop := context.WithCancelCause(ctx)
	var jobs sync.WaitGroup
	start := func(job func() error) {
		jobs.Go(func() {
			err := job()
			for errors.Is(err, events.ErrLeadershipLost) { // stand by for the copy that took over
				err = job()
			}
			stop(err)
		})
	}
	start(func() error { return persist.Run(ctx, db, lowStock, persist.Lifetime(lease)) })
	start(func() error {
		return events.Consume(ctx, db, events.Consumer{Stream: "low-stock", Name: "alerts"}, alert, events.Lifetime(lease))
	})
	start(func() error {
		return events.ConsumeTx(ctx, db, events.Consumer{Stream: "low-stock", Name: "orders"}, reorder, events.Lifetime(lease))
	})
	jobs.Wait()
	return context.Cause(ctx)
}

func main() {
	lease := flag.Duration("lease", 15*time.Second, "how long other copies wait for one that has died")
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: lowstock [-lease DURATION] DATABASE")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, flag.Arg(0), *lease); ctx.Err() == nil {
		log.Fatal(err)
	}
}
