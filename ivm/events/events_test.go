package events

import (
	"context"
	"database/sql"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

func TestEventsAreSeenOnlyOnceCommitted(t *testing.T) {
	ctx, db := t.Context(), open(t)
	for _, commit := range []bool{false, false, true} { // the first rollback takes the tables with it
		tx, err := db.SQL().Begin()
		require.NoError(t, err)
		last, err := Append(ctx, tx, "orders", json.RawMessage(` {"a": 1.0}`), json.RawMessage(`2`))
		require.NoError(t, err)
		assert.EqualValues(t, 2, last)
		_, err = Append(ctx, tx, "orders", json.RawMessage(`3`), json.RawMessage(`{`))
		assert.ErrorIs(t, err, ErrInvalidJSON)
		seen, err := Read(ctx, db, "orders", 0, 10)
		require.NoError(t, err)
		assert.Empty(t, seen)
		if commit {
			require.NoError(t, tx.Commit())
		} else {
			require.NoError(t, tx.Rollback())
		}
	}
	seen, err := Read(ctx, db, "orders", 0, 10)
	require.NoError(t, err)
	require.Len(t, seen, 2)
	assert.Equal(t, ` {"a": 1.0}`, string(seen[0].Data))
}

func TestConcurrentAppendsAreNumberedWithoutGaps(t *testing.T) {
	db := open(t)
	add(t, db, 0)
	var writers sync.WaitGroup
	defer writers.Wait()
	for range 10 {
		writers.Go(func() { add(t, db, 3) })
	}
	var last int64
	for e, err := range Follow(t.Context(), db, "orders", 0) {
		require.NoError(t, err)
		require.Equal(t, last+1, e.Seq)
		if last++; last == 30 {
			break
		}
	}
	assert.EqualValues(t, 30, last)
}

func TestNoWorkIsAnEmptyResult(t *testing.T) {
	ctx, db := t.Context(), open(t)
	empty := func(result any, err error) {
		t.Helper()
		assert.NoError(t, err)
		assert.Empty(t, result)
	}
	for _, tables := range []string{"0", "1"} {
		empty(Read(ctx, db, "other", 0, 1))
		empty(Consumers(ctx, db))
		empty(DeadLetters(ctx, db, mailer, 0, 1))
		empty(Trim(ctx, db, "orders", time.Hour))
		assert.Equal(t, tables, text(t, db, `SELECT count(*) > 0 FROM sqlite_schema`), "reading creates nothing")
		add(t, db, 1)
	}
}

func TestBadInput(t *testing.T) {
	ctx, db := t.Context(), open(t)
	for _, name := range []string{"", " ", "_freshet", "_Freshet_x", "a\tb", strings.Repeat("n", 256)} {
		assert.ErrorIs(t, db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
			_, err := Append(ctx, tx, name)
			return err
		}), ErrInvalidName)
		for _, c := range []Consumer{{name, "n"}, {"s", name}} {
			assert.ErrorIs(t, Consume(ctx, db, c, nil), ErrInvalidName)
			assert.ErrorIs(t, Seek(ctx, db, c, 0), ErrInvalidName)
			assert.ErrorIs(t, Retry(ctx, db, c, 1), ErrInvalidName)
		}
		assert.ErrorIs(t, Every(ctx, db, name, time.Second), ErrInvalidName)
	}
	for _, d := range []time.Duration{0, -time.Second} {
		for _, option := range []Option{Lifetime(d), Backoff(d), Attempts(int(d))} {
			assert.ErrorContains(t, ConsumeTx(ctx, db, mailer, nil, option), "positive")
		}
		assert.ErrorContains(t, Every(ctx, db, "ticks", d), "positive")
		assert.ErrorContains(t, Every(ctx, db, "ticks", time.Second, Lifetime(d)), "positive")
		_, err := Trim(ctx, db, "orders", d)
		assert.ErrorContains(t, err, "positive")
	}
	for _, expression := range []string{"", "* * *", "61 * * * *", "0 0 30 2 *", "TZ=UTC", "CRON_TZ=Nowhere @daily", "@every 0s"} {
		assert.ErrorContains(t, Cron(ctx, db, "ticks", expression), "cron expression")
	}
	for _, err := range Follow(ctx, db, "missing", 0) {
		assert.ErrorIs(t, err, ErrNotFound)
	}
	assert.Equal(t, "0", text(t, db, `SELECT count(*) FROM sqlite_schema`))

	memory, err := ivm.OpenMemory(ctx, `CREATE TABLE t (id INTEGER PRIMARY KEY)`)
	require.NoError(t, err)
	defer memory.Close()
	assert.ErrorIs(t, Consume(ctx, memory, mailer, nil), ivm.ErrNoSQL)
}

func TestRetention(t *testing.T) {
	ctx, db := t.Context(), open(t)
	add(t, db, 1)
	require.NoError(t, Seek(ctx, db, mailer, 1))
	add(t, db, trimBatch+9)
	_, err := db.SQL().Exec(`UPDATE _freshet_event SET time = time - 7200000 WHERE seq <> 508;
		CREATE TABLE steps (size); CREATE TRIGGER note AFTER UPDATE OF trimmed ON _freshet_stream
		BEGIN INSERT INTO steps VALUES (new.trimmed - old.trimmed); END`)
	require.NoError(t, err)
	deleted, err := Trim(ctx, db, "orders", time.Hour)
	require.NoError(t, err)
	assert.EqualValues(t, 507, deleted, "it stops at the first recent event, and leaves no hole")
	assert.Equal(t, "500,7", text(t, db, `SELECT group_concat(size) FROM steps`))

	assert.ErrorIs(t, Consume(ctx, db, mailer, nil), ErrBehind)
	reaches(t, db, Status{Offset: 1, Lag: 509, Behind: true})
	assert.ErrorContains(t, Seek(ctx, db, mailer, 506), "from 507 to 510")
	assert.ErrorContains(t, Seek(ctx, db, mailer, 511), "from 507 to 510")
	require.NoError(t, Seek(ctx, db, mailer, 508))
	got, stop := collect(t, db)
	expect(t, got, 509, 510)
	assert.ErrorIs(t, Seek(ctx, db, mailer, 508), ErrRunning)
	assert.ErrorIs(t, Forget(ctx, db, mailer), ErrRunning)
	stop()

	require.NoError(t, Forget(ctx, db, mailer))
	got, stop = collect(t, db)
	expect(t, got, 508, 509, 510) // a new consumer begins with what there is
	stop()

	_, err = trim(ctx, db, "orders", time.Now().Add(time.Hour))
	require.NoError(t, err)
	_, err = Read(ctx, db, "orders", 509, 1)
	assert.ErrorIs(t, err, ErrBehind, "an emptied stream does not pass for one with nothing new")
	add(t, db, 1)
	got, _ = collect(t, db)
	expect(t, got, 511)
}
