package testkit

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
)

// A case sets the clock with a phase that is named for the time, in milliseconds.
const clockPhase = "clock="

// start is when every case begins: ten seconds before a month with few days.
var start = time.Date(2027, 1, 31, 23, 59, 50, 0, time.UTC)

// clock is the time of a check, for the engines and the judge.
type clock struct {
	elapsed  atomic.Int64 // milliseconds since start
	wentBack bool
}

func (c *clock) now() time.Time { return start.Add(time.Duration(c.elapsed.Load()) * time.Millisecond) }

// set takes the time from a step that has one.
func (c *clock) set(step stream.Step) {
	text, named := strings.CutPrefix(step.Name, clockPhase)
	elapsed, err := strconv.ParseInt(text, 10, 64)
	if step.Kind != stream.Phase || !named || err != nil {
		return
	}
	c.wentBack = c.wentBack || elapsed < c.elapsed.Load()
	c.elapsed.Store(elapsed)
}

func (g *generator) tick() stream.Step {
	switch n := g.IntN(60); {
	case n == 0:
		g.elapsed -= g.Int64N(9000)
	case n == 1:
		g.elapsed += g.Int64N(3 * 24 * 3600 * 1000)
	case n < 20:
		g.elapsed += 1000 - g.elapsed%1000
	default:
		g.elapsed += g.Int64N(4000)
	}
	return stream.Step{Kind: stream.Phase, Name: clockPhase + strconv.FormatInt(g.elapsed, 10)}
}

// seconds returns some spelling of the time, as a small number that grows.
func (g *generator) seconds() string {
	now := g.of("unixepoch()", "unixepoch('now')", "strftime('%s', 'now')", "CAST(strftime('%s') AS INTEGER)", "unixepoch(CURRENT_TIMESTAMP)",
		"(SELECT unixepoch())", "round(4 * unixepoch('subsec')) / 4", "unixepoch('NOW', "+g.modifier()+")")
	return fmt.Sprintf("((%s - %d) / %d)", now, start.Unix(), 1+g.IntN(4))
}

func (g *generator) modifier() string {
	return g.param(func() value.Value {
		return value.Text(g.of("+2 seconds", "-3 seconds", "+5 seconds", "start of day", "+1 month", "-1 day", "weekday 3", "localtime", "bad"))
	})
}

// timeCondition compares a row with the time.
func (g *generator) timeCondition(s scope) string {
	x := g.column(s).sql
	when := fmt.Sprintf("%d + 3 * %s, 'unixepoch'", start.Unix(), x)
	switch g.IntN(12) {
	case 0:
		return x + " BETWEEN " + g.seconds() + " - 3 AND " + g.seconds()
	case 1:
		return "datetime(" + when + g.maybe(2, ", "+g.modifier()) + ")" + g.comparison() + g.of("CURRENT_TIMESTAMP", "datetime('now', "+g.modifier()+")")
	case 2:
		return "julianday('now') - julianday(" + when + ")" + g.inequality() + "2.0 / 86400"
	case 3:
		return "date(" + when + ")" + g.comparison() + g.of("CURRENT_DATE", "date('now', "+g.modifier()+")")
	case 4:
		return "datetime('now', '-' || " + x + " || ' seconds')" + g.inequality() + "'2027-02-01'"
	case 5:
		return g.seconds() + " - " + x + g.comparison() + g.given(s)
	case 6:
		return x + g.comparison() + "CAST(" + g.of("strftime('%S')", "strftime('%d', 'now')", "substr(CURRENT_TIME, 8)") + " AS INTEGER) % 5"
	case 7:
		return "unixepoch(coalesce(datetime(" + when + "), 'now'))" + g.inequality() + strconv.FormatInt(start.Unix()+8, 10)
	}
	return x + g.inequality() + g.seconds()
}
