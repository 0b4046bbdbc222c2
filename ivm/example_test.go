package ivm_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/freshet-db/freshet/ivm"
)

const trackerSchema = `
	CREATE TABLE issue (id INTEGER PRIMARY KEY, title TEXT NOT NULL, open INTEGER NOT NULL DEFAULT 1);
	CREATE TABLE comment (id INTEGER PRIMARY KEY, issue_id INTEGER NOT NULL, body TEXT NOT NULL);
	CREATE INDEX comment_issue ON comment (issue_id);`

func orExit(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// exampleTracker returns a database with three issues.
func exampleTracker(ctx context.Context, options ...ivm.Option) *ivm.DB {
	db, err := ivm.Open(ctx, ":memory:", options...)
	orExit(err)
	orExit(db.Define(ctx, trackerSchema))
	_, err = db.SQL().ExecContext(ctx, `INSERT INTO issue (title) VALUES ('Crash on start'), ('Slow search'), ('crash on exit')`)
	orExit(err)
	return db
}

func ExampleOpen() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	orExit(err)
	defer os.RemoveAll(dir)

	db, err := ivm.Open(ctx, filepath.Join(dir, "app.db"), ivm.Synchronous("NORMAL"), ivm.Pragma("cache_size = -64000"))
	orExit(err)
	defer db.Close()

	var mode string
	var cache int
	orExit(db.SQL().QueryRowContext(ctx, `SELECT * FROM pragma_journal_mode, pragma_cache_size`).Scan(&mode, &cache))
	fmt.Println(mode, cache)
	// Output: wal -64000
}

func ExampleWatch() {
	ctx := context.Background()
	db := exampleTracker(ctx)
	defer db.Close()

	type Comment struct{ Body string }
	type Issue struct {
		ID       int64
		Title    string
		Comments []Comment
	}
	view, err := ivm.Watch[Issue](ctx, db, `
		SELECT id, title,
		       (SELECT json_group_array(json_object('body', body))
		          FROM (SELECT * FROM comment WHERE issue_id = issue.id ORDER BY id DESC LIMIT 3)) AS comments
		  FROM issue WHERE open ORDER BY id LIMIT ?`, 2)
	orExit(err)
	defer view.Close()

	_, err = db.SQL().ExecContext(ctx, `INSERT INTO comment (issue_id, body) VALUES (1, 'Seen here too')`)
	orExit(err)
	issues, err := view.Rows(ctx) // sees every commit that has finished
	orExit(err)
	fmt.Println(issues)
	// Output: [{1 Crash on start [{Seen here too}]} {2 Slow search []}]
}

func ExampleUpdate_Changes() {
	ctx := context.Background()
	db := exampleTracker(ctx)
	defer db.Close()
	view, err := ivm.Watch[string](ctx, db, `SELECT title FROM issue WHERE open ORDER BY id LIMIT 2`)
	orExit(err)

	for update, err := range view.Updates(ctx) {
		orExit(err)
		for _, change := range update.Changes() {
			fmt.Printf("%v %q -> %q, from %d to %d\n", change.Kind, change.Old, change.New, change.From, change.To)
		}
		if update.Rows()[0] == "Slow search" {
			view.Close() // ends the loop
		}
		_, err = db.SQL().ExecContext(ctx, `UPDATE issue SET open = 0 WHERE id = 1`)
		orExit(err)
	}
	// Output:
	// entered "" -> "Crash on start", from -1 to 0
	// entered "" -> "Slow search", from -1 to 1
	// left "Crash on start" -> "", from 0 to -1
	// entered "" -> "crash on exit", from -1 to 1
}

func ExampleUpdate_Patch() {
	ctx := context.Background()
	db := exampleTracker(ctx)
	defer db.Close()
	view, err := ivm.Watch[ivm.Row](ctx, db, `SELECT id, title FROM issue WHERE id = 2`)
	orExit(err)
	defer view.Close()

	first := true
	for update, err := range view.Updates(ctx) {
		orExit(err)
		if !first {
			fmt.Printf("%s\n", update.Patch())
			break
		}
		fmt.Printf("%s\n", update.JSON())
		_, err = db.Apply(ctx, ivm.UpdateRow("issue", ivm.Row{"id": 2, "title": "Search is slow"}))
		orExit(err)
		first = false
	}
	// Output:
	// [{"id":2,"title":"Slow search"}]
	// [{"op":"replace","path":"/0/title","value":"Search is slow"}]
}

