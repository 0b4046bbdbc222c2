package testkit

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/stream/replay"
	"github.com/freshet-db/freshet/ivm"
)

// restart checks that no view has been rebuilt, that closing them all leaves nothing, and that opening
// them afresh holds just what they held. Plans follow the data, so only those that come out alike count.
func (s *subject) restart(ctx context.Context, tally *Tally) error {
	views, churned := mapped(slices.Collect(s.Views()), func(v *replay.View) stream.Step { return v.Opened }), s.holdings()
	if stats := s.Engine.Stats(); stats.Rebuilds > 0 && !s.clock.wentBack || stats.Reruns > 0 {
		s.Engine.Close() // so that nothing more is logged
		return s.fail("a rebuild", "%d rebuilds and %d reruns\n%s", stats.Rebuilds, stats.Reruns, &s.log)
	}
	for _, view := range views {
		if err := s.run(ctx, stream.Step{Kind: stream.Unwatch, Name: view.Name}); err != nil {
			return err
		}
	}
	if stats := s.Engine.Stats(); stats.Shapes+stats.Stores+stats.Partitions+stats.Held+len(stats.Views) > 0 {
		return s.fail("state left", "%+v", stats)
	}
	spending := s.Engine.Spending()
	if spending.Memory != 0 || spending.Disk != 0 {
		return s.fail("bytes left", "%+v", spending)
	}
	tally.Moves += spending.Moves
	tally.Parallel += s.Engine.Meters().Parallel
	for _, view := range views {
		if err := s.run(ctx, view); err != nil {
			return err
		}
	}
	for shape, fresh := range s.holdings() {
		if held, alike := churned[shape]; alike {
			tally.States++
			if !holdsAlike(held, fresh, 0) {
				return s.fail("state after churn", "%s\nheld  %s\nfresh %s", shape, counts(held), counts(fresh))
			}
		}
	}
	return nil
}

// holdings gives what each operator holds, for each plan and the views that share it.
func (s *subject) holdings() map[string]*ivm.Operator {
	sharing := map[*ivm.Operator][]string{}
	plans := map[*ivm.Operator]string{}
	for _, view := range s.db.Stats().Views {
		sharing[view.Root], plans[view.Root] = append(sharing[view.Root], fmt.Sprintln(view.Query, view.Args)), drawing(view.Root)
	}
	holdings := map[string]*ivm.Operator{}
	for root, views := range sharing {
		slices.Sort(views)
		holdings[fmt.Sprint(views, plans[root])] = root
	}
	return holdings
}

// holdsAlike reports whether two operators and their inputs hold the same, but for some slack. A Take has the
// margin of its offset. A ReadAhead has the rows that it may have read ahead, each of which its source may note twice.
// A Threshold may hold each row a second time, and a source that counts blocks keeps what has moved out of them.
func holdsAlike(a, b *ivm.Operator, slack int) bool {
	if a.Name == "ReadAhead" {
		ahead, _ := strconv.Atoi(a.Detail) // no number, no slack
		slack = ahead * a.Partitions
	}
	if _, margin, ok := strings.Cut(a.Detail, " with a margin of "); ok && a.Name == "Take" {
		rows, _ := strconv.Atoi(margin)
		return a.Partitions == b.Partitions && max(a.Held-b.Held, b.Held-a.Held) <= 2*rows*a.Partitions && holdsAlike(a.Inputs[0], b.Inputs[0], 0)
	}
	if strings.Contains(a.Detail, "counted in blocks") {
		return a.Partitions == b.Partitions
	}
	own := slack
	if a.Name == "Threshold" {
		own += min(a.Held, b.Held)
	}
	if a.Partitions != b.Partitions || max(a.Held-b.Held, b.Held-a.Held) > own {
		return false
	}
	if a.Name == "ReadAhead" {
		slack = 2 * max(a.Held-b.Held, b.Held-a.Held)
	}
	return slices.EqualFunc(a.Inputs, b.Inputs, func(a, b *ivm.Operator) bool { return holdsAlike(a, b, slack) })
}

// drawing leaves out the figures, which follow a view's past.
func drawing(o *ivm.Operator) string {
	return fmt.Sprintf("%s %s(%s)", o.Name, o.Detail, clause("", mapped(o.Inputs, drawing), ", "))
}

func counts(o *ivm.Operator) string {
	return fmt.Sprintf("%s(%d in %d%s)", o.Name, o.Held, o.Partitions, clause(": ", mapped(o.Inputs, counts), ", "))
}
