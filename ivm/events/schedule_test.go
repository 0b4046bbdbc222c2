package events

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"log/slog"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

// ticks returns the boundaries of the ticks after a number, as times since the epoch.
func ticks(t *testing.T, db *ivm.DB, after int64) (times []time.Duration) {
	events, err := Read(t.Context(), db, "orders", after, 1000)
	require.NoError(t, err)
	for _, e := range events {
		var tick Tick
		require.NoError(t, json.Unmarshal(e.Data, &tick))
		times = append(times, tick.At.Sub(epoch))
	}
	return times
}

// every starts a schedule some time after the epoch, and waits until it has caught up.
func every(t *testing.T, db *ivm.DB, interval, since time.Duration) (pass func(time.Duration), stop func()) {
	fake := clockwork.NewFakeClockAt(epoch.Add(since))
	stop = background(t, func(ctx context.Context) error { return Every(ctx, db, "orders", interval, at(fake)) })
	asleep(t, fake)
	return func(d time.Duration) { fake.Advance(d); asleep(t, fake) }, stop
}

func TestEvery(t *testing.T) {
	db := open(t)
	pass, stop := every(t, db, time.Hour, 0)
	pass(time.Hour - time.Millisecond)
	assert.Empty(t, ticks(t, db, 0))
	pass(time.Millisecond)
	pass(90 * time.Minute)
	assert.Equal(t, []time.Duration{time.Hour, 2 * time.Hour}, ticks(t, db, 0))
	got, _ := collect(t, db)
	expect(t, got, 1, 2)
	stop()

	pass, stop = every(t, db, time.Hour, 1000*time.Hour+time.Minute)
	missed := ticks(t, db, 2)
	require.Len(t, missed, 64)
	assert.Equal(t, []time.Duration{3 * time.Hour, 66 * time.Hour}, []time.Duration{missed[0], missed[63]})
	pass(time.Hour)
	assert.Equal(t, []time.Duration{1001 * time.Hour}, ticks(t, db, 66), "it has skipped ahead, and kept its phase")
	stop()

	pass, _ = every(t, db, time.Minute, 2000*time.Hour)
	pass(time.Minute)
	assert.Equal(t, []time.Duration{2000*time.Hour + time.Minute}, ticks(t, db, 67), "a new interval starts afresh")
}

func TestSkippedTicksAreLogged(t *testing.T) {
	var log bytes.Buffer
	db := openAt(t, ":memory:", ivm.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	pass, stop := every(t, db, time.Hour, 0)
	pass(maxCatchUp * time.Hour)
	stop()
	assert.NotContains(t, log.String(), "skips")

	_, stop = every(t, db, time.Hour, 1000*time.Hour)
	stop()
	assert.Contains(t, log.String(), "skips the rest")
}

func TestATickCommitsWithItsBoundary(t *testing.T) {
	db := open(t)
	_, stop := every(t, db, time.Hour, 0)
	stop()
	require.NoError(t, db.Define(t.Context(), `CREATE TRIGGER fault BEFORE INSERT ON _freshet_schedule BEGIN SELECT raise(ABORT, 'fault'); END`))
	assert.ErrorContains(t, Every(t.Context(), db, "orders", time.Hour, at(clockwork.NewFakeClockAt(epoch.Add(time.Hour)))), "fault")
	assert.Empty(t, ticks(t, db, 0))

	require.NoError(t, db.Define(t.Context(), `DROP TRIGGER fault`))
	every(t, db, time.Hour, time.Hour)
	assert.Equal(t, []time.Duration{time.Hour}, ticks(t, db, 0))
}

func TestCron(t *testing.T) {
	for expression, want := range map[string][]time.Duration{
		" 30\t9 * * * ":                  {9*time.Hour + 30*time.Minute, 33*time.Hour + 30*time.Minute},
		"CRON_TZ=Europe/Paris 0 9 * * *": {8 * time.Hour, 32 * time.Hour},
		"@daily":                         {24 * time.Hour, 48 * time.Hour},
	} {
		db, fake := open(t), clockwork.NewFakeClockAt(epoch.In(time.FixedZone("local", 5*3600)))
		background(t, func(ctx context.Context) error { return Cron(ctx, db, "orders", expression, at(fake)) })
		asleep(t, fake)
		fake.Advance(48 * time.Hour)
		asleep(t, fake)
		assert.Equal(t, want, ticks(t, db, 0), expression)
	}
}

func TestAStreamHasOneKindOfWriter(t *testing.T) {
	db := open(t)
	every(t, db, time.Hour, 0)
	require.NoError(t, db.Update(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
		_, err := Append(ctx, tx, "orders", json.RawMessage(`1`))
		assert.ErrorIs(t, err, ErrStreamTaken)
		return nil
	}))
	streams, err := Streams(t.Context(), db)
	require.NoError(t, err)
	assert.Equal(t, []Stream{{Name: "orders", Source: "schedule"}}, streams)
}
