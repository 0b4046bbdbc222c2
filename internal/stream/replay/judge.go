package replay

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// judge decides whether a result that is not the one SQLite gave is one that SQL allows all the same.
//
// SQLite itself says what is open. The query is run without its LIMIT, with the ties inside it broken
// one way and then the other: a column is compared as strictly as those answers agree on it. Then it is
// run with the ties of its own ORDER BY broken both ways: where both answers have had the same rows so
// far, a run of tied rows ends. The result must draw each of its rows from the run at that position.
type judge struct {
	conn      *sqlite.Conn
	args      value.Row
	names     []string
	got, want []value.Row
}

// decide returns the first difference, or "", and whether some values could not be compared.
func (j *judge) decide(sql string) (difference string, open bool) {
	q, err := parseQuery(j.conn, sql)
	if err != nil {
		return "", true
	}
	strict := lens{levels: make([]strictness, len(j.names)), rounding: roundings[0]}
	if len(q.top.OrderBy) == 0 && sameBag(strict.keys(j.got), strict.keys(j.want)) {
		return "", false
	}
	for _, rounding := range roundings {
		if difference, open = j.decideWith(q, rounding); difference == "" {
			break
		}
	}
	return difference, open
}

func (j *judge) decideWith(q *query, rounding uint64) (difference string, open bool) {
	// Any of these can fail on a row that the LIMIT spares the query itself.
	plain, err := ask(j.conn, q.unlimited(nil), j.args)
	if err != nil {
		return "", true
	}
	l, ok := j.calibrate(q, plain.rows, rounding)
	if !ok {
		return "", true
	}
	open = slices.Contains(l.levels, ignored)
	if len(j.got) != len(j.want) {
		return fmt.Sprintf("it has %d rows, and SQLite has %d%s", len(j.got), len(j.want), j.firstOdd(l)), open
	}
	offset, err := ask(j.conn, q.offset(), j.args)
	if err != nil {
		return "", true
	}
	lists := [][]string{l.keys(plain.rows)}
	for _, direction := range []string{"ASC", "DESC"} {
		sorted, err := ask(j.conn, q.unlimited(q.breakOuter(l.byStrictness(), direction)), j.args)
		if err != nil || len(sorted.rows) != len(plain.rows) {
			return "", true
		}
		lists = append(lists, l.keys(sorted.rows))
	}
	got, from := l.keys(j.got), max(int(offset.rows[0][0].Int()), 0)
	start := 0
	for _, end := range runEnds(slices.Concat(lists, l.variants)) {
		left := bag(lists[0][start:end])
		for i := max(start-from, 0); i < min(end-from, len(got)); i++ {
			if left[got[i]]--; left[got[i]] >= 0 {
				continue
			}
			if len(q.top.OrderBy) == 0 {
				return fmt.Sprintf("row %d is %s, which SQLite does not have%s", i+1, j.show(j.got[i]), j.lacks(l)), open
			}
			return fmt.Sprintf("row %d is %s, and SQLite's is %s", i+1, j.show(j.got[i]), j.show(j.want[i])), open
		}
		start = end
	}
	return "", open
}

// calibrate finds how strictly each column can be compared. It fails if even which rows there are is open.
func (j *judge) calibrate(q *query, plain []value.Row, rounding uint64) (l lens, ok bool) {
	var variants [][]value.Row
	for _, direction := range []string{"ASC", "DESC"} {
		a, err := j.askScanning(direction, q.unlimited(q.breakInner(direction)))
		if err != nil || len(a.rows) != len(plain) {
			return l, false
		}
		variants = append(variants, a.rows)
	}
	l = lens{levels: make([]strictness, len(j.names)), rounding: rounding, equals: q.equals(len(j.names)), folds: q.folds}
	for column := range l.levels {
		agreed := func(rows []value.Row) bool { return sameBag(l.column(rows, column), l.column(plain, column)) }
		for !agreed(variants[0]) || !agreed(variants[1]) {
			l.levels[column]++
		}
	}
	for _, rows := range variants {
		if l.variants = append(l.variants, l.keys(rows)); !sameBag(l.keys(rows), l.keys(plain)) {
			return l, false
		}
	}
	// If a tie decides which rows a subquery gives, a column can agree by chance.
	return l, !q.limitsRows || !slices.Contains(l.levels, ignored)
}

func (j *judge) askScanning(direction, sql string) (answer, error) {
	if direction == "DESC" {
		if err := j.conn.Script("PRAGMA reverse_unordered_selects = ON"); err != nil {
			return answer{}, err
		}
		defer func() { _ = j.conn.Script("PRAGMA reverse_unordered_selects = OFF") }() // either way is SQL
	}
	return ask(j.conn, sql, j.args)
}

// runEnds returns the positions up to which all lists hold the same keys, and the last.
func runEnds(lists [][]string) (ends []int) {
	balances := make([]map[string]int, len(lists)-1) // of each other list against the first
	for i := range balances {
		balances[i] = map[string]int{}
	}
	for at := range lists[0] {
		even := true
		for i, balance := range balances {
			for sign, key := range []string{lists[0][at], lists[i+1][at]} {
				if balance[key] += 2*sign - 1; balance[key] == 0 {
					delete(balance, key)
				}
			}
			even = even && len(balance) == 0
		}
		if even || at == len(lists[0])-1 {
			ends = append(ends, at+1)
		}
	}
	return ends
}

func bag(keys []string) map[string]int {
	counts := make(map[string]int, len(keys))
	for _, key := range keys {
		counts[key]++
	}
	return counts
}

func sameBag(a, b []string) bool { return len(a) == len(b) && firstBeyond(a, b) < 0 }

// firstBeyond returns the position of the first of a's keys that b has none left of, or -1.
func firstBeyond(a, b []string) int {
	left := bag(b)
	return slices.IndexFunc(a, func(key string) bool {
		left[key]--
		return left[key] < 0
	})
}

func (j *judge) firstOdd(l lens) string {
	if len(j.got) < len(j.want) {
		return j.lacks(l)
	}
	return "; one too many is " + j.show(j.got[firstBeyond(l.keys(j.got), l.keys(j.want))])
}

func (j *judge) lacks(l lens) string {
	at := firstBeyond(l.keys(j.want), l.keys(j.got))
	if at < 0 {
		return ""
	}
	return "; it lacks " + j.show(j.want[at])
}

func (j *judge) show(row value.Row) string {
	const most = 2000
	text := []rune(string(result.AppendRow(nil, j.names, row)))
	if len(text) > most {
		return string(text[:most]) + "..."
	}
	return string(text)
}
