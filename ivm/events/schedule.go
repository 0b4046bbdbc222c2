package events

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/format"
	"github.com/freshet-db/freshet/internal/job"
	"github.com/freshet-db/freshet/internal/journal"
	"github.com/freshet-db/freshet/ivm"
)

// Tick is the data of a schedule's event.
type Tick struct {
	At time.Time `json:"at"` // the boundary that it stands for, which after downtime is long past
}

const maxCatchUp = 64

// Every appends a [Tick] to a stream at each interval since the schedule first ran. After downtime it
// appends the first 64 ticks that were missed, and skips the rest. A new interval starts afresh.
func Every(ctx context.Context, db *ivm.DB, stream string, interval time.Duration, options ...Option) error {
	if interval <= 0 || interval%time.Millisecond != 0 {
		return fmt.Errorf("a schedule's interval must be a positive number of whole milliseconds, not %v", interval)
	}
	return schedule{stream, "every " + interval.String(), func(boundary, t time.Time) time.Time {
		return boundary.Add(t.Sub(boundary).Truncate(interval)).Add(interval)
	}}.run(ctx, db, options)
}

// Cron is Every for the times of a cron expression: five fields, or a name such as "@daily". They are in
// UTC, unless it begins with a zone, as in "CRON_TZ=Europe/Paris 0 9 * * MON".
func Cron(ctx context.Context, db *ivm.DB, stream, expression string, options ...Option) error {
	spec := strings.Join(strings.Fields(expression), " ")
	if strings.Contains(spec, "=") && !strings.Contains(spec, " ") { // the parser panics on it
		return fmt.Errorf("cron expression %q: it has a zone and no fields", expression)
	}
	parsed, err := cron.ParseStandard(spec)
	if _, ok := parsed.(cron.ConstantDelaySchedule); ok {
		err = errors.New("use Every for an interval")
	} else if err == nil && parsed.Next(time.Now().UTC()).IsZero() {
		err = errors.New("it names no date that exists")
	}
	if err != nil {
		return fmt.Errorf("cron expression %q: %w", expression, err)
	}
	return schedule{stream, "cron " + spec, func(_, t time.Time) time.Time { return parsed.Next(t.UTC()) }}.run(ctx, db, options)
}

type schedule struct {
	stream, spec string
	// after returns the first boundary after t, given one that is no later than t. It is zero if there is none.
	after func(boundary, t time.Time) time.Time
}

func (s schedule) run(ctx context.Context, db *ivm.DB, options []Option) error {
	config, err := configure(options)
	if err = errors.Join(format.CheckName("stream", s.stream), err); err != nil {
		return err
	}
	return job.Run(ctx, (*engine.Engine)(db), config.terms("schedule/"+s.stream), []format.Part{format.Streams}, func(ctx context.Context, j job.Job) error {
		for {
			var next time.Time
			err := j.Update(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
				next, err = s.tick(ctx, tx, config.clock.Now())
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
func (s schedule) tick(ctx context.Context, tx *sql.Tx, now time.Time) (next time.Time, err error) {
	err = tx.QueryRowContext(ctx, `SELECT next FROM main._freshet_schedule WHERE name = ? AND spec = ?`, s.stream, s.spec).Scan((*format.Time)(&next))
	if errors.Is(err, sql.ErrNoRows) {
		next = s.after(now.Truncate(time.Millisecond), now)
	} else if err != nil {
		return next, err
	}
	var ticks []string
	for ; !next.IsZero() && !next.After(now); next = s.after(next, next) {
		if len(ticks) == maxCatchUp {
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
		return next, fmt.Errorf("schedule %q has no time within the next five years", s.stream)
	}
	if _, err := journal.Append(ctx, tx, s.stream, journal.Schedule, now, ticks); err != nil {
		return next, err
	}
	_, err = tx.ExecContext(ctx, `REPLACE INTO main._freshet_schedule VALUES (?, ?, ?)`, s.stream, s.spec, next.UnixMilli())
	return next, err
}
