package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// SQLite has no type for times, and drivers spell them differently. A time.Time argument is text in
// value.TimeLayout, so comparing it with a column in another spelling misses rows. Matching those would make a
// view disagree with its query, so it fails instead.
//
// A check is a hidden result that looks for one such value. Operators keep it up like any other, and views
// that compare with the same column share it. It is read along with its dependents, at one version.

// ErrTimeFormat means that a time.Time argument is compared with a column that spells times another way.
var ErrTimeFormat = errors.New("a time.Time argument cannot be compared")

// check is a result's use of one.
type check struct {
	*Result
	table, column string
}

// Conditions on a column, which stands for the @.
const (
	ownSpelling = `@ GLOB '????-??-?? ??:??:*[0-9][+-]??:??'`
	goSpelling  = `@ GLOB '????-??-?? ??:??:* [+-][0-9][0-9][0-9][0-9] *'` // of Time.String
	// As from CURRENT_TIMESTAMP. This sorts much like the own spelling, so only the rows that it gets wrong count.
	zoneless = `@ GLOB '????-??-??*' AND substr(@, 11) NOT GLOB '*[^0-9:. ]*'`
	// Zero, and text such as 'never', are no times.
	otherSpelling = `NOT (` + ownSpelling + `) AND (@ GLOB '[1-9]*' OR @ GLOB '0???-*') AND NOT (` + zoneless + `)`
)

// checkQueries returns what finds the values that a comparison with a time, or a list of them, gets wrong.
func checkQueries(c plan.Comparison, times value.Value) (queries []string, args []value.Row) {
	add := func(condition string, with ...value.Value) {
		column := sqlite.Quote(c.Column)
		queries = append(queries, "SELECT "+column+" FROM "+sqlite.Quote(c.Table)+" WHERE "+strings.ReplaceAll(condition, "@", column)+" LIMIT 1")
		args = append(args, with)
	}
	if c.Test == plan.AsDate {
		add(goSpelling)
		return queries, args
	}
	add(otherSpelling)
	if from, to := misjudged(c.Test, times); from < to {
		add(`@ >= ? AND @ < ? AND `+zoneless, value.Text(from), value.Text(to))
	}
	return queries, args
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

// useChecksLocked gives r the checks that its query needs, in place of those that it had.
func (r *Result) useChecksLocked() error {
	if r.times == nil {
		return nil
	}
	comparisons, err := r.engine.pipeline.Comparisons(r.query)
	var checks []check
	for _, c := range comparisons {
		if r.times[c.Param].IsNull() {
			continue
		}
		queries, args := checkQueries(c, r.times[c.Param])
		for i, query := range queries {
			found := r.engine.resultByIDLocked(resultID{sql: query, args: string(value.AppendRow(nil, args[i]))}, args[i])
			found.users++
			checks = append(checks, check{found, c.Table, c.Column})
		}
	}
	r.setChecksLocked(checks)
	return err
}

// setChecksLocked takes over a user of each.
func (r *Result) setChecksLocked(checks []check) {
	for _, c := range r.checks {
		delete(c.dependents, r)
		c.releaseLocked()
	}
	r.checks = checks
	for _, c := range checks {
		if c.dependents == nil {
			c.dependents = map[*Result]struct{}{}
		}
		c.dependents[r] = struct{}{}
	}
}

// currentLocked reports whether r can be read as it is. If fresh, a failure that may have passed cannot.
func (r *Result) currentLocked(fresh bool) bool {
	if fresh && r.damaged() {
		r.expireLocked()
	}
	current := r.state.current()
	for _, c := range r.checks {
		current = c.currentLocked(fresh) && current
	}
	return current
}

// checked returns a snapshot, or a failed one if any of the checks has found a value.
func checked(s *Snapshot, checks []check, snapshotOf func(*Result) *Snapshot) *Snapshot {
	for i := 0; i < len(checks) && s.Err == nil; i++ {
		if err := checks[i].verdict(snapshotOf(checks[i].Result)); err != nil {
			return &Snapshot{Columns: s.Columns, Err: err, id: snapshots.Add(1)}
		}
	}
	return s
}

// verdict leaves the value itself out of the error, since its row may not be the reader's to see.
func (c check) verdict(found *Snapshot) error {
	if found.Err != nil {
		return fmt.Errorf("checking the times in %s.%s: %w", c.table, c.column, found.Err)
	}
	if found.Rows.Len() == 0 {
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

// includeChecksLocked has a reading get the checks of the results that it was asked for, which change with the schema.
func (rd *reading) includeChecksLocked() {
	for i, r := range rd.results[:len(rd.into)] {
		if len(r.checks) == 0 && rd.checks == nil {
			continue
		}
		if rd.checks == nil {
			rd.checks, rd.results, rd.snapshots = make([][]check, len(rd.into)), slices.Clip(rd.results), slices.Clip(rd.snapshots)
		}
		rd.checks[i] = r.checks
		for _, c := range r.checks {
			if !slices.Contains(rd.results, c.Result) {
				c.users++
				rd.results, rd.snapshots = append(rd.results, c.Result), append(rd.snapshots, nil)
			}
		}
	}
}

// applyChecks fills in the outcome of a reading that is done.
func (rd *reading) applyChecks() {
	for i, checks := range rd.checks {
		rd.into[i] = checked(rd.snapshots[i], checks, func(r *Result) *Snapshot { return rd.snapshots[slices.Index(rd.results, r)] })
	}
}
