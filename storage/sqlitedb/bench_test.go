package sqlitedb

import (
	"context"
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/value"
)

// BenchmarkOverhead runs statements through SQL() and through the bare driver, without syncing.
func BenchmarkOverhead(b *testing.B) {
	db := open(b, Options{})
	exec(b, db.SQL(), `INSERT INTO t VALUES (1, 0)`)
	bare, err := sql.Open("sqlite", fileURI(db.Path(), "_pragma=synchronous(0)&_txlock=immediate"))
	require.NoError(b, err)
	defer bare.Close()
	ctx := context.Background()
	run := func(name string, fn func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := fn(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	const read, write = `SELECT v FROM t WHERE id = ?`, `UPDATE t SET v = v + 1 WHERE id = ?`
	for name, pool := range map[string]*sql.DB{"bare": bare, "freshet": db.SQL()} {
		reader, err := pool.Prepare(read)
		require.NoError(b, err)
		writer, err := pool.Prepare(write)
		require.NoError(b, err)
		var v int
		run("read/"+name, func() error { return pool.QueryRowContext(ctx, read, 1).Scan(&v) })
		run("prepared-read/"+name, func() error { return reader.QueryRowContext(ctx, 1).Scan(&v) })
		run("write/"+name, func() error { _, err := pool.ExecContext(ctx, write, 1); return err })
		run("prepared-write/"+name, func() error { _, err := writer.ExecContext(ctx, 1); return err })
		run("transaction/"+name, func() error {
			tx, err := pool.BeginTx(ctx, nil)
			if err != nil {
				return err
			}
			_, err = tx.ExecContext(ctx, write, 1)
			return also(err, tx.Commit())
		})
	}
	changes := []mutation.Change{change(mutation.Update, "t id v", 1, 0)}
	run("apply", func() error {
		changes[0].Values[1] = value.Int(changes[0].Values[1].Int() + 1)
		return db.Apply(ctx, changes)
	})
}
