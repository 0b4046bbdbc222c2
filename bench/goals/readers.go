package goals

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/report"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/live"
)

// reader opens a view of all the items. Each call of next waits until it holds another result, or its changes.
type reader func(ctx context.Context, db *ivm.DB) (next func() error, stop func(), err error)

const allItems = "SELECT * FROM item ORDER BY id"

func (b *Bench) readers(ctx context.Context) error {
	watch := func(ctx context.Context, db *ivm.DB) (*ivm.View[item], error) {
		return ivm.Watch[item](ctx, db, allItems)
	}
	watchFunc := func(ctx context.Context, db *ivm.DB) (*ivm.View[item], error) {
		return ivm.WatchFunc(ctx, db, listItems, db)
	}
	changes, rows := func(u ivm.Update[item]) { u.Changes() }, func(u ivm.Update[item]) { u.Rows() }
	readers := []struct {
		name string
		open reader
	}{
		{"`Watch` and `Changes`", inLoop(watch, changes)},
		{"`Watch` and `Rows`", inLoop(watch, rows)},
		{"`WatchFunc` and `Changes`", inLoop(watchFunc, changes)},
		{"HTTP", overHTTP(live.Format{})},
		{"HTTP, `live.JSON`", overHTTP(live.JSON[item]())},
		{"HTTP, `live.HTML`", overHTTP(live.HTML(renderItems))},
	}
	for _, size := range []struct{ rows, steps int }{{50, 1000}, {b.Size.Of(100_000), 10}} {
		for _, r := range readers {
			var firsts, updates []time.Duration
			for range b.Runs {
				first, update, err := r.open.time(ctx, size.rows, restock(b.Size.Seed, size.rows, b.Size.Fewer(size.steps)))
				if err != nil {
					return fmt.Errorf("%s: %w", r.name, err)
				}
				firsts, updates = append(firsts, first), append(updates, update)
			}
			b.note(fmt.Sprintf("%s rows, %s", report.Count(size.rows), r.name), fmt.Sprintf("the first result in %s, an update in %s",
				report.Time(measure.Percentile(firsts, 50)), report.Time(measure.Percentile(updates, 50))))
		}
	}
	return nil
}

// time returns how long the first result takes, and the mean from the start of a transaction to its update.
func (open reader) time(ctx context.Context, rows int, transactions [][]write) (first, update time.Duration, err error) {
	db, err := openItems(ctx, rows)
	if err != nil {
		return 0, 0, err
	}
	defer db.Close()
	next, stop := func() error { return nil }, func() {}
	opening, err := measure.Time(ctx, 1, func() error {
		opened, closer, err := open(ctx, db)
		if err != nil {
			return err
		}
		next, stop = opened, closer
		return next()
	})
	defer stop()
	if err != nil {
		return 0, 0, err
	}
	cost, err := measure.Time(ctx, len(transactions), func() error {
		for _, writes := range transactions {
			if err := apply(ctx, db, writes); err != nil {
				return err
			}
			if err := next(); err != nil {
				return err
			}
		}
		return nil
	})
	return opening.Time, cost.Time, err
}

func inLoop(watch func(context.Context, *ivm.DB) (*ivm.View[item], error), take func(ivm.Update[item])) reader {
	return func(ctx context.Context, db *ivm.DB) (func() error, func(), error) {
		view, err := watch(ctx, db)
		if err != nil {
			return nil, nil, err
		}
		pull, stop := iter.Pull2(view.Updates(ctx))
		return func() error {
			update, err, _ := pull()
			take(update)
			return err
		}, stop, nil
	}
}

// listItems is written as sqlc would write it.
func listItems(ctx context.Context, db *ivm.DB) (items []item, err error) {
	rows, err := db.SQL().QueryContext(ctx, allItems)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var i item
		if err := rows.Scan(&i.ID, &i.Shelf, &i.Stock); err != nil {
			return nil, err
		}
		items = append(items, i)
	}
	return items, rows.Err()
}

func renderItems(w io.Writer, items []item) (err error) {
	for i := 0; i < len(items) && err == nil; i++ {
		_, err = fmt.Fprintf(w, "<li id=\"item-%d\">%d in stock</li>\n", items[i].ID, items[i].Stock)
	}
	return err
}

func overHTTP(format live.Format) reader {
	return func(ctx context.Context, db *ivm.DB) (func() error, func(), error) {
		handler, err := live.New(ctx, db, live.Queries{"Items": {SQL: allItems, As: format}}, live.Options{})
		if err != nil {
			return nil, nil, err
		}
		server := httptest.NewServer(handler)
		stop := func() {
			handler.Close()
			server.Close()
		}
		response, err := server.Client().Get(server.URL + "/Items")
		if err == nil && response.StatusCode != http.StatusOK {
			err = errors.Join(errors.New(response.Status), response.Body.Close())
		}
		if err != nil {
			stop()
			return nil, nil, err
		}
		lines := bufio.NewScanner(response.Body)
		lines.Buffer(nil, 1<<30)
		return func() error { return nextEvent(lines) }, func() {
			_ = response.Body.Close()
			stop()
		}, nil
	}
}

// nextEvent reads to the end of an event that has data.
func nextEvent(lines *bufio.Scanner) error {
	for hasData := false; lines.Scan(); {
		if hasData && len(lines.Bytes()) == 0 {
			return nil
		}
		hasData = hasData || bytes.HasPrefix(lines.Bytes(), []byte("data:"))
	}
	return errors.Join(io.ErrUnexpectedEOF, lines.Err())
}
