package engine

import (
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// zonelessLocked spells a query's time.Time arguments for a database with ZonelessTimes. One that is compared only
// with DATE columns is its day in its own zone, as it is to Postgres's drivers.
func (e *Engine) zonelessLocked(q *pipeline.Query, args, times value.Row) (value.Row, error) {
	comparisons, err := e.pipeline.Comparisons(q)
	if err != nil {
		return nil, err
	}
	isDay := map[int]bool{}
	for _, c := range comparisons {
		t, err := e.store.Describe(c.Table)
		if err != nil {
			return nil, err
		}
		soFar, seen := isDay[c.Param]
		isDay[c.Param] = (soFar || !seen) && c.Test != plan.AsDate && strings.EqualFold(t.Columns[t.Column(c.Column)].Type, "DATE")
	}
	args = slices.Clone(args)
	for i, given := range times {
		switch {
		case given.IsNull():
		case !plan.IsList(given):
			args[i] = respelt(given, isDay[i])
		default:
			items := given.Items()
			for j, item := range items {
				items[j] = respelt(item, isDay[i])
			}
			list := value.List(items)
			if !plan.IsList(args[i]) { // it goes to a JSON function
				list = list.Plain()
			}
			args[i] = list
		}
	}
	return args, nil
}

func respelt(v value.Value, isDay bool) value.Value {
	t, err := time.Parse(value.TimeLayout, v.Text())
	switch {
	case err != nil: // an item of a list that is no time
		return v
	case isDay:
		return value.Text(t.Format(time.DateOnly))
	}
	return value.Text(value.Zoneless(t))
}
