package events

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

const year = 365 * 24 * time.Hour

func TestAScheduleGoesOnAfterTheClockIsSetBack(t *testing.T) {
	db := open(t)
	pass, stop := every(t, db, time.Hour, year)
	pass(time.Hour)
	stop()
	pass, stop = every(t, db, time.Hour, 10*time.Minute)
	pass(time.Hour)
	assert.Equal(t, []time.Duration{year + time.Hour, time.Hour}, ticks(t, db, 0), "it has kept its phase")
	stop()

	_, err := db.SQL().Exec(`UPDATE _freshet_schedule SET next = ?`, math.MaxInt64)
	require.NoError(t, err)
	pass, _ = every(t, db, time.Hour, 5*time.Hour)
	pass(time.Hour)
	assert.Len(t, ticks(t, db, 2), 1)
}

func TestAShortStepBackRepeatsNoTick(t *testing.T) {
	for interval, count := range map[time.Duration]time.Duration{time.Second: 30, 24 * time.Hour: 1} {
		db := open(t)
		pass, stop := every(t, db, interval, 0)
		pass(count * interval)
		stop()
		pass, _ = every(t, db, interval, interval/2)
		pass(count*interval + interval/2)
		assert.Equal(t, []time.Duration{(count + 1) * interval}, ticks(t, db, int64(count)))
	}
}

func TestCronMendsAStoredBoundaryThatIsWrong(t *testing.T) {
	const day = 24 * time.Hour // the epoch is a Tuesday
	for _, stored := range []time.Duration{day, 10 * day, 100 * year} {
		db, fake := open(t), clockwork.NewFakeClockAt(epoch)
		job := func(ctx context.Context) error { return Cron(ctx, db, "orders", "0 0 * * FRI", at(fake)) }
		stop := background(t, job)
		asleep(t, fake)
		stop()
		_, err := db.SQL().Exec(`UPDATE _freshet_schedule SET next = ?`, epoch.Add(stored).UnixMilli())
		require.NoError(t, err)
		fake = clockwork.NewFakeClockAt(epoch)
		background(t, job)
		asleep(t, fake)
		fake.Advance(4 * day)
		asleep(t, fake)
		assert.Equal(t, []time.Duration{3 * day}, ticks(t, db, 0))
	}
}

func TestARetryWaitsNoLongerThanItsDelay(t *testing.T) {
	db := open(t)
	add(t, db, 1)
	stop := background(t, func(ctx context.Context) error {
		return Consume(ctx, db, mailer, func(context.Context, Event) error { return errors.New("no\x00route\xff") },
			at(clockwork.NewFakeClockAt(epoch.Add(year))))
	})
	reaches(t, db, Status{Lag: 1, Attempts: 1, Error: "no\x00route\xff"})
	stop()

	fake := clockwork.NewFakeClockAt(epoch)
	got, _ := collect(t, db, at(fake))
	asleep(t, fake)
	fake.Advance(time.Second)
	expect(t, got, 1)
}

func TestRetentionPassesTimesThatLieAhead(t *testing.T) {
	var log bytes.Buffer
	ctx, db := t.Context(), openAt(t, ":memory:", ivm.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	add(t, db, trimBatch+5)
	shift := func(by time.Duration, where string) {
		_, err := db.SQL().Exec(`UPDATE _freshet_event SET time = time + ? WHERE `+where, by.Milliseconds())
		require.NoError(t, err)
	}
	shift(year, `seq <= 502 OR seq = 504`)
	deleted, err := Trim(ctx, db, "orders", time.Hour)
	require.NoError(t, err)
	assert.Zero(t, deleted, "they may be recent")
	assert.Contains(t, log.String(), "lies ahead")

	shift(-2*time.Hour, `seq = 503`)
	deleted, err = Trim(ctx, db, "orders", time.Hour)
	require.NoError(t, err)
	assert.EqualValues(t, 503, deleted)
	assert.Equal(t, "504,505", text(t, db, `SELECT group_concat(seq) FROM _freshet_event`))
}
