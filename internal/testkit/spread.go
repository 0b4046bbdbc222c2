package testkit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The goals for a view's work, as multiples of SQLite's.
const (
	BuildGoal = 5  // for its operators, in most queries
	FirstGoal = 10 // for its first result, in all
)

// Good reports whether the view has stayed incremental, and its operators were built within the goal.
func (c Cost) Good() bool { return c.Incremental && c.BuildRatio() <= BuildGoal }

func (c Cost) String() string {
	mode := "incremental"
	if !c.Incremental {
		mode = "rerun"
	}
	return fmt.Sprintf("FRESHET_SEED=%d FRESHET_QUERY=%d: %s, build %.1fx, first result %.1fx, SQLite %v\n  %s %v",
		c.Seed, c.Number, mode, c.BuildRatio(), c.FirstRatio(), c.SQLite.Duration(), c.View.SQL, c.View.Args)
}

// Spread is the costs of many queries.
type Spread []Cost

func (s Spread) where(keep func(Cost) bool) Spread {
	return slices.DeleteFunc(slices.Clone(s), func(c Cost) bool { return !keep(c) })
}

// Share returns what part of the queries have a property.
func (s Spread) Share(has func(Cost) bool) float64 {
	return float64(len(s.where(has))) / float64(max(len(s), 1))
}

// Worst returns the queries in falling order of a measure.
func (s Spread) Worst(by func(Cost) float64) Spread {
	return slices.SortedStableFunc(slices.Values(s), func(a, b Cost) int { return cmp.Compare(by(b), by(a)) })
}

func bytesOf(c Cost) float64 { return float64(c.Bytes) }

func (s Spread) percentiles(by func(Cost) float64) string {
	worst := s.Worst(by)
	return commas(mapped([]int{50, 90, 95, 99, 100}, func(percent int) string {
		return fmt.Sprintf("p%d %.2f", percent, by(worst[(len(s)-1)*(100-percent)/100]))
	}))
}

// Report describes the spread, with so many of the worst queries by each ratio.
func (s Spread) Report(worst int) string {
	var text strings.Builder
	for _, part := range []struct {
		name string
		Spread
	}{
		{"all", s},
		{"like an application's", s.where(func(c Cost) bool { return c.Realistic })},
		{"random", s.where(func(c Cost) bool { return !c.Realistic })},
	} {
		if len(part.Spread) == 0 {
			continue
		}
		fmt.Fprintf(&text, "%s: %d queries, %.1f%% incremental, %.1f%% so within %dx\n", part.name, len(part.Spread),
			100*part.Share(func(c Cost) bool { return c.Incremental }), 100*part.Share(Cost.Good), BuildGoal)
		fmt.Fprintf(&text, "  build:        %s\n  first result: %s\n  most bytes:   %d of %d\n",
			part.percentiles(Cost.BuildRatio), part.percentiles(Cost.FirstRatio), part.Worst(bytesOf)[0].Bytes, Budget)
	}
	list := func(title string, costs Spread) {
		text.WriteString(clause(title+":\n", mapped(costs[:min(worst, len(costs))], func(c Cost) string { return c.String() + "\n" }), ""))
	}
	misses := s.where(func(c Cost) bool { return !c.Good() }).Worst(Cost.BuildRatio)
	list("the worst builds of applications' queries", misses.where(func(c Cost) bool { return c.Realistic }))
	list("the worst builds of random queries", misses.where(func(c Cost) bool { return !c.Realistic }))
	list("first results past the goal", s.where(func(c Cost) bool { return c.FirstRatio() > FirstGoal }).Worst(Cost.FirstRatio))
	return text.String()
}
