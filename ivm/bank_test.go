package ivm_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

// Money moves between accounts, so a transaction that is lost, doubled or half seen shows in a sum.

const (
	accounts   = 20
	bankTotal  = accounts * 100
	totalQuery = `SELECT sum(balance) FROM account`
	bankSchema = `
		CREATE TABLE account (id INTEGER PRIMARY KEY, balance INTEGER NOT NULL);
		CREATE TABLE transfer (id INTEGER PRIMARY KEY, payer INTEGER, payee INTEGER, amount INTEGER);
		CREATE INDEX transfer_payer ON transfer (payer);
		WITH RECURSIVE c(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM c LIMIT 20) INSERT INTO account SELECT i, 100 FROM c;`
)

var bankQueries = []string{
	totalQuery,
	`SELECT * FROM account ORDER BY balance DESC, id LIMIT 5`,
	`SELECT t.id, balance FROM transfer t JOIN account a ON a.id = payer ORDER BY t.id DESC LIMIT 5`,
	`SELECT payer, sum(amount) FROM transfer GROUP BY payer ORDER BY payer`,
	`SELECT id, rank() OVER (ORDER BY balance) FROM account ORDER BY id`,
	`SELECT id, balance FROM account ORDER BY id` + rerunOnly,
}

func randomTransfer() string {
	return fmt.Sprintf(`UPDATE account SET balance = balance - %[3]d WHERE id = %[1]d;
		UPDATE account SET balance = balance + %[3]d WHERE id = %[2]d;
		INSERT INTO transfer VALUES (NULL, %[1]d, %[2]d, %[3]d);`, rand.N(accounts), rand.N(accounts), 1+rand.N(9))
}

func transfer(ctx context.Context, db *ivm.DB) (id int64, err error) {
	err = db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, randomTransfer())
		if err == nil {
			id, err = result.LastInsertId()
		}
		return err
	})
	return id, err
}

// runVictim opens, watches, writes, migrates and closes until it is killed. It prints each commit's id.
func runVictim(path string) error {
	ctx := context.Background()
	for fmt.Println(0); ; {
		db, err := ivm.Open(ctx, path)
		if err != nil {
			return err
		}
		for _, query := range bankQueries[:3] {
			if _, err := ivm.Watch[ivm.Row](ctx, db, query); err != nil {
				return err
			}
		}
		for range 1 + rand.N(30) {
			id, err := transfer(ctx, db)
			if err != nil {
				return err
			}
			fmt.Println(id)
		}
		if err := errors.Join(db.Define(ctx, `DROP INDEX IF EXISTS rich; CREATE INDEX rich ON account (balance)`), db.Close()); err != nil {
			return err
		}
	}
}

func TestKillingAProcessLosesNothing(t *testing.T) {
	kills := 6
	if long {
		kills = 200
	}
	path, acknowledged := made(t, bankSchema), int64(0)
	for kill := range kills {
		victim := startProcess(t, "victim", path)
		hear := func() bool {
			heard := victim.out.Scan()
			id, _ := strconv.ParseInt(victim.out.Text(), 10, 64)
			acknowledged = max(acknowledged, id)
			return heard
		}
		for range 1 + kill%2*rand.N(30) { // half of the kills are timed from the start, and half from a commit
			require.True(t, hear())
		}
		time.Sleep(rand.N(50 * time.Millisecond))
		require.NoError(t, victim.cmd.Process.Kill())
		for hear() {
		}
		_ = victim.cmd.Wait()
		require.Contains(t, []int{-1, 1}, victim.cmd.ProcessState.ExitCode(), "it has failed by itself")

		if kill%3 == 2 && kill < kills-1 {
			continue // the next one starts on what this one has left
		}
		db := openPath(t, path)
		require.Equal(t, [][]any{{"ok"}}, ask(t, db.SQL(), `PRAGMA integrity_check`))
		require.Equal(t, [][]any{{acknowledged}}, ask(t, db.SQL(), `SELECT count(*) FROM transfer WHERE id <= ?`, acknowledged))
		require.Empty(t, ask(t, db.SQL(), `SELECT id FROM account a WHERE balance <> 100
			+ (SELECT total(amount) FROM transfer WHERE payee = a.id) - (SELECT total(amount) FROM transfer WHERE payer = a.id)`))
		for _, query := range bankQueries {
			view := db.judge(query)
			_, err := transfer(soon(t), db.DB)
			require.NoError(t, err)
			view.check()
		}
		require.NoError(t, db.Close())
		requireAtRest(t, path)
	}
	t.Logf("%d kills, %d transfers", kills, acknowledged)
}

