package testkit

import (
	"context"
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/stream/replay"
	"github.com/freshet-db/freshet/ivm"
)

// restart checks that no view has been rebuilt, that closing them all leaves nothing, and that opening
// them afresh holds just what they held. Plans follow the data, so only those that come out alike count.
func (s *subject) restart(ctx context.Context, tally *Tally) error {
	views, churned := mapped(slices.Collect(s.Views()), func(v *replay.View) stream.Step { return v.Opened }), s.holdings()
	if stats := s.Engine.Stats(); stats.Rebuilds > 0 || stats.Reruns > 0 {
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
	for _, view := range views {
		if err := s.run(ctx, view); err != nil {
			return err
		}
	}
	for shape, fresh := range s.holdings() {
		if held, alike := churned[shape]; alike {
			tally.States++
			if held != fresh {
				return s.fail("state after churn", "%s\nheld  %s\nfresh %s", shape, held, fresh)
			}
		}
	}
	return nil
}

// holdings gives what each operator holds, for each plan and the views that share it.
func (s *subject) holdings() map[string]string {
	sharing := map[*ivm.Operator][]string{}
	plans := map[*ivm.Operator]string{}
	for _, view := range s.db.Stats().Views {
		sharing[view.Root], plans[view.Root] = append(sharing[view.Root], fmt.Sprintln(view.Query, view.Args)), view.String()
	}
	holdings := map[string]string{}
	for root, views := range sharing {
		slices.Sort(views)
		holdings[fmt.Sprint(views, plans[root])] = counts(root)
	}
	return holdings
}

func counts(o *ivm.Operator) string {
	return fmt.Sprintf("%s(%d in %d%s)", o.Name, o.Held, o.Partitions, clause(": ", mapped(o.Inputs, counts), ", "))
}
