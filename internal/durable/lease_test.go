package durable

import (
	"context"
	"database/sql"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/freshet-db/freshet/storage/sqlitedb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const lifetime = 30 * time.Second

func open(t *testing.T) *sqlitedb.DB {
	db, err := sqlitedb.Open(t.Context(), sqlitedb.Memory, sqlitedb.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

// process wants a lease, and holds it until it is stopped. Its time stands still unless it is advanced.
type process struct {
	time *clockwork.FakeClock
	got  chan *Lease
	done chan error
	stop context.CancelFunc
}

func start(t *testing.T, db *sqlitedb.DB, now time.Time) *process {
	ctx, stop := context.WithCancel(t.Context())
	p := &process{clockwork.NewFakeClockAt(now), make(chan *Lease, 1), make(chan error, 1), stop}
	go func() {
		defer close(p.done)
		p.done <- Job{Name: "job", Lifetime: lifetime, Clock: NewClock(p.time)}.Run(ctx, db, func(ctx context.Context, l *Lease) error {
			p.got <- l
			<-ctx.Done()
			return ctx.Err()
		})
	}()
	t.Cleanup(func() {
		for range p.done {
		}
	})
	return p
}

// pass lets one renewal happen.
func (p *process) pass(t *testing.T) {
	require.NoError(t, p.time.BlockUntilContext(t.Context(), 1))
	p.time.Advance(lifetime / 3)
}

func nothing(context.Context, *sql.Tx) error { return nil }

func TestOneHolderUntilACleanStop(t *testing.T) {
	db := open(t)
	first := start(t, db, time.Now())
	held := <-first.got
	for range 9 {
		first.pass(t)
	}
	require.NoError(t, first.time.BlockUntilContext(t.Context(), 1))

	conn, err := db.Connect()
	require.NoError(t, err)
	defer conn.Close()
	before, err := conn.Value(`PRAGMA data_version`)
	require.NoError(t, err)
	second := start(t, db, first.time.Now())
	time.Sleep(3 * pollEvery)
	assert.Empty(t, second.got, "three lifetimes on, renewal has kept it")
	after, err := conn.Value(`PRAGMA data_version`)
	require.NoError(t, err)
	assert.Equal(t, before, after, "waiting writes nothing")
	assert.NoError(t, held.Update(t.Context(), nothing))

	first.stop()
	assert.ErrorIs(t, <-first.done, context.Canceled)
	assert.NoError(t, (<-second.got).Update(t.Context(), nothing), "it was released, with no time passing")
}

func TestAStalledHolderIsTakenOverAndFenced(t *testing.T) {
	db, now := open(t), time.Now()
	stalled := start(t, db, now)
	old := <-stalled.got
	successor := <-start(t, db, now.Add(lifetime)).got

	assert.ErrorIs(t, old.Update(t.Context(), func(context.Context, *sql.Tx) error {
		t.Error("the old holder got to write")
		return nil
	}), ErrLeadershipLost)
	stalled.pass(t)
	assert.ErrorIs(t, <-stalled.done, ErrLeadershipLost)
	assert.NoError(t, successor.Update(t.Context(), nothing), "the old holder has not released the new one's lease")
}

func TestALongTransactionRenewsTheLease(t *testing.T) {
	db := open(t)
	held := <-start(t, db, time.Now()).got
	slow, fake := *held, clockwork.NewFakeClock() // the same lease, on a clock that wakes no renewal
	slow.job.Clock = NewClock(fake)
	require.NoError(t, slow.Update(t.Context(), func(context.Context, *sql.Tx) error {
		fake.Advance(2 * lifetime)
		return nil
	}))
	assert.ErrorIs(t, (&observer{job: slow.job}).vacant(t.Context(), db.SQL()), ErrRunning)
}

func TestWhileStopped(t *testing.T) {
	db, now := open(t), time.Now()
	forget := func(at time.Time) error {
		return WhileStopped(t.Context(), db, "job", NewClock(clockwork.NewFakeClockAt(at)), nothing)
	}
	require.NoError(t, forget(now))
	held := <-start(t, db, now).got
	assert.ErrorIs(t, forget(now), ErrRunning)
	assert.NoError(t, forget(now.Add(lifetime)))
	assert.ErrorIs(t, held.Update(t.Context(), nothing), ErrLeadershipLost)
}

func TestALeaseFarAheadRunsOutUnlessRenewed(t *testing.T) {
	db, now := open(t), time.Now()
	ahead := start(t, db, now.AddDate(100, 0, 0))
	old := <-ahead.got
	fake := clockwork.NewFakeClockAt(now)
	o := &observer{job: Job{Name: "job", Lifetime: time.Millisecond, Clock: NewClock(fake)}} // the holder's lifetime is the one that counts
	for range 3 {
		require.ErrorIs(t, o.vacant(t.Context(), db.SQL()), ErrRunning)
		fake.Advance(lifetime - time.Millisecond)
		require.ErrorIs(t, o.vacant(t.Context(), db.SQL()), ErrRunning)
		ahead.pass(t)
		require.NoError(t, ahead.time.BlockUntilContext(t.Context(), 1))
	}

	successor := start(t, db, now)
	require.Eventually(t, func() bool {
		successor.time.Advance(lifetime)
		return len(successor.got) == 1
	}, time.Minute, 10*time.Millisecond)
	assert.ErrorIs(t, old.Update(t.Context(), nothing), ErrLeadershipLost)
	assert.NoError(t, (<-successor.got).Update(t.Context(), nothing))
}

func TestALeaseFarAheadThatTellsNoLifetime(t *testing.T) {
	db := open(t)
	require.NoError(t, Install(t.Context(), db, Leases))
	_, err := db.SQL().Exec(`INSERT INTO _freshet_lease VALUES ('job', 'GONE', 9223372036854775807)`)
	require.NoError(t, err)
	var log strings.Builder
	job := Job{Name: "job", Lifetime: 10 * time.Millisecond, Log: slog.New(slog.NewTextHandler(&log, nil))}
	assert.NoError(t, job.Run(t.Context(), db, func(ctx context.Context, l *Lease) error { return l.Update(ctx, nothing) }))
	assert.Equal(t, 1, strings.Count(log.String(), "ahead of this clock"))
}

func TestWhileStoppedTellsALiveLeaseFarAheadFromADeadOne(t *testing.T) {
	db := open(t)
	ahead := start(t, db, time.Now().AddDate(1, 0, 0))
	held := <-ahead.got
	outcome := func(meanwhile func(*clockwork.FakeClock)) error {
		fake, done := clockwork.NewFakeClock(), make(chan error, 1)
		go func() { done <- WhileStopped(t.Context(), db, "job", NewClock(fake), nothing) }()
		for len(done) == 0 {
			meanwhile(fake)
			time.Sleep(10 * time.Millisecond)
		}
		return <-done
	}
	assert.ErrorIs(t, outcome(func(*clockwork.FakeClock) { ahead.pass(t) }), ErrRunning)
	require.NoError(t, ahead.time.BlockUntilContext(t.Context(), 1))
	assert.NoError(t, outcome(func(fake *clockwork.FakeClock) { fake.Advance(lifetime) }))
	assert.ErrorIs(t, held.Update(t.Context(), nothing), ErrLeadershipLost)
}

func TestLifetimeMustBePositive(t *testing.T) {
	for _, d := range []time.Duration{0, -time.Second} {
		assert.ErrorContains(t, Job{Name: "job", Lifetime: d}.Run(t.Context(), open(t), nil), "lifetime must be positive")
	}
}
