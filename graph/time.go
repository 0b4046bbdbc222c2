package graph

import "math"

// Never is the time of what will not happen. Times are in milliseconds since 1970.
const Never = math.MaxInt64

// Alarm says when operators need a push although no table has changed.
type Alarm struct {
	Due int64 // from then on their rows may be out of date
	// Restless is like Due, for values that change all the time. Nobody need be woken for each of those changes.
	Restless int64
}

// NoAlarm is that of operators which time does not change.
var NoAlarm = Alarm{Never, Never}

// Earliest returns the sooner of each time.
func (a Alarm) Earliest(other Alarm) Alarm {
	return Alarm{min(a.Due, other.Due), min(a.Restless, other.Restless)}
}

// Rings reports whether a push is needed at a time.
func (a Alarm) Rings(now int64) bool { return min(a.Due, a.Restless) <= now }

// Now returns the time of the step under way.
func (g *Graph) Now() int64 { return g.now }

// SetTime sets the time of the steps to come, which must not be earlier than that of any before.
func (g *Graph) SetTime(now int64) {
	g.now = now
	for _, n := range g.nodes {
		if n.Alarm.Rings(now) {
			n.Schedule()
		}
	}
}

// Alarm returns the earliest of the nodes'.
func (g *Graph) Alarm() Alarm {
	alarm := NoAlarm
	for _, n := range g.nodes {
		alarm = alarm.Earliest(n.Alarm)
	}
	return alarm
}
