package expr

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/internal/value"
)

// An expression reads the time from a column, in milliseconds since 1970. SQLite's date functions get it as text,
// in place of 'now'. To find when such an expression next changes, this file finds its monotone parts: those that,
// once they have left a value, never come back to it.

// The names of these builtins cannot be written in SQL.
const (
	timeText    = "time as text"
	pieceOf     = "piece of time"
	finestField = "finest field"
)

// QuarterHour is in seconds. Time zones differ, and change, by whole ones.
const QuarterHour = 900

var timeFunctions = []string{"date", "time", "datetime", "julianday", "unixepoch", "strftime", "timediff"}

// WithTime returns a call of a date function that takes the time from now, or nil if it does not name the time.
func WithTime(name string, args []*Expr, now *Expr) *Expr {
	at := timeAt(name)
	if !slices.Contains(timeFunctions, name) || len(args) < at {
		return nil
	}
	text := builtinCall(timeText, now)
	args = slices.Clone(args)
	switch {
	case len(args) == at:
		args = append(args, text)
	case isWord(args[at], "subsec"), isWord(args[at], "subsecond"):
		args = slices.Insert(args, at, text)
	case name == "timediff":
		args[0], args[1] = withText(args[0], text), withText(args[1], text)
	default:
		args[at] = withText(args[at], text)
	}
	if e := Foreign(name, args); e.Reads(Set{now.ID}) {
		return e
	}
	return nil
}

// timeAt returns which argument of a date function is the time.
func timeAt(name string) int {
	if name == "strftime" {
		return 1
	}
	return 0
}

func isWord(e *Expr, word string) bool {
	return e.Op == Const && e.Value.Class() != value.KindNull && value.Lower(e.Value.Text()) == word
}

// withText replaces 'now' wherever it can be e's value, as in coalesce(ended, 'now').
func withText(e, text *Expr) *Expr {
	if isWord(e, "now") {
		return text
	}
	if e.Op != Case && e.Op != Coalesce {
		return e
	}
	copied, args := *e, slices.Clone(e.Args)
	for i, arg := range args {
		if !e.isCondition(i) {
			args[i] = withText(arg, text)
		}
	}
	copied.setArgs(args)
	return &copied
}

// isCondition reports whether an operand is a WHEN.
func (e *Expr) isCondition(i int) bool { return e.Op == Case && i%2 == 0 && i < len(e.Args)-1 }

func builtinCall(name string, args ...*Expr) *Expr {
	e := New(Builtin, args...)
	e.Name = name
	return e
}

// Time analyses the expressions that read the time from one column.
type Time struct {
	Now     ID
	BuiltIn func(name string, args int) bool // whether a function is SQLite's own
}

func (t Time) readBy(e *Expr) bool { return e.Reads(Set{t.Now}) }

// orderedFormat matches the formats whose texts sort as their times do.
var orderedFormat = regexp.MustCompile(`^(%s|%J|%Y(\W?%m(\W?%d` + orderedTime + `)?)?|%F` + orderedTime + `)$`)

const orderedTime = `([\WT]?(%H(\W?%M(\W?%[Sf])?)?|%R|%T)Z?)?`

// Monotone reports whether e moves only one way as time passes, for one row and within the pieces that Witnesses names.
func (t Time) Monotone(e *Expr) bool {
	var timed []int
	for i, arg := range e.Args {
		if t.readBy(arg) {
			timed = append(timed, i)
		}
	}
	if len(timed) == 0 {
		return true
	}
	if e.Op == Case {
		return !slices.ContainsFunc(timed, func(i int) bool { return e.isCondition(i) || !t.Monotone(e.Args[i]) })
	}
	return len(timed) == 1 && t.keepsOrder(e, timed[0]) && t.Monotone(e.Args[timed[0]])
}

// keepsOrder reports whether an operation is monotone in one of its operands.
func (t Time) keepsOrder(e *Expr, at int) bool {
	switch e.Op {
	case Add, Sub, Mul, Widen, Coalesce:
		return true
	case Lt, Le, Gt, Ge, Least, Greatest:
		return e.By.BuiltIn()
	case Div:
		return at == 0
	case Cast, Convert: // as text, 9 comes after 10
		return e.To >= value.NumericAffinity || t.isDateCall(e.Args[0])
	case Builtin:
		return e.Name == timeText
	case Call:
		if !t.isDateCall(e) {
			return at == 0 && t.BuiltIn(e.Name, len(e.Args)) && slices.Contains([]string{"round", "floor", "ceil", "ceiling", "trunc"}, e.Name)
		}
		return at == timeAt(e.Name) && e.Name != "time" && e.Name != "timediff" &&
			(e.Name != "strftime" || e.Args[0].Op == Const && orderedFormat.MatchString(e.Args[0].Value.Text()))
	}
	return false
}

