package replay

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/value"
)

// strictness is how much of a column's values is compared.
type strictness int

const (
	exact     strictness = iota
	unordered            // not the order within nested results and concatenated text
	ignored
)

// Sums of reals depend on their order in the last digits, so reals are compared to about nine. Two that
// are close can lie across a step of one rounding, but not of both. The steps avoid round numbers.
const droppedBits = 22

var roundings = []uint64{0x05a5a5, 0x25a5a5}

// lens turns rows into keys, which are equal if the rows differ only in what is left open.
type lens struct {
	levels   []strictness // of each column
	rounding uint64
	equals   []bool     // the column may show any of several values that SQL holds equal, such as 1 and 1.0
	folds    bool       // so may texts be, under NOCASE or RTRIM
	variants [][]string // the keys of the answers that the levels were found from
}

func (l lens) keys(rows []value.Row) []string {
	keys := make([]string, len(rows))
	for i, row := range rows {
		parts := make([]string, len(row))
		for column, v := range row {
			parts[column] = l.key(v, column)
		}
		keys[i] = strings.Join(parts, ",")
	}
	return keys
}

func (l lens) column(rows []value.Row, column int) []string {
	keys := make([]string, len(rows))
	for i, row := range rows {
		keys[i] = l.key(row[column], column)
	}
	return keys
}

// byStrictness returns the columns, the most strictly compared first.
func (l lens) byStrictness() (columns []int) {
	for column := range l.levels {
		columns = append(columns, column)
	}
	slices.SortStableFunc(columns, func(a, b int) int { return int(l.levels[a] - l.levels[b]) })
	return columns
}

func (l lens) key(v value.Value, column int) string {
	if l.levels[column] == ignored {
		return ""
	}
	// SQLite does not always mark a nested result as JSON, so any text that spells one is read as one.
	if v = v.Plain(); v.Kind() == value.KindText && strings.IndexAny(v.Text(), "[{") == 0 {
		if parsed, err := result.ParseJSON(v.Text()); err == nil {
			v = parsed
		}
	}
	return l.spell(v, column)
}

func (l lens) spell(v value.Value, column int) string {
	loose, equals := l.levels[column] == unordered, l.equals != nil && l.equals[column]
	var parts []string
	switch v.Kind() {
	case value.KindArray:
		for _, element := range v.Elements().All() {
			parts = append(parts, l.spell(element, column))
		}
		if loose {
			slices.Sort(parts)
		}
		return "[" + strings.Join(parts, ",") + "]"
	case value.KindObject:
		names, members := v.Members()
		for i, member := range members {
			parts = append(parts, strconv.Quote(names.List[i])+l.spell(member, column))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	case value.KindJSON: // true, false or a number
		if number, whole := value.ParseNumber(v.Text()); whole {
			return l.spell(number, column)
		}
		return v.Text()
	case value.KindText:
		text := []byte(v.Text())
		if equals && l.folds {
			text = []byte(value.RTrim.Fold(value.Lower(v.Text())))
		}
		if loose {
			slices.Sort(text)
		}
		return strconv.Quote(string(text))
	case value.KindInt:
		if equals && math.Abs(v.Real()) < 1e8 { // rounding keeps these apart
			return l.real(v.Real())
		}
	case value.KindReal:
		return l.real(v.Real())
	default:
	}
	return v.String()
}

func (l lens) real(f float64) string {
	const noise = 1e-12 // what is left when a sum cancels out
	if math.Abs(f) < noise {
		f = 0
	}
	return "~" + strconv.FormatUint((math.Float64bits(f)+l.rounding)>>droppedBits, 16)
}
