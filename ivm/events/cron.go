package events

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// cronTimes is the instants at which a zone's clocks show a time that a cron expression names.
type cronTimes struct {
	wall *cron.SpecSchedule // in UTC, since its search goes wrong where an offset changes
	zone *time.Location
}

func parseCron(expression string) (cronTimes, error) {
	fields := strings.Fields(expression)
	if len(fields) == 1 && strings.Contains(fields[0], "=") { // the parser panics on it
		return cronTimes{}, errors.New("it has a zone and no fields")
	}
	if len(fields) >= 5 {
		weekdays := strings.Split(fields[len(fields)-1], ",")
		for i, days := range weekdays {
			weekdays[i] = sundayAsZero(days)
		}
		fields[len(fields)-1] = strings.Join(weekdays, ",")
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return cronTimes{}, err
	}
	wall, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return cronTimes{}, errors.New("use Every for an interval")
	}
	times := cronTimes{wall, wall.Location}
	if times.zone == time.Local { // the parser's word for no zone
		times.zone = time.UTC
	}
	wall.Location = time.UTC
	return times, nil
}

// sundayAsZero respells a weekday or range that ends with Sunday as day 7, which the parser lacks. It
// leaves anything else for the parser to judge.
func sundayAsZero(days string) string {
	span, step, stepped := strings.Cut(days, "/")
	if !stepped {
		step = "1"
	}
	low, high, ranged := strings.Cut(span, "-")
	if !ranged {
		high = low
	}
	first, last := weekday(low), weekday(high)
	if first > 0 && strings.EqualFold(high, "sun") {
		last = 7
	}
	stride, err := strconv.Atoi(step)
	switch {
	case last != 7 || first < 0 || first > 7 || err != nil || stride < 1:
		return days
	case first == 7:
		return "0"
	case (7-first)%stride == 0:
		return low + "-6/" + step + ",0"
	}
	return low + "-6/" + step
}

// weekday returns the number that a name or numeral stands for, or -1.
func weekday(text string) int {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	return slices.Index([]string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}, strings.ToLower(text))
}

// after returns the first instant after t, or zero if there is none. It searches one period of the zone
// at a time: while the offset stays the same, the zone's clocks are UTC with a shift.
func (c cronTimes) after(t time.Time) time.Time {
	horizon := t.AddDate(9, 0, 0) // leap days can be eight years apart
	for from := t.Add(time.Nanosecond); from.Before(horizon); {
		local := from.In(c.zone)
		_, seconds := local.Zone()
		offset := time.Duration(seconds) * time.Second
		wall := c.wall.Next(from.Add(offset - time.Nanosecond).UTC())
		if wall.IsZero() { // it gives up after five years
			from = from.AddDate(4, 0, 0)
			continue
		}
		_, end := local.ZoneBounds()
		if !end.IsZero() && !end.After(from) { // past a zone's table, ZoneBounds ends a leap year a day early
			end = from.Add(time.Hour)
		}
		if next := wall.Add(-offset); end.IsZero() || next.Before(end) {
			return next
		}
		from = end
	}
	return time.Time{}
}