func ExampleView_SetArgs() {
	ctx := context.Background()
	db := exampleTracker(ctx)
	defer db.Close()

	view, err := ivm.Watch[string](ctx, db, `SELECT title FROM issue WHERE title LIKE ? ORDER BY id LIMIT ?`, "%", 1)
	orExit(err)
	defer view.Close()
	orExit(view.SetArgs(ctx, "crash%", 20))

	fmt.Println(view.Rows(ctx))
	// Output: [Crash on start crash on exit] <nil>
}

func ExampleTogether() {
	ctx := context.Background()
	db := exampleTracker(ctx)
	defer db.Close()
	list, err := ivm.Watch[string](ctx, db, `SELECT title FROM issue WHERE open ORDER BY id LIMIT 2`)
	orExit(err)
	total, err := ivm.Watch[int](ctx, db, `SELECT count(*) FROM issue WHERE open`)
	orExit(err)

	for step, err := range ivm.Together(ctx, list, total) {
		orExit(err)
		fmt.Println(list.In(step).Len(), "of", total.In(step).Rows()[0])
		break
	}
	// Output: 2 of 3
}

func ExampleView_Explain() {
	ctx := context.Background()
	db := exampleTracker(ctx)
	defer db.Close()
	view, err := ivm.Watch[int](ctx, db, `SELECT id FROM issue WHERE title = ?`, "Slow search")
	orExit(err)

	explanation := view.Explain()
	fmt.Println(explanation.Mode(), explanation.Advice)
	// Output: incremental [CREATE INDEX "issue_title" ON "issue" ("title")]
}

func ExampleOpenMemory() {
	ctx := context.Background()
	db, err := ivm.OpenMemory(ctx, `CREATE TABLE price (symbol TEXT PRIMARY KEY, cents INTEGER NOT NULL)`)
	orExit(err)
	defer db.Close()
	type Price struct {
		Symbol string
		Cents  int
	}
	dearest, err := ivm.Watch[Price](ctx, db, `SELECT * FROM price ORDER BY cents DESC LIMIT 2`)
	orExit(err)

	_, err = db.Apply(ctx,
		ivm.ReplaceTable("price", []Price{{"TEA", 310}, {"OAT", 120}, {"RYE", 95}}),
		ivm.UpsertRow("price", Price{"RYE", 400}),
		ivm.DeleteRowIfPresent("price", ivm.Row{"symbol": "TEA"}),
	)
	orExit(err)

	fmt.Println(dearest.Rows(ctx))
	// Output: [{RYE 400} {OAT 120}] <nil>
}

func ExampleDB_Apply() {
	ctx := context.Background()
	db := exampleTracker(ctx)
	defer db.Close()

	_, err := db.Apply(ctx,
		ivm.InsertRow("issue", ivm.Row{"title": "Typo in help"}),
		ivm.DeleteRow("issue", ivm.Row{"id": 99}),
	)
	var issues int
	orExit(db.SQL().QueryRowContext(ctx, `SELECT count(*) FROM issue`).Scan(&issues))
	fmt.Println(errors.Is(err, ivm.ErrMissingRow), issues) // all or nothing
	// Output: true 3
}

func ExampleDB_Update() {
	ctx := context.Background()
	db := exampleTracker(ctx)
	defer db.Close()

	err := db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `UPDATE issue SET open = 0 WHERE id = 1`); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO comment (issue_id, body) VALUES (1, 'Fixed')`)
		return err
	})
	fmt.Println(err)
	// Output: <nil>
}

func ExampleDB_Stats() {
	ctx := context.Background()
	db := exampleTracker(ctx)
	defer db.Close()
	for range 2 {
		_, err := ivm.Watch[int](ctx, db, `SELECT id FROM issue WHERE open`)
		orExit(err)
	}
	for _, view := range db.Stats().Views {
		fmt.Println(view.Mode(), view.Subscribers, view.Rows)
	}
	// Output: incremental 2 3
}

func ExampleFunction() {
	ctx := context.Background()
	words := func(args []driver.Value) (driver.Value, error) {
		text, _ := args[0].(string)
		return int64(len(strings.Fields(text))), nil
	}
	db := exampleTracker(ctx, ivm.Function("words", 1, words), ivm.Collation("folded", strings.ToLower))
	defer db.Close()

	view, err := ivm.Watch[string](ctx, db, `SELECT title FROM issue WHERE words(title) = 3 ORDER BY title COLLATE folded`)
	orExit(err)
	fmt.Println(view.Rows(ctx))
	// Output: [crash on exit Crash on start] <nil>
}

func ExampleNoReruns() {
	ctx := context.Background()
	db := exampleTracker(ctx, ivm.NoReruns())
	defer db.Close()

	_, err := ivm.Watch[int](ctx, db, `SELECT jsonb_group_array(title) FROM issue`)
	fmt.Println(errors.Is(err, ivm.ErrNotIncremental))
	// Output: true
}
