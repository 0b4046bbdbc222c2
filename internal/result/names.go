package result

import (
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/value"
)

// Names returns the member names of a row. As in a SQLite view, a name that repeats an earlier one,
// in any case, gets ":1", ":2" and so on. SQLite turns to random numbers after 4; Names counts on.
func Names(columns []string) []string {
	names := make([]string, len(columns))
	taken := make(map[string]bool, len(columns))
	counts := map[string]int{}
	for i, name := range columns {
		name = Readable(name)
		stem := name
		if before, ok := strings.CutSuffix(strings.TrimRight(name, "0123456789"), ":"); ok {
			stem = before
		}
		for taken[value.Lower(name)] {
			counts[value.Lower(stem)]++
			name = stem + ":" + strconv.Itoa(counts[value.Lower(stem)])
		}
		names[i], taken[value.Lower(name)] = name, true
	}
	return names
}
