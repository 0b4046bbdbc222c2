package goals

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/report"
	"github.com/freshet-db/freshet/ivm"
)

func (b *Bench) idle(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "freshet-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return errors.Join(b.idleFiles(ctx, dir), b.manyTables(ctx, filepath.Join(dir, "tables.db")))
}

// create makes a file and closes it, as its application would have.
func create(ctx context.Context, path, statements string) error {
	db, err := ivm.Open(ctx, path, ivm.Synchronous("OFF"))
	if err != nil {
		return err
	}
	return errors.Join(db.Define(ctx, statements), db.Close())
}

func (b *Bench) idleFiles(ctx context.Context, dir string) error {
	files, before := b.Size.Fewer(100), measure.Descriptors()
	for i := range files {
		path := filepath.Join(dir, fmt.Sprint(i, ".db"))
		if err := create(ctx, path, itemTable+fill("item", 1000, "n, n % 10, n")); err != nil {
			return err
		}
		db, err := ivm.Open(ctx, path)
		if err != nil {
			return err
		}
		defer db.Close()
		for _, view := range besideViews {
			if _, _, err := open[[]any](ctx, db, view.query); err != nil {
				return err
			}
		}
	}
	debug.FreeOSMemory() // or the clearing up after that would be counted
	time.Sleep(8 * b.Size.Budget())
	used, span := measure.CPU(), 20*b.Size.Budget()
	time.Sleep(span)
	share, descriptors := 100*float64(measure.CPU()-used)/float64(span), measure.Descriptors()-before
	b.judge(fmt.Sprintf("%d idle files, with two views each", files), fmt.Sprintf("%.2f%% of a core, %d descriptors", share, descriptors),
		"at most 1% and 600", share <= 1 && descriptors <= 600)
	return nil
}

func (b *Bench) manyTables(ctx context.Context, path string) error {
	const goal = 500 * time.Millisecond
	tables := b.Size.Fewer(300)
	var schema strings.Builder
	for i := range tables {
		fmt.Fprintf(&schema, "CREATE TABLE t%d (id INTEGER PRIMARY KEY, name TEXT UNIQUE, n INTEGER);%s", i, fill(fmt.Sprint("t", i), 100, "n, 'name ' || n, n"))
	}
	if err := create(ctx, path, schema.String()); err != nil {
		return err
	}
	db, err := ivm.Open(ctx, path, ivm.Synchronous("OFF"))
	if err != nil {
		return err
	}
	defer db.Close()
	var last *ivm.View[[]any]
	took, err := stopwatch(func() (err error) {
		for i := 0; i < tables && err == nil; i++ {
			last, _, err = open[[]any](ctx, db, fmt.Sprintf("SELECT * FROM t%d ORDER BY id DESC LIMIT 50", i))
		}
		return err
	})
	if err != nil {
		return err
	}
	b.judge(fmt.Sprintf("watching %d tables of one file", tables), report.Time(took), "under 0.5 s", took < goal)
	took, err = stopwatch(func() error {
		if err := db.Define(ctx, "CREATE TABLE another (a)"); err != nil {
			return err
		}
		_, err := last.Rows(ctx)
		return err
	})
	b.note("a CREATE TABLE beside them, until a view is read", report.Time(took))
	return err
}
