package filetable

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// A range of keys is read as a few statements. To go on after (a, b), a reader asks for a = ? AND b > ?,
// and then for a > ?. Each of these is one seek, whatever the directions and the NULLs, which is not so
// for one condition that covers both.

// step is a statement that fixes some terms of the order, and bounds the next one.
type step struct {
	fixed    int
	from, to side
	resumes  int // the sorted terms that from is about, if all others are fixed
	gives    outcome
}

// outcome is what a step gives of its rows.
type outcome uint8

const (
	allRows     outcome = iota
	chunk               // the first few
	nextTerm            // of the first, whatever the filter
	lastSkipped         // the one at an offset
	count
)

// side is how a step is bounded at one end.
type side uint8

const (
	unbounded side = iota
	exclusive
	inclusive
)

// edge is one end of a range: the values of the terms that are not yet fixed, and whether rows that have all
// of them are within.
type edge struct {
	values value.Row
	within bool
}

var noEdge = edge{within: true}

func (e edge) next() edge    { return edge{e.values[1:], e.within} }
func (e edge) isOpen() bool  { return len(e.values) == 0 }
func (e edge) isShut() bool  { return len(e.values) == 0 && !e.within }
func (e edge) isNull() bool  { return len(e.values) > 0 && e.values[0].IsNull() }
func (e edge) isValue() bool { return len(e.values) > 0 && !e.values[0].IsNull() }

// side is inclusive if one comparison covers all of the edge.
func (e edge) side() side {
	switch {
	case !e.isValue():
		return unbounded
	case len(e.values) == 1 && e.within:
		return inclusive
	}
	return exclusive
}

// servedTerm is a term of the order that the index has.
type servedTerm struct {
	expr.Term
	nullable bool
	// turns is set if a later term goes against the index when this one goes with it. SQLite would sort each run of ties.
	turns bool
}

func (r *reader) servedTerms() []servedTerm {
	terms, backward := make([]servedTerm, r.served), make([]bool, r.served)
	for i, t := range r.path.Order[:r.served] {
		at := r.path.Position(r.schema, t.Expr)
		terms[i] = servedTerm{Term: t, nullable: at < 0 || !r.schema.Columns[at].NotNull}
		if k := r.keyOf(t); k >= 0 {
			backward[i] = t.Desc != r.path.Keys[k].Desc
		} else {
			backward[i] = t.Desc != slices.ContainsFunc(r.schema.Locator(), func(k schema.Term) bool { return k.Column == at && k.Desc })
		}
		for before := range i {
			terms[before].turns = terms[before].turns || backward[before] != backward[i] || t.NullsHigh && terms[i].nullable
		}
	}
	return terms
}

func (r *reader) decodeEdges() (from, to edge) {
	var rest string
	r.edges, rest = key.AppendValues(r.edges[:0], r.span.From, r.path.Sought)
	from = edge{r.edges, rest != key.End && (rest != "" || !r.span.After)}
	r.edges, rest = key.AppendValues(r.edges, r.span.To, r.served)
	return from, edge{r.edges[len(from.values):], rest != "" || r.span.To == ""}
}

// walk reads the rows between two edges among those whose terms before at are fixed. It reports whether the pass goes on.
func (r *reader) walk(at int, from, to edge) bool {
	switch {
	case from.isShut() || to.isShut():
		return true
	case at == r.served:
		s := step{fixed: at, resumes: len(from.values), from: exclusive}
		if from.within {
			s.from = inclusive
		}
		return r.run(s, from.values)
	case !from.isOpen() && !to.isOpen() && value.Compare(from.values[0], to.values[0], r.terms[at].Collation) == 0:
		return r.fix(at, from.values[0], from.next(), to.next())
	}
	return (from.isOpen() || from.side() == inclusive || r.fix(at, from.values[0], from.next(), noEdge)) &&
		r.between(at, from, to) &&
		(to.isOpen() || to.side() == inclusive || r.fix(at, to.values[0], noEdge, to.next()))
}

// fix walks the rows that have one value of a term.
func (r *reader) fix(at int, v value.Value, from, to edge) bool {
	if v.IsNull() && !r.terms[at].nullable {
		return true
	}
	r.params = append(r.params, v)
	more := r.walk(at+1, from, to)
	r.params = r.params[:len(r.params)-1]
	return more
}

// between reads the rows whose term lies between the edges' first values. No comparison finds NULLs, so those are read apart.
func (r *reader) between(at int, from, to edge) bool {
	t := &r.terms[at]
	switch nullsFirst := t.Desc == t.NullsHigh; {
	case from.isOpen() && to.isOpen() && (!t.NullsHigh || !t.nullable):
		return r.scan(step{fixed: at}, value.Null, value.Null)
	case nullsFirst:
		return to.isNull() || (!from.isOpen() || r.fix(at, value.Null, noEdge, noEdge)) && r.values(at, from, to)
	}
	return from.isNull() || r.values(at, from, to) && (!to.isOpen() || r.fix(at, value.Null, noEdge, noEdge))
}

// values reads the rows between two edges whose term is not NULL.
func (r *reader) values(at int, from, to edge) bool {
	s, t := step{fixed: at, from: from.side(), to: to.side()}, &r.terms[at]
	var first, last value.Value
	if s.from != unbounded {
		first = from.values[0]
	}
	if s.to != unbounded {
		last = to.values[0]
	}
	switch { // SQLite does not seek by IS NOT NULL under a collation
	case s.from != unbounded || s.to != unbounded:
	case t.Desc:
		s.to, last = inclusive, r.least(t.Term)
	default:
		s.from, first = inclusive, r.least(t.Term)
	}
	return r.scan(s, first, last)
}

