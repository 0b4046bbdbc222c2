package expr

import (
	"strings"
	"unicode/utf8"

	"github.com/freshet-db/freshet/internal/value"
)

// The ends of a pattern's range are functions of Freshet's own, which SQLite never sees.
const (
	prefixFrom = "prefix_from"
	prefixTo   = "prefix_to"
)

// PrefixRange returns bounds [from, to) on the texts that can match a pattern, under BINARY or NOCASE.
func PrefixRange(pattern *Expr, wildcards string, by *value.Collation) (from, to *Expr) {
	if by != nil {
		pattern = Function("lower", []*Expr{pattern})
	}
	from, to = New(Builtin, pattern, Constant(value.Text(wildcards))), New(Builtin, pattern, Constant(value.Text(wildcards)))
	from.Name, to.Name = prefixFrom, prefixTo
	return from, to
}

// fixedStart ends at a wildcard, or at a character that SQLite reads as another.
func fixedStart(args value.Row) string {
	pattern, wildcards := args[0].Text(), args[1].Text()
	for at, c := range pattern {
		if c == 0 || c >= utf8.RuneError && c <= 0xffff || strings.ContainsRune(value.Lower(wildcards), c) || strings.ContainsRune(wildcards, c) {
			return pattern[:at]
		}
	}
	return pattern
}

func startOfPrefix(args value.Row) (value.Value, bool) { return value.Text(fixedStart(args)), true }

func endOfPrefix(args value.Row) (value.Value, bool) {
	end := []byte(fixedStart(args))
	if len(end) == 0 {
		return value.Blob(""), true // which follows all text
	}
	end[len(end)-1]++
	return value.Text(string(end)), true
}
