package filetable

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

const (
	// sampled is the size of a sample. Each of its rows may cost the read of a page.
	sampled = 128
	// counted is how many rows are stepped over to size a table, at each of its ends.
	counted = 512
)

func (f file) name() string { return "main." + sqlite.Quote(f.schema.Name) }

// firstKey returns the SQL of the first term that rows are stored by.
func (f file) firstKey() string {
	term := f.schema.Locator()[0]
	if f.schema.Rowid >= 0 {
		return term.SQL
	}
	return collated(term.SQL, term.Collation)
}

func (f file) countTo(limit int64) (int64, error) {
	n, err := f.session.Conn.Value("SELECT count(*) FROM (SELECT 1 FROM "+f.name()+" LIMIT ?)", value.Int(limit))
	return n.Int(), err
}

// keysAt returns the first key of the rows that are some way in from each end, if those are integers.
func (f file) keysAt(offset int64) (low, high float64, integers bool, err error) {
	const sql = "SELECT (SELECT %[1]s FROM %[2]s ORDER BY 1 LIMIT 1 OFFSET ?1), (SELECT %[1]s FROM %[2]s ORDER BY 1 DESC LIMIT 1 OFFSET ?1)"
	rows, err := f.session.Conn.Rows(fmt.Sprintf(sql, f.firstKey(), f.name()), value.Int(offset))
	if err != nil {
		return 0, 0, false, err
	}
	keys := rows[0]
	return keys[0].Real(), keys[1].Real(), keys[0].Class() == value.KindInt && keys[1].Class() == value.KindInt, nil
}

// Size implements table.Statistics. A small table is counted. A large one is taken to be as dense in its
// integer keys as it is at its ends.
func (f file) Size() (int64, error) {
	n, err := f.countTo(2 * counted)
	if err != nil || n < 2*counted {
		return n, err
	}
	const leastRowBytes = 16
	most, err := f.session.Conn.Value("SELECT page_count * page_size / ? FROM pragma_page_count, pragma_page_size", value.Int(leastRowBytes))
	if err != nil {
		return 0, err
	}
	first, last, integers, err := f.keysAt(0)
	if err != nil {
		return 0, err
	}
	low, high, _, err := f.keysAt(counted)
	if err != nil {
		return 0, err
	}
	if !integers || low == first || high == last {
		return f.sizeWithoutKeys(most.Int())
	}
	// The wider gap is the mean one, unless one end is far the sparser: a stray key, or what a purge has left.
	narrow, wide := min(low-first, last-high), max(low-first, last-high)
	between := (high - low) / min(wide, 4*narrow) * counted
	return int64(min(2*counted+max(between, 0), float64(most.Int()))), nil
}

func (f file) sizeWithoutKeys(most int64) (int64, error) {
	const further = 16384
	n, err := f.countTo(further)
	if err != nil || n < further {
		return n, err
	}
	for _, index := range f.schema.Indexes {
		analysed, err := f.Analysed(index)
		if err != nil {
			return 0, err
		}
		if index.Where == "" && len(analysed) > 0 && analysed[0] > further {
			return int64(analysed[0]), nil
		}
	}
	return max(int64(math.Sqrt(further*float64(most))), further), nil
}

// Sample implements table.Statistics. Keys that are not integers cannot be sought at random, but such keys
// are mostly random themselves, so the first rows do.
func (f file) Sample(columns []int) (rows []value.Row, whole bool, err error) {
	list := make([]string, len(columns))
	for i, at := range columns {
		list[i] = fmt.Sprintf("iif(octet_length(%s) > 2000, '', %[1]s)", sqlite.Quote(f.schema.Columns[at].Name))
	}
	sql := "SELECT " + strings.Join(list, ", ") + " FROM " + f.name() + " NOT INDEXED"
	keep := func(stmt *sqlite.Stmt) bool {
		row := make(value.Row, len(f.schema.Columns))
		for i, at := range columns {
			row[at] = stmt.Column(i)
		}
		rows = append(rows, row)
		return true
	}
	n, err := f.countTo(2*sampled + 1)
	if err != nil {
		return nil, false, err
	}
	first, last, integers, err := f.keysAt(0)
	if err != nil {
		return nil, false, err
	}
	if whole = n <= 2*sampled; whole || !integers || last-first < sampled {
		err = f.session.Conn.Each(sql+" LIMIT ?", value.Row{value.Int(2 * sampled)}, keep)
		return rows, whole && err == nil, unlessInData(err)
	}
	sql += fmt.Sprintf(" WHERE %[1]s >= ? ORDER BY %[1]s LIMIT 1", f.firstKey())
	for i := 0; i < sampled && err == nil; i++ {
		from := value.Real(math.Floor(first + table.Scatter(i, sampled)*(last-first)))
		err = unlessInData(f.session.Conn.Each(sql, value.Row{from}, keep))
	}
	return rows, false, err
}

// unlessInData drops the error of a virtual column that cannot be computed for a row, which no view may ever read.
func unlessInData(err error) error {
	if isDataError(err) {
		return nil
	}
	return err
}

// Probe implements table.Statistics.
func (f file) Probe(path *table.Path, c expr.Compiler, span table.Range, n int, visit func(value.Row)) error {
	if span.From >= span.To {
		return nil
	}
	return f.Open(path, c).Read(span, &prober{span.To, n, visit})
}

type prober struct {
	to    string
	left  int
	visit func(value.Row)
}

func (p *prober) Visit(key string, row value.Row) bool {
	if key >= p.to {
		return false
	}
	p.visit(row)
	p.left--
	return p.left > 0
}

// Analysed implements table.Statistics.
func (f file) Analysed(index *schema.Index) (counts []float64, err error) {
	conn := f.session.Conn
	exists, err := conn.Value("SELECT count(*) FROM pragma_table_info('sqlite_stat1', 'main') WHERE name IN ('tbl', 'idx', 'stat')")
	if err != nil || exists.Int() < 3 {
		return nil, err
	}
	name := index.Name
	if index.Primary && f.schema.Rowid < 0 {
		name = f.schema.Name
	}
	stat, err := conn.Value("SELECT max(stat) FROM main.sqlite_stat1 WHERE tbl = ? AND idx = ?", value.Text(f.schema.Name), value.Text(name))
	for word := range strings.FieldsSeq(stat.Text()) {
		n, notNumber := strconv.ParseUint(word, 10, 63)
		if notNumber != nil { // options follow the numbers
			break
		}
		counts = append(counts, float64(n))
	}
	return counts, err
}