func TestMoneyIsConservedUnderLoad(t *testing.T) {
	duration, watchers := 1500*time.Millisecond, 40
	if long {
		duration, watchers = time.Minute, 200
	}
	t.Run("scratch in memory", func(t *testing.T) { runBank(t, duration, watchers) })
	t.Run("scratch on disk", func(t *testing.T) { runBank(t, duration/3, watchers, ivm.ScratchOnDisk()) })
}

func runBank(t *testing.T, duration time.Duration, watchers int, options ...ivm.Option) {
	db := onFile(t, bankSchema, append(options, ivm.BusyTimeout(patience))...)
	var (
		group           sync.WaitGroup
		commits, opened atomic.Int64
		lasting         []judged
	)
	for _, query := range bankQueries {
		lasting = append(lasting, db.judge(query))
	}
	running, stop := context.WithTimeout(t.Context(), duration)
	defer stop()
	repeat := func(count *atomic.Int64, work func() error) {
		group.Go(func() {
			for ok := true; ok; ok = running.Err() == nil {
				if count.Add(1); !assert.NoError(t, work()) {
					stop()
				}
			}
		})
	}
	for range 16 {
		repeat(&commits, func() error {
			_, err := transfer(t.Context(), db.DB)
			return err
		})
	}
	for range 2 {
		other := otherProcess(t, db.path)
		repeat(&commits, func() error { return other.try(`BEGIN IMMEDIATE; ` + randomTransfer() + ` COMMIT`) })
	}
	repeat(&commits, func() error {
		time.Sleep(duration / 8)
		return db.Define(t.Context(), `DROP INDEX IF EXISTS rich; CREATE INDEX rich ON account (balance)`)
	})
	for range watchers {
		repeat(&opened, func() error { return watchTheTotal(t.Context(), running, db.DB) })
	}
	group.Wait()
	for _, view := range lasting {
		view.check()
		view.Close()
	}
	eventually(t, func() bool { return db.Stats().Shapes == 0 })
	requireNothingHeld(t, db)
	t.Logf("%d commits, %d pairs of views", commits.Load(), opened.Load())
}

// watchTheTotal follows two views that split the accounts between them, for a few steps.
func watchTheTotal(ctx, running context.Context, db *ivm.DB) error {
	split, sum := rand.N(accounts+1), "sum(balance)"
	if rand.N(8) == 0 {
		sum = "sum(balance) + 0 * length(jsonb_group_array(1))"
	}
	low, err := ivm.Watch[int](ctx, db, `SELECT coalesce(sum(balance), 0) FROM account WHERE id < ?`, split)
	if err != nil {
		return err
	}
	defer low.Close()
	high, err := ivm.Watch[int](ctx, db, `SELECT coalesce(`+sum+`, 0) FROM account WHERE id >= ?`, split)
	if err != nil {
		return err
	}
	defer high.Close()
	brief, cancel := context.WithTimeout(running, rand.N(time.Second))
	defer cancel()
	for step, err := range ivm.Together(brief, low, high) {
		if err != nil && errors.Is(err, brief.Err()) {
			break
		} else if err != nil {
			return err
		}
		if total := low.In(step).Rows()[0] + high.In(step).Rows()[0]; total != bankTotal {
			return fmt.Errorf("the total is %d", total)
		}
		time.Sleep(rand.N(100 * time.Millisecond))
	}
	return nil
}
