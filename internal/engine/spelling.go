package engine

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// SQLite has no type for times, and drivers spell them differently. A time.Time argument is text in
// value.TimeLayout, so comparing it with a column in another spelling misses rows. Matching those would make a
// view disagree with its query, so it fails instead: see checks.go.

// ErrTimeFormat means that a time.Time argument is compared with a column that spells times another way.
var ErrTimeFormat = errors.New("a time.Time argument cannot be compared")

// Conditions on a column, which stands for the @.
const (
	ownSpelling = `@ GLOB '????-??-?? ??:??:*[0-9][+-]??:??'`
	goSpelling  = `@ GLOB '????-??-?? ??:??:* [+-][0-9][0-9][0-9][0-9] *'` // of Time.String
	// As from CURRENT_TIMESTAMP. This sorts much like the own spelling, so only the rows that it gets wrong count.
	zoneless = `@ GLOB '????-??-??*' AND substr(@, 11) NOT GLOB '*[^0-9:. ]*'`
	// Zero, and text such as 'never', are no times.
	otherSpelling = `NOT (` + ownSpelling + `) AND (@ GLOB '[1-9]*' OR @ GLOB '0???-*')`
)

// probe looks for a value of a column that meets a condition. Each may cost a scan, so one with an argument
// waits behind gates that have none, which all views share.
type probe struct {
	condition string
	args      value.Row
	then      []probe // if it is a gate, what to look for once it has found something
}

// probeFor returns what finds the values that a test with a time, or with a list of them, gets wrong.
func probeFor(test plan.Test, times value.Value) probe {
	if test == plan.AsDate {
		return probe{condition: goSpelling}
	}
	gate := probe{condition: otherSpelling, then: []probe{{condition: otherSpelling + ` AND NOT (` + zoneless + `)`}}}
	if from, to := misjudged(test, times); from < to {
		between := probe{condition: `@ >= ? AND @ < ? AND ` + zoneless, args: value.Row{value.Text(from), value.Text(to)}}
		// Often only a value with a fraction of a second can lie between the two, or with a finer one than SQLite writes.
		const seconds, milliseconds = len(time.DateTime), len(time.DateTime + ".000")
		for _, n := range []int{milliseconds, seconds} {
			if len(from) > n && strings.HasPrefix(to, from[:n]) {
				between = probe{condition: `length(@) > ` + strconv.Itoa(n) + ` AND ` + zoneless, then: []probe{between}}
				break
			}
		}
		gate.then = append(gate.then, between)
	}
	return gate
}

// misjudged returns the range of zoneless texts, which are in UTC, for which a test comes out otherwise by
// text than by time.
func misjudged(test plan.Test, times value.Value) (from, to string) {
	items := value.Row{times}
	if plan.IsList(times) {
		items = times.Items()
	}
	var ends []string
	for _, item := range items {
		t, err := time.Parse(value.TimeLayout, item.Text())
		if err != nil { // an item that is no time, or a year that SQLite does not know
			continue
		}
		// The first text that is not before t, and the first that is after it.
		first := t.UTC().Format("2006-01-02 15:04:05.999999999")
		first = strings.TrimSuffix(strings.TrimSuffix(first, " 00:00:00"), ":00")
		past := t.UTC().Format("2006-01-02 15:04:05.000000000") + "1"
		switch test {
		case plan.Below:
			ends = append(ends, item.Text(), first)
		case plan.AtMost:
			ends = append(ends, item.Text(), past)
		default:
			ends = append(ends, first, past)
		}
	}
	if ends == nil {
		return "", ""
	}
	return slices.Min(ends), slices.Max(ends)
}

// verdict leaves the value itself out of the error, since its row may not be the reader's to see.
func (c check) verdict(found *Snapshot) error {
	if found.Err != nil {
		return fmt.Errorf("checking the times in %s.%s: %w", c.table, c.column, found.Err)
	}
	if found.Rows.Len() == 0 || c.gate {
		return nil
	}
	_, row := found.Rows.At(0)
	text, column := row[0].Text(), sqlite.Quote(c.column)
	advice := "spells them another way; pass a string in that spelling, or compare unixepoch(@, 'subsec') with unixepoch(?, 'subsec')"
	switch {
	case !strings.Contains(text, "-"):
		advice = "holds numbers; pass such a number, as from the time's Unix method, or compare with unixepoch(?)"
	case strings.Contains(text, " +") || strings.Contains(text, " -"):
		const zone = "instr(substr(@, 12), ' ')"
		advice = "holds the text of Time.String, which SQLite cannot read; open the pool that writes it with _time_format=sqlite, and run once: " +
			"UPDATE \x00 SET @ = substr(@, 1, 10 + " + zone + ") || substr(@, 12 + " + zone + ", 3) || ':' || substr(@, 15 + " + zone + ", 2) WHERE " + goSpelling
	}
	advice = strings.NewReplacer("@", column, "\x00", sqlite.Quote(c.table)).Replace(advice)
	return fmt.Errorf("%w with the times in %s.%s, which %s", ErrTimeFormat, c.table, c.column, advice)
}
