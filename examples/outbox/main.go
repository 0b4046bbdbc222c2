// Outbox places one order for every write that takes a product below five, however briefly, whichever
// program wrote, and even while this one is stopped.
//
// A view of the low products would not do, since its events are net differences. So a trigger adds a row
// to an outbox in the write's own transaction. That row stays until it has been handled, so a persisted
// view of the outbox sees each one enter.
//
//	go run ./examples/outbox outbox.db
//	sqlite3 outbox.db "UPDATE product SET stock = 2; UPDATE product SET stock = 40"
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/events"
	"github.com/freshet-db/freshet/ivm/persist"
)

// Without AUTOINCREMENT, a new dip could take the id of one just deleted, and pass for the same row.
const schema = `
CREATE TABLE IF NOT EXISTS product (id INTEGER PRIMARY KEY, name TEXT NOT NULL, stock INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS reorder (product_id INTEGER NOT NULL, stock INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS dip (id INTEGER PRIMARY KEY AUTOINCREMENT, product_id INTEGER NOT NULL, stock INTEGER NOT NULL);
CREATE TRIGGER IF NOT EXISTS note_dip AFTER UPDATE OF stock ON product WHEN new.stock < 5 AND old.stock >= 5
BEGIN INSERT INTO dip (product_id, stock) VALUES (new.id, new.stock); END;
CREATE TRIGGER IF NOT EXISTS note_low_start AFTER INSERT ON product WHEN new.stock < 5
BEGIN INSERT INTO dip (product_id, stock) VALUES (new.id, new.stock); END;
INSERT OR IGNORE INTO product VALUES (1, 'tea', 40);`

type dip struct{ ID, ProductID, Stock int64 }

var dips = persist.View{Name: "dips", Query: `SELECT id, product_id, stock FROM dip ORDER BY id`}

// reorder places the order and empties the outbox in one transaction, so each dip counts exactly once.
func reorder(ctx context.Context, tx *sql.Tx, event events.Event) error {
	change, err := persist.Decode[dip](event.Data)
	if err != nil || change.Kind != ivm.Entered {
		return err
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO reorder VALUES (?, ?)`, change.New.ProductID, change.New.Stock); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `DELETE FROM dip WHERE id = ?`, change.New.ID)
	return err
}

func run(ctx context.Context, path string) error {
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
	jobs.Go(func() { stop(persist.Run(ctx, db, dips)) })
	jobs.Go(func() { stop(events.ConsumeTx(ctx, db, events.Consumer{Stream: dips.Name, Name: "orders"}, reorder)) })
	jobs.Wait()
	return context.Cause(ctx)
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: outbox DATABASE")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Println("Orders appear in the table reorder. Ctrl-C stops.")
	err := run(ctx, os.Args[1])
	for errors.Is(err, events.ErrLeadershipLost) { // stand by for the copy that took over
		err = run(ctx, os.Args[1])
	}
	if ctx.Err() == nil {
		log.Fatal(err)
	}
}
