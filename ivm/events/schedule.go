package events

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/freshet-db/freshet/internal/durable"
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/internal/jobs"
)

// Tick is the data of a schedule's event.
type Tick struct {
	At time.Time `json:"at"` // the boundary that it stands for, which after downtime is long past
}

const (
	maxCatchUp = 64
	clockSlack = time.Minute // a stored time may lie this far ahead with no clock being wrong for long
)

// Every appends a [Tick] to a stream at each interval since the schedule first ran. After downtime it
// appends the first 64 ticks that were missed, and logs that it skips the rest. A new interval starts afresh.
func Every(ctx context.Context, db *ivm.DB, stream string, interval time.Duration, options ...Option) error {
	if interval <= 0 || interval%time.Millisecond != 0 {
		return fmt.Errorf("a schedule's interval must be a positive number of whole milliseconds, not %v", interval)
	}
	return schedule{stream, "every " + interval.String(), func(boundary, t time.Time) time.Time {
		step, at := interval.Milliseconds(), t.UnixMilli() // a Duration could not span a boundary that is centuries off
		past := ((at-boundary.UnixMilli()%step)%step + step) % step
		return time.UnixMilli(at - past + step)
	}}.run(ctx, db, options)
}

// Cron is Every for the times of a cron expression: five fields, or a name such as "@daily". They are in
// UTC, unless it begins with a zone, as in "CRON_TZ=Europe/Paris 0 9 * * MON". A time that the zone's
// clocks skip has no tick, and one that they repeat has two. Sunday is 0, 7 or SUN.
func Cron(ctx context.Context, db *ivm.DB, stream, expression string, options ...Option) error {
	times, err := parseCron(expression)
	if err == nil && times.after(time.Now()).IsZero() {
		err = errors.New("it names no date that exists")
	}
	if err != nil {
		return fmt.Errorf("cron expression %q: %w", expression, err)
	}
	spec := "cron " + strings.Join(strings.Fields(expression), " ")
	return schedule{stream, spec, func(_, t time.Time) time.Time { return times.after(t) }}.run(ctx, db, options)
}

type schedule struct {
	stream, spec string
	// after returns the first boundary after t, given any other. It is zero if there is none.
	after func(boundary, t time.Time) time.Time
}

func (s schedule) run(ctx context.Context, db *ivm.DB, options []Option) error {
	config, err := configure(options)
	if err := errors.Join(durable.CheckName("stream", s.stream), err); err != nil {
		return err
	}
	return jobs.Run(ctx, engine.Of(db), config.job("schedule/"+s.stream), func(ctx context.Context, lease *durable.Lease) error {
		for {
			var next time.Time
			err := lease.Update(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
				next, err = s.tick(ctx, tx, config.clock.Now(), engine.Of(db).Logger())
				return err
			})
			for err == nil && config.clock.Now().Before(next) {
				// A timer knows nothing of a machine that sleeps, or of a clock that is set forward.
				err = config.clock.Sleep(ctx, min(next.Sub(config.clock.Now()), time.Minute))
			}
			if err != nil {
				return err
			}
		}
	})
}

// tick appends the ticks that are due, and moves the schedule to its next boundary.
func (s schedule) tick(ctx context.Context, tx *sql.Tx, now time.Time, log *slog.Logger) (time.Time, error) {
	next, err := s.resume(ctx, tx, now, log)
	if err != nil {
		return next, err
	}
	var ticks []string
	for ; !next.IsZero() && !next.After(now); next = s.after(next, next) {
		if len(ticks) == maxCatchUp {
			log.Warn("freshet: a schedule missed too many ticks, and skips the rest", "stream", s.stream, "from", next, "to", now)
			next = s.after(next, now)
			break
		}
		data, err := json.Marshal(Tick{next.UTC()})
		if err != nil {
			return next, err
		}
		ticks = append(ticks, string(data))
	}
	if next.IsZero() {
		return next, fmt.Errorf("schedule %q has no time within the next nine years", s.stream)
	}
	if _, err := durable.AppendEvents(ctx, tx, s.stream, durable.FromSchedule, now, ticks); err != nil {
		return next, err
	}
	_, err = tx.ExecContext(ctx, `REPLACE INTO main._freshet_schedule VALUES (?, ?, ?)`, s.stream, s.spec, next.UnixMilli())
	return next, err
}

// resume returns the boundary to go on from: the stored one, unless earlier ones are still to come.
func (s schedule) resume(ctx context.Context, tx *sql.Tx, now time.Time, log *slog.Logger) (time.Time, error) {
	var stored time.Time
	err := tx.QueryRowContext(ctx, `SELECT next FROM main._freshet_schedule WHERE name = ? AND spec = ?`, s.stream, s.spec).Scan((*durable.Millis)(&stored))
	if errors.Is(err, sql.ErrNoRows) {
		return s.after(now, now), nil
	} else if err != nil {
		return stored, err
	}
	next := s.after(stored, now)
	if !next.Before(stored) {
		return s.after(stored, stored.Add(-time.Millisecond)), nil // under new rules for its zone, it may be no boundary
	}
	last, err := s.lastTick(ctx, tx)
	if err != nil {
		return stored, err
	}
	if last.Equal(next) || last.After(next) && last.Sub(now) <= clockSlack { // a short step back repeats nothing
		next = s.after(stored, last)
	}
	if !next.Equal(stored) {
		log.Warn("freshet: a schedule was ahead of the clock, and goes on from the present", "stream", s.stream, "was", stored, "next", next)
	}
	return next, nil
}

// lastTick returns the boundary of the stream's last event, or zero if it holds none.
func (s schedule) lastTick(ctx context.Context, tx *sql.Tx) (time.Time, error) {
	found, err := durable.Select(ctx, tx, durable.Streams, scanEvent,
		`SELECT seq, time, data FROM main._freshet_event WHERE stream = ? ORDER BY seq DESC LIMIT 1`, s.stream)
	if len(found) == 0 {
		return time.Time{}, err
	}
	var tick Tick
	err = json.Unmarshal(found[0].Data, &tick)
	return tick.At, err
}
