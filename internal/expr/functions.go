package expr

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// A builtin answers the common cases of a function, and says when SQLite must.
type builtin struct {
	args  int
	total bool // it answers every case
	try   func(args value.Row) (result value.Value, ok bool)
}

var builtins = map[string]builtin{
	"abs": {1, false, func(a value.Row) (value.Value, bool) {
		if i, ok := a[0].AsInt(); ok {
			return value.Int(max(i, -i)), i != math.MinInt64
		}
		f := a[0].Real()
		if f < 0 { // which leaves -0.0 as it is
			f = -f
		}
		return value.Real(f), !a[0].IsNull()
	}},
	"json": {1, false, func(a value.Row) (value.Value, bool) { return a[0], a[0].IsNull() || a[0].IsJSON() }},
	"length": {1, false, func(a value.Row) (value.Value, bool) {
		text := a[0].Text()
		return value.Int(int64(utf8.RuneCountInString(text))), a[0].Class() == value.KindText && isClean(text)
	}},
	"like": {2, false, func(a value.Row) (value.Value, bool) {
		const longestPattern = 50_000 // SQLite's limit
		pattern, text := a[0].Text(), a[1].Text()
		if a[0].Class() != value.KindText || a[1].Class() != value.KindText || len(pattern) > longestPattern ||
			!isClean(pattern) || !isClean(text) {
			return value.Null, false
		}
		return value.Bool(like(pattern, text)), true
	}},
	prefixFrom:  {2, true, startOfPrefix},
	prefixTo:    {2, true, endOfPrefix},
	timeText:    {args: 1, total: true},
	pieceOf:     {2, true, piece},
	finestField: {1, true, finest},
	tileOf:      {3, false, tile},
	isInexact:   {1, true, inexact},
	"lower": {1, true, func(a value.Row) (value.Value, bool) {
		if a[0].IsNull() {
			return value.Null, true
		}
		return value.Text(value.Lower(a[0].Text())), true
	}},
}

// isClean reports whether Go and SQLite see the same characters in s. SQLite stops at a NUL, and
// reads U+FFFE and U+FFFF, whose first byte is 0xEF, as U+FFFD.
func isClean(s string) bool {
	return strings.IndexByte(s, 0) < 0 && strings.IndexByte(s, 0xef) < 0 && utf8.ValidString(s)
}

func like(pattern, text string) bool {
	p, t, retryP, retryT := 0, 0, -1, 0
	width := func(at int) int {
		_, n := utf8.DecodeRuneInString(text[at:])
		return n
	}
	for t < len(text) {
		switch more := p < len(pattern); {
		case more && pattern[p] == '%':
			p++
			retryP, retryT = p, t
		case more && pattern[p] == '_':
			p, t = p+1, t+width(t)
		case more && (pattern[p] == text[t] || pattern[p]^text[t] == 0x20 && text[t]|0x20-'a' < 26):
			p, t = p+1, t+1
		case retryP >= 0:
			retryT += width(retryT)
			p, t = retryP, retryT
		default:
			return false
		}
	}
	return strings.TrimLeft(pattern[p:], "%") == ""
}

func (c Compiler) call(e *Expr) function {
	operands, values := c.Evals(e.Args), make(value.Row, len(e.Args))
	var try func(value.Row) (value.Value, bool)
	if e.Op == Builtin {
		try = builtins[e.Name].try
	}
	plain, json := callSQL(e.Name, values), readsJSON(e.Name)
	if e.Name == tileOf {
		plain = "SELECT ntile(?3) OVER ()"
	}
	return func(row, args value.Row) value.Value {
		sql := plain
		for i, operand := range operands {
			values[i] = operand.Of(row, args)
			if json && values[i].IsJSON() {
				sql = ""
			}
		}
		if try != nil {
			if v, ok := try(values); ok {
				return v
			}
		}
		if sql == "" {
			sql = callSQL(e.Name, values)
		}
		return c.ask(sql, values)
	}
}

// callSQL passes JSON through json(), since a bound value has no subtype.
func callSQL(name string, values value.Row) string {
	marks := make([]string, len(values))
	for i, v := range values {
		marks[i] = "?"
		if v.IsJSON() {
			marks[i] = "json(?)"
		}
	}
	return "SELECT " + sqlite.Quote(name) + "(" + strings.Join(marks, ", ") + ")"
}

func (c Compiler) ask(sql string, values value.Row) value.Value {
	v, err := c.SQLite(sql, values)
	if err != nil {
		c.Fail(err)
		return value.Null
	}
	return v
}

// element leaves it to SQLite to read a blob as JSONB or refuse it.
func (c Compiler) element() func(value.Value) value.Value {
	return func(v value.Value) value.Value {
		if v.Kind() == value.KindBlob {
			return c.ask("SELECT json_quote(?)", value.Row{v})
		}
		return v
	}
}

func (c Compiler) object(e *Expr) function {
	members, element := make(Evals, len(e.Args)), c.element()
	for i, member := range e.Args {
		members[i] = c.Eval(member.Args[0]) // each is an Element, whose check is made here without a call
	}
	return func(row, args value.Row) value.Value {
		object, values := value.NewObject(e.Names)
		for i, member := range members {
			values[i] = member.Of(row, args)
			if values[i].Kind() == value.KindBlob {
				values[i] = element(values[i])
			}
		}
		return object
	}
}
