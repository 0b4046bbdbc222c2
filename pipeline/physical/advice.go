package physical

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// advise returns the CREATE INDEX that would serve the equalities and the order, as far as those are plain
// columns. It returns "" if that would not help, or if the table has such an index.
func advise(scan *plan.Scan, c conditions, order []expr.Term) string {
	fixed := plainColumns(scan, nil, slices.Concat(rowTerms(c.equal), rowTerms(c.fixed)))
	terms := plainColumns(scan, fixed, order)
	helps := len(terms) > len(fixed) || slices.ContainsFunc(c.equal, func(e comparison) bool { return hasTerm(terms, e.term()) })
	if !helps || slices.ContainsFunc(scan.Indexes, func(x plan.Index) bool { return x.Where == "" && startsWith(x.Keys, terms, len(fixed)) }) {
		return ""
	}
	name, columns := scan.Table.Name, []string{}
	for _, t := range terms {
		column := scan.Table.Columns[position(scan, t.Expr)]
		sql := sqlite.Quote(column.Name)
		if t.Collation.String() != column.Collation {
			sql += " COLLATE " + t.Collation.String()
		}
		if t.Desc {
			sql += " DESC"
		}
		name, columns = name+"_"+column.Name, append(columns, sql)
	}
	return fmt.Sprintf("CREATE INDEX %s ON %s (%s)", sqlite.Quote(unusedName(scan.Table, name)), sqlite.Quote(scan.Table.Name), strings.Join(columns, ", "))
}

// plainColumns appends the terms that an index can have, each column once, up to the rowid.
func plainColumns(scan *plan.Scan, to, terms []expr.Term) []expr.Term {
	for _, t := range terms {
		at := position(scan, t.Expr)
		if at < 0 || at == scan.Table.Rowid || !t.Collation.BuiltIn() {
			break
		}
		if !slices.ContainsFunc(to, func(other expr.Term) bool { return expr.Equal(other.Expr, t.Expr) }) {
			to = append(to, t)
		}
	}
	return to
}

// startsWith reports whether an index's keys start with some terms, the first few of them in any order, and the
// rest as they are or all reversed.
func startsWith(keys, terms []expr.Term, unordered int) bool {
	if len(keys) < len(terms) || !covers(terms[:unordered], keys[:unordered]) {
		return false
	}
	keys, terms = keys[unordered:len(terms)], terms[unordered:]
	return slices.EqualFunc(keys, terms, func(k, t expr.Term) bool {
		return sameTerm(k, t) && (k.Desc == t.Desc) == (keys[0].Desc == terms[0].Desc)
	})
}

func unusedName(t *schema.Table, wanted string) string {
	name := wanted
	for n := 2; slices.ContainsFunc(t.Indexes, func(x *schema.Index) bool { return strings.EqualFold(x.Name, name) }); n++ {
		name = wanted + "_" + strconv.Itoa(n)
	}
	return name
}
