package events

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

func TestAConsumerIsWokenAndResumes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.db")
	db, other := openAt(t, path), openAt(t, path)
	got, stop := collect(t, db, at(clockwork.NewFakeClock())) // no timer of its own ever fires
	reaches(t, db, Status{})

	tx, err := db.SQL().Begin()
	require.NoError(t, err)
	_, err = Append(t.Context(), tx, "orders", json.RawMessage(`1`))
	require.NoError(t, err)
	require.NoError(t, tx.Commit())
	expect(t, got, 1)
	add(t, other, 2)
	expect(t, got, 2, 3)
	stop()

	add(t, db, 2)
	reaches(t, db, Status{Offset: 3, Lag: 2})
	got, _ = collect(t, other)
	expect(t, got, 4, 5)
}

func TestIdleJobsWriteNothing(t *testing.T) {
	db, fake := open(t), clockwork.NewFakeClock()
	background(t, func(ctx context.Context) error { return Every(ctx, db, "ticks", time.Hour, at(fake)) })
	asleep(t, fake)
	collect(t, db, Lifetime(forever))
	collect(t, db, Lifetime(forever))
	add(t, db, 1)
	reaches(t, db, Status{Offset: 1})

	conn, err := db.SQL().Conn(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	version := func() (v int) {
		assert.NoError(t, conn.QueryRowContext(t.Context(), `PRAGMA data_version`).Scan(&v))
		return v
	}
	assert.Eventually(t, func() bool { // the engine may still be adding its triggers
		before := version()
		fake.Advance(time.Minute)
		time.Sleep(300 * time.Millisecond)
		return version() == before
	}, patience, time.Millisecond)
}

func TestClosingTheDatabaseStopsCleanly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.db")
	db := openAt(t, path)
	add(t, db, 3)
	got, done := make(chan int64, 3), make(chan error)
	go func() {
		done <- Consume(t.Context(), db, mailer, func(ctx context.Context, e Event) error {
			if got <- e.Seq; e.Seq == 2 {
				<-ctx.Done()
			}
			return ctx.Err()
		}, Lifetime(forever), Attempts(1))
	}()
	expect(t, got, 1, 2)
	require.NoError(t, db.Close())
	assert.ErrorIs(t, <-done, ivm.ErrClosed)

	got, _ = collect(t, openAt(t, path))
	expect(t, got, 2, 3) // the lease is free, 1 is saved, and 2 has not failed
}

func TestAnOldHolderCommitsNothing(t *testing.T) {
	db := open(t)
	add(t, db, 2)
	stalled, wake, done := make(chan int64, 2), make(chan struct{}), make(chan error)
	go func() {
		done <- Consume(t.Context(), db, mailer, func(_ context.Context, e Event) error {
			stalled <- e.Seq
			<-wake
			return nil
		}, at(clockwork.NewFakeClockAt(epoch)))
	}()
	expect(t, stalled, 1)
	got, _ := collect(t, db, at(clockwork.NewFakeClockAt(epoch.Add(forever))))
	expect(t, got, 1, 2)
	add(t, db, 1)
	reaches(t, db, Status{Offset: 3})
	close(wake)
	assert.ErrorIs(t, <-done, ErrLeadershipLost)
	reaches(t, db, Status{Offset: 3})
}

func TestDelays(t *testing.T) {
	for attempt, full := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 12: 2048 * time.Second, 13: time.Hour, 64: time.Hour, 1000: time.Hour} {
		c := config{base: time.Second, random: func(int64) int64 { return 0 }}
		assert.Equal(t, full, c.delay(attempt))
		c.random = func(n int64) int64 { return n - 1 }
		assert.Equal(t, full/2, c.delay(attempt))
	}
	assert.LessOrEqual(t, config{base: 1 << 62, random: rand.Int64N}.delay(3), time.Hour)
}

