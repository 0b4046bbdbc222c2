package goals

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/bench/measure"
	"github.com/freshet-db/freshet/bench/workload"
	"github.com/freshet-db/freshet/internal/stream"
)

// route readies some transactions for one interface, and returns what makes the ith of them.
type route func(ctx context.Context, s *measure.Session, steps []stream.Step) (write func(i int) error, err error)

func (b *Bench) interfaces(ctx context.Context) error {
	for _, setup := range []measure.Setup{inMemory, unsynced} {
		for _, w := range []workload.Workload{workload.Nested, workload.Bulk} {
			script := scriptOf(w, b.sizeFor(setup))
			names := []string{"`Apply` with structs", "`freshet replay`, decoding included"}
			sides := []side{playing(ctx, setup, script), through(ctx, setup, script, byApply), through(ctx, setup, script, byReplay)}
			if setup.File {
				names, sides = append(names, "database/sql, prepared"), append(sides, through(ctx, setup, script, bySQL))
			}
			times, err := medians(b.Runs, sides...)
			if err != nil {
				return err
			}
			for i, name := range names {
				b.note(fmt.Sprintf("%s, %s: %s, against the engine's own time", w.Name, setup.Store(), name), against(times[i+1], times[0]))
			}
		}
	}
	return nil
}

func through(ctx context.Context, setup measure.Setup, script func() *workload.Script, ready route) side {
	return func() (time.Duration, error) {
		script := script()
		s, err := measure.Warmed(ctx, setup, script)
		if err != nil {
			return 0, err
		}
		defer s.Close()
		write, err := ready(ctx, s, script.Timed)
		if err != nil {
			return 0, err
		}
		cost, err := measure.Time(ctx, len(script.Timed), func() (err error) {
			for i := 0; i < len(script.Timed) && err == nil; i++ {
				err = write(i)
			}
			return err
		})
		return cost.Time, err
	}
}

func byApply(ctx context.Context, s *measure.Session, steps []stream.Step) (func(int) error, error) {
	transactions := typed(steps)
	return func(i int) error { return apply(ctx, s.DB, transactions[i]) }, nil
}

func byReplay(ctx context.Context, s *measure.Session, steps []stream.Step) (func(int) error, error) {
	var text bytes.Buffer
	err := workload.Write(&text, steps)
	decoder := stream.NewDecoder(&text)
	return func(int) error {
		step, err := decoder.Next()
		if err != nil {
			return err
		}
		return s.Run(ctx, &step)
	}, err
}

func bySQL(ctx context.Context, s *measure.Session, steps []stream.Step) (func(int) error, error) {
	conn, err := measure.Connect(ctx, s.DB.SQL())
	return func(i int) error {
		err := errors.Join(conn.Apply(ctx, steps[i:i+1]), s.Engine.Sync(ctx))
		if err != nil || i == len(steps)-1 {
			return errors.Join(err, conn.Close())
		}
		return nil
	}, err
}
