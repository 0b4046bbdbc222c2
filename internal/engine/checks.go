package engine

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// check is a result's hold on a hidden one, which runs a probe. Operators keep that up like any other, and
// views that compare times with the same column share it. It is read along with its dependents, at one version.
type check struct {
	*Result
	table, column string
	gate          bool
	pending       []probe // of a gate that has yet to find something
}

// useChecksLocked gives r the checks that its query needs, in place of those that it had.
func (r *Result) useChecksLocked() error {
	if r.times == nil || r.checkedQuery == r.query {
		return nil
	}
	comparisons, err := r.engine.pipeline.Comparisons(r.query)
	if err != nil {
		return err
	}
	var checks []check
	for _, c := range comparisons {
		if times := r.times[c.Param]; !times.IsNull() {
			checks = append(checks, r.engine.checkLocked(c.Table, c.Column, probeFor(c.Test, times)))
		}
	}
	r.checkedQuery = r.query
	r.setChecksLocked(checks)
	return nil
}

func (e *Engine) checkLocked(table, column string, p probe) check {
	quoted := sqlite.Quote(column)
	query := "SELECT " + quoted + " FROM " + sqlite.Quote(table) + " WHERE " + strings.ReplaceAll(p.condition, "@", quoted) + " LIMIT 1"
	found := e.resultByIDLocked(resultID{sql: query, args: string(value.AppendRow(nil, p.args))}, p.args)
	return check{found, table, column, p.then != nil, p.then}
}

// setChecksLocked leaves the old slice as it is, for the readings that have it.
func (r *Result) setChecksLocked(checks []check) {
	for _, c := range checks {
		c.users++
	}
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
		current = c.currentLocked(fresh) && current && (c.pending == nil || c.currentRows().Len() == 0)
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

// openGates adds the checks behind each gate that a reading has seen find something. If it reports true, the
// reading has to go on.
func (rd *reading) openGates() (opened bool) {
	for i, checks := range rd.checks {
		for _, c := range checks {
			if c.pending != nil && rd.snapshotOf(c.Result).Rows.Len() > 0 {
				rd.results[i].openGate(c.Result)
				opened = true
			}
		}
	}
	return opened
}

func (r *Result) openGate(gate *Result) {
	e := r.engine
	e.mu.Lock()
	defer e.unlock()
	checks := slices.Clone(r.checks)
	for i, c := range r.checks {
		if c.Result != gate {
			continue
		}
		checks[i].pending = nil
		for _, p := range c.pending {
			checks = append(checks, e.checkLocked(c.table, c.column, p))
		}
	}
	r.setChecksLocked(checks)
}

// applyChecks fills in the outcome of a reading that is done.
func (rd *reading) applyChecks() {
	for i, checks := range rd.checks {
		rd.into[i] = checked(rd.snapshots[i], checks, rd.snapshotOf)
	}
}

func (rd *reading) snapshotOf(r *Result) *Snapshot { return rd.snapshots[slices.Index(rd.results, r)] }