// least returns the least value other than NULL that a term can have. A seek would make text of a number.
func (r *reader) least(t expr.Term) value.Value {
	var affinity value.Affinity
	if at := r.path.Position(r.schema, t.Expr); at >= 0 {
		affinity = r.schema.Columns[at].Affinity
	} else {
		affinity = r.path.Keys[r.keyOf(t)].Expr.Affinity
	}
	if affinity == value.TextAffinity {
		return value.Text("")
	}
	return value.Real(math.Inf(-1))
}

// soughtRuns is how many runs of ties a read seeks one by one. If it gets through those, runs are short beside
// what is wanted, and it is cheaper to have SQLite sort each.
const soughtRuns = 4

// scan runs a step between two values.
func (r *reader) scan(s step, first, last value.Value) bool {
	var buf [2]value.Value
	values := buf[:0]
	if s.from != unbounded {
		values = append(values, first)
	}
	if s.to != unbounded {
		values = append(values, last)
	}
	if !r.terms[s.fixed].turns || r.runs >= soughtRuns {
		return r.run(s, values)
	}
	r.runs++
	var next value.Row
	probe := s
	probe.gives = nextTerm
	more := r.execute(probe, values, 1, func(stmt *sqlite.Stmt) bool {
		next = stmt.Row()
		return false
	})
	if next == nil || !more || !r.fix(s.fixed, next[0], noEdge, noEdge) {
		return more && next == nil
	}
	if s.from == unbounded && s.to == unbounded { // NULLs are part of it
		return r.between(s.fixed, edge{values: next}, noEdge)
	}
	s.from = exclusive
	return r.scan(s, next[0], last)
}

// comparisons has the operator that keeps what comes later, by whether the term descends and by side.
var comparisons = map[bool][3]string{false: {"", " > ", " >= "}, true: {"", " < ", " <= "}}

func (r *reader) sql(s step) string {
	p := r.using
	if p.lastSQL == "" || p.last != s {
		if p.statements[s] == "" {
			p.statements[s] = r.write(s)
		}
		p.last, p.lastSQL = s, p.statements[s]
	}
	return p.lastSQL
}

func (r *reader) write(s step) string {
	params := len(r.using.bound)
	param := func() string {
		params++
		return "?" + strconv.Itoa(params)
	}
	where := r.indexCondition()
	for _, t := range slices.Concat(r.path.Equal, r.path.Order[:s.fixed]) {
		where = append(where, r.term(t)+" IS "+param())
	}
	var order []string
	for i, t := range r.terms[s.fixed:] {
		t.NullsHigh = t.NullsHigh && t.nullable && i > 0
		order = append(order, r.term(t.Term)+direction(t.Term))
	}
	tested := r.using.where
	if s.resumes > 0 { // one term, since the filter may guard what is sorted by
		tested = []string{expr.Opaque(expr.Balanced(append(slices.Clip(tested), r.resume(s, param)), "AND"))}
	} else if s.fixed < r.served {
		t := r.path.Order[s.fixed]
		if s.from != unbounded {
			where = append(where, r.term(t)+comparisons[t.Desc][s.from]+param())
		}
		if s.to != unbounded {
			where = append(where, r.term(t)+comparisons[!t.Desc][s.to]+param())
		}
	}
	if s.gives == nextTerm {
		return "SELECT " + r.term(r.path.Order[s.fixed]) + r.from() + whereAll(where) + " ORDER BY " + order[0] + " LIMIT +" + param()
	}
	for i, sql := range r.using.sorted {
		order = append(order, sql+direction(r.path.Order[r.served+i]))
	}
	filter, ordering := whereAll(append(where, tested...)), ""
	if len(order) > 0 {
		ordering = " ORDER BY " + strings.Join(order, ", ")
	}
	switch sql := r.selectFrom(r.using.columns) + filter + ordering; s.gives {
	case chunk:
		return sql + " LIMIT +" + param() // SQLite would compile the statement anew for each value of a bare parameter
	case lastSkipped:
		return sql + " LIMIT 1 OFFSET +" + param()
	case count:
		return "SELECT count(*)" + r.from() + filter
	default:
		return sql
	}
}

// resume returns the condition that a row's sorted terms come after some values. The first that differs decides.
func (r *reader) resume(s step, param func() string) string {
	var sql strings.Builder
	sql.WriteString("CASE")
	for i, x := range r.using.sorted[:s.resumes] {
		t, v := r.path.Order[r.served+i], param()
		null := x // which of the two is NULL, if one is and the row comes later
		if t.Desc == t.NullsHigh {
			null = v
		}
		sql.WriteString(" WHEN " + x + " IS NOT " + v + " THEN coalesce(" + x + comparisons[t.Desc][exclusive] + v + ", " + null + " IS NULL)")
	}
	if s.from == inclusive {
		sql.WriteString(" ELSE 1")
	}
	return sql.String() + " END"
}

func direction(t expr.Term) string {
	switch {
	case t.Desc && t.NullsHigh:
		return " DESC NULLS FIRST"
	case t.Desc:
		return " DESC"
	case t.NullsHigh:
		return " NULLS LAST"
	}
	return ""
}