func TestRetriesAndDeadLetters(t *testing.T) {
	ctx, db := t.Context(), open(t)
	add(t, db, 3)
	var mended atomic.Bool
	got := make(chan int64, 100)
	start := func(now time.Time) (*clockwork.FakeClock, func()) {
		fake := clockwork.NewFakeClockAt(now)
		return fake, background(t, func(ctx context.Context) error {
			return Consume(ctx, db, mailer, func(_ context.Context, e Event) error {
				if got <- e.Seq; e.Seq == 2 && !mended.Load() {
					return errors.New("no route")
				}
				return nil
			}, at(fake), Attempts(3), Backoff(time.Minute))
		})
	}
	waits := func(fake *clockwork.FakeClock, d time.Duration) {
		asleep(t, fake)
		fake.Advance(d - time.Millisecond)
		asleep(t, fake)
		require.Empty(t, got)
		fake.Advance(time.Millisecond)
	}
	fake, stop := start(epoch)
	expect(t, got, 1, 2)
	waits(fake, time.Minute)
	expect(t, got, 2)
	reaches(t, db, Status{Offset: 1, Lag: 2, Attempts: 2, Error: "no route"})
	stop()

	fake, _ = start(epoch.Add(time.Minute + 30*time.Second)) // the count and the delay outlast a restart
	waits(fake, 90*time.Second)
	expect(t, got, 2, 3)
	reaches(t, db, Status{Offset: 3, DeadLetters: 1})
	original, err := Read(ctx, db, "orders", 1, 1)
	require.NoError(t, err)
	_, err = trim(ctx, db, "orders", time.Now().Add(time.Hour))
	require.NoError(t, err)
	hasLetter := func(attempts int) {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			letters, err := DeadLetters(ctx, db, mailer, 0, 10)
			require.NoError(t, err)
			require.Equal(t, []DeadLetter{{original[0], attempts, "no route", epoch.Add(3 * time.Minute), false}}, letters)
		}, patience, time.Millisecond)
	}
	hasLetter(3)

	assert.ErrorIs(t, Retry(ctx, db, mailer, 1), ErrNotFound)
	require.NoError(t, Retry(ctx, db, mailer, 2))
	expect(t, got, 2)
	hasLetter(4)
	mended.Store(true)
	require.NoError(t, Retry(ctx, db, mailer, 2))
	expect(t, got, 2)
	reaches(t, db, Status{Offset: 3})
}

func TestEffectsHappenExactlyOnce(t *testing.T) {
	ctx, db := t.Context(), open(t)
	require.NoError(t, db.Define(ctx, `CREATE TABLE done (seq); CREATE TABLE parent (id INTEGER PRIMARY KEY);
		CREATE TABLE child (id REFERENCES parent DEFERRABLE INITIALLY DEFERRED)`))
	add(t, db, 9)
	var failures [10]atomic.Int32
	background(t, func(ctx context.Context) error {
		return ConsumeTx(ctx, db, mailer, func(ctx context.Context, tx *sql.Tx, e Event) error {
			_, err := tx.ExecContext(ctx, `INSERT INTO done VALUES (?)`, e.Seq)
			switch {
			case e.Seq == 2 && failures[2].Add(1) == 1:
				return errors.New("passing")
			case e.Seq == 4 && failures[4].Add(1) <= 2:
				return errors.New("lasting")
			case e.Seq == 6:
				panic("poison")
			case e.Seq == 8: // only the commit finds this out
				_, err = tx.ExecContext(ctx, `INSERT INTO child VALUES (1)`)
			}
			return err
		}, Attempts(2), Backoff(time.Microsecond))
	})
	reaches(t, db, Status{Offset: 9, DeadLetters: 3})
	assert.Equal(t, "1,2,3,5,7,9", text(t, db, `SELECT group_concat(seq) FROM done`))
	letters, err := DeadLetters(ctx, db, mailer, 0, 10)
	require.NoError(t, err)
	assert.Equal(t, "lasting", letters[0].Error)
	assert.Contains(t, letters[1].Error, "panic: poison")
	assert.Contains(t, letters[2].Error, "FOREIGN KEY")

	require.NoError(t, Retry(ctx, db, mailer, 4))
	reaches(t, db, Status{Offset: 9, DeadLetters: 2})
	assert.Equal(t, "1,2,3,5,7,9,4", text(t, db, `SELECT group_concat(seq) FROM done`))
}

// BenchmarkConsume is events a second on a file with the default durability. In "live", they are being
// appended meanwhile, 1,000 to a transaction; otherwise they are waiting.
func BenchmarkConsume(b *testing.B) {
	const batch = 1000
	atLeastOnce := func(ctx context.Context, db *ivm.DB) error {
		return Consume(ctx, db, mailer, func(context.Context, Event) error { return nil })
	}
	exactlyOnce := func(ctx context.Context, db *ivm.DB) error {
		return ConsumeTx(ctx, db, mailer, func(ctx context.Context, tx *sql.Tx, e Event) error {
			_, err := tx.ExecContext(ctx, `INSERT INTO done VALUES (?)`, e.Seq)
			return err
		})
	}
	for _, c := range []struct {
		name    string
		consume func(context.Context, *ivm.DB) error
		live    bool
	}{{"at-least-once", atLeastOnce, false}, {"exactly-once", exactlyOnce, false}, {"at-least-once-live", atLeastOnce, true}, {"exactly-once-live", exactlyOnce, true}} {
		b.Run(c.name, func(b *testing.B) {
			db := openAt(b, filepath.Join(b.TempDir(), "app.db"), ivm.Synchronous("FULL"))
			require.NoError(b, db.Define(b.Context(), `CREATE TABLE done (seq INTEGER PRIMARY KEY)`))
			produce := func() {
				for left := b.N; left > 0; left -= batch {
					add(b, db, min(left, batch))
				}
			}
			if !c.live {
				produce()
			}
			b.ResetTimer()
			background(b, func(ctx context.Context) error { return c.consume(ctx, db) })
			if c.live {
				produce()
			}
			reaches(b, db, Status{Offset: int64(b.N)})
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
