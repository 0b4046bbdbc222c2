// Package work counts what SQLite and the operators do, in one unit. Decisions that go by counts repeat on a
// busy machine, as those that go by a clock do not.
package work

import "time"

// Units is an amount of work. The weights are fitted so that a unit takes about a nanosecond of CPU, mostly
// within a factor of two.
type Units int64

// Amounts, by the time that they take.
const (
	Microsecond Units = 1000
	Millisecond       = 1000 * Microsecond
)

// Duration returns about how long the work takes.
func (u Units) Duration() time.Duration { return time.Duration(u) }

// What SQLite does.
const (
	Statement  Units = 3000 // binding, starting and resetting one
	Step       Units = 18   // of its virtual machine
	SortedStep Units = 15   // on top, in a statement that sorts or builds an index: one step there compares many keys
	Page       Units = 300  // visited by a seek or a scan
	ColdPage   Units = 2000 // on top, if it is not in the connection's cache
	Column     Units = 150  // handed over to Go
)

// What operators do.
const (
	Row       Units = 150  // read or paired
	Change    Units = 250  // taken in by an operator
	Hold      Units = 450  // a row, group or key put in scratch storage
	Partition Units = 1500 // opened
	Call      Units = 1200 // of a function that SQLite evaluates
)

// Planned is what the planner does for each operator that it considers.
const Planned Units = 12_000

// interval is the work between two checks of a limit.
const interval = 100 * Microsecond

// Limit is asked now and then whether a task that has done some work may go on. It may block.
type Limit func(spent Units) error

// Meter counts the work of one task after another, and stops those that pass their limit. One goroutine may
// use it at a time.
type Meter struct {
	// Collect, if set, is called before each check, to add work that is counted elsewhere.
	Collect func()

	spent, next Units
	limit       Limit
	err         error
}

// Start begins a task. The limit may be nil.
func (m *Meter) Start(limit Limit) { m.spent, m.next, m.limit, m.err = 0, interval, limit, nil }

// Add counts some work.
func (m *Meter) Add(u Units) { m.spent += u }

// Spent returns the task's work so far.
func (m *Meter) Spent() Units { return m.spent }

// Err returns why the task must stop, or nil. It stays the same until the next task.
func (m *Meter) Err() error {
	if m.spent >= m.next {
		m.check()
	}
	return m.err
}

func (m *Meter) check() {
	if m.limit != nil && m.err == nil {
		if m.Collect != nil {
			m.Collect()
		}
		m.err = m.limit(m.spent)
	}
	m.next = m.spent + interval
}