func (t Time) isDateCall(e *Expr) bool {
	return e.Op == Call && slices.Contains(timeFunctions, e.Name) && t.BuiltIn(e.Name, len(e.Args))
}

// Witnesses returns expressions such that, if each is the same at two times, e is the same all the way between them.
func (t Time) Witnesses(e *Expr) (list []*Expr) {
	switch {
	case !t.readBy(e):
		return nil
	case t.Monotone(e):
		return append(t.Pieces(e), e)
	case t.isDateCall(e) && e.Name != "timediff" && t.Monotone(t.inOrder(e, "%s")) && !t.readBy(t.format(e)):
		ordered := t.inOrder(e, "%s")
		ordered.Args[0] = builtinCall(finestField, t.format(e))
		return append(t.Pieces(e), ordered)
	}
	for _, arg := range e.Args {
		list = append(list, t.Witnesses(arg)...)
	}
	return list
}

func (Time) format(e *Expr) *Expr {
	if e.Name == "strftime" {
		return e.Args[0]
	}
	return Constant(value.Text("%T"))
}

// inOrder returns a date call with another format.
func (Time) inOrder(e *Expr, format string) *Expr {
	return Foreign("strftime", append([]*Expr{Constant(value.Text(format))}, e.Args[timeAt(e.Name):]...))
}

// Pieces returns a witness for each modifier that may turn time back. A month after January 31 is March 3,
// and a month after February 1 is March 1. The next Sunday starts over each midnight.
func (t Time) Pieces(e *Expr) (list []*Expr) {
	e.Any(func(call *Expr) bool {
		if !t.isDateCall(call) || call.Name == "timediff" || !t.readBy(call) {
			return false
		}
		args := call.Args[timeAt(call.Name):]
		for i, modifier := range args[1:] {
			if modifier.Op != Const || pieceLength(modifier.Value) > 0 {
				list = append(list, builtinCall(pieceOf, Foreign("unixepoch", args[:i+1]), modifier))
			}
		}
		return false
	})
	return list
}

var (
	byCalendar = regexp.MustCompile(`(?i)\d\.?\s+(month|year)|^[-+]\d+-|^weekday`)
	byZone     = regexp.MustCompile(`(?i)^(localtime|utc)$`)
)

// pieceLength returns for how many seconds at a time a modifier keeps the order of times, or 0 if it always does.
func pieceLength(modifier value.Value) int64 {
	switch text := modifier.Text(); {
	case byCalendar.MatchString(text):
		return 24 * 60 * 60
	case byZone.MatchString(text):
		return QuarterHour
	}
	return 0
}

func piece(a value.Row) (value.Value, bool) {
	if length := pieceLength(a[1]); length > 0 {
		return value.Int(a[0].Int() / length), true
	}
	return value.Null, true
}

var formatFields = regexp.MustCompile(`%.`)

// finest returns an ordered format that changes whenever the given one does.
func finest(a value.Row) (value.Value, bool) {
	fields := strings.Join(formatFields.FindAllString(a[0].Text(), -1), "")
	for _, unit := range [][2]string{{"fJ", "%J"}, {"sST", "%s"}, {"MR", "%F %R"}, {"HIklpP", "%F %H"}} {
		if strings.ContainsAny(fields, unit[0]) {
			return value.Text(unit[1]), true
		}
	}
	return value.Text("%F"), true
}

// timeAsText keeps some texts, since all rows are tried at the same few times. They end in Z since, like 'now', that
// has SQLite know the time to be UTC.
func (c Compiler) timeAsText(e *Expr) function {
	const most = 128
	now, texts := c.Eval(e.Args[0]), map[int64]value.Value{}
	return func(row, args value.Row) value.Value {
		ms := now.Of(row, args).Int()
		text, known := texts[ms]
		if len(texts) == most {
			clear(texts)
		}
		if !known {
			text = value.Text(time.UnixMilli(ms).UTC().Format("2006-01-02 15:04:05.000Z"))
			texts[ms] = text
		}
		return text
	}
}

// IsTimeFunction reports whether a name in lower case is that of one of SQLite's date and time functions.
func IsTimeFunction(name string) bool { return slices.Contains(timeFunctions, name) }
