package operators_test

import (
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/operators"
	"github.com/freshet-db/freshet/storage/memtable"
)

// This file alone calls the operators' constructors. It wires lines such as
//
//	best = take players limit=$1 offset=2
//
// of a name, an operator, its inputs, and options. The last line is the root. Lists have commas. An
// expression is a column, an argument such as $1, a literal, or two of them around one of = < > + *.
// A sort term may end in :desc or :nocase.

// stream is an operator and the names of its columns.
type stream struct {
	op      graph.Operator
	columns []string
}

type options map[string]string

func (o options) has(name string) bool {
	_, ok := o[name]
	return ok
}

func (r *rig) wire(text string) {
	streams := map[string]stream{}
	for line := range strings.Lines(strings.TrimSpace(text)) {
		fields, opts := strings.Fields(line), options{}
		var inputs []stream
		for _, field := range fields[3:] {
			name, setting, _ := strings.Cut(field, "=")
			if input, ok := streams[field]; ok {
				inputs = append(inputs, input)
			} else {
				opts[name] = setting
			}
		}
		var s stream
		if fields[2] == "source" {
			s = r.source(fields[3], opts)
		} else {
			s = operator(r.graph, fields[2], inputs, opts, streams)
		}
		streams[fields[0]], r.root, s.op.Node().Detail = s, s.op, fields[0]
	}
}

func operator(g *graph.Graph, kind string, inputs []stream, opts options, streams map[string]stream) stream {
	var in stream
	if len(inputs) > 0 {
		in = inputs[0]
	}
	switch kind {
	case "filter":
		return stream{operators.NewFilter(g, in.op, in.test(opts["where"])), in.columns}
	case "project":
		return stream{operators.NewProject(g, in.op, in.evals(opts["columns"])), list(opts["columns"])}
	case "order":
		return stream{operators.NewOrder(g, in.op, in.keyer(opts["by"])), in.columns}
	case "index":
		return stream{operators.NewIndex(g, operators.Inner{Input: in.op, Args: in.evals(opts["args"])}, in.selection(opts)), in.columns}
	case "join":
		return join(g, in, inputs[1], opts)
	case "nest":
		return nest(g, in, opts, streams)
	case "take":
		limit, offset := in.evals(opts["limit"]), in.evals(opts["offset"]+",0")
		return stream{operators.NewTake(g, in.op, func(args value.Row) (int64, int64) {
			return limit[0].Of(nil, args).Int(), offset[0].Of(nil, args).Int()
		}), in.columns}
	case "readahead":
		return stream{operators.NewReadAhead(g, in.op, int(literal(opts["rows"]).Int())), in.columns}
	case "cap":
		return stream{operators.NewCap(g, in.op), nil}
	case "aggregate":
		spec, columns := in.aggregation(opts)
		return stream{operators.NewAggregate(g, in.op, spec), columns}
	case "distinct":
		spec, columns := in.aggregation(opts)
		return stream{operators.NewDistinct(g, in.op, spec), columns}
	case "union":
		return stream{operators.NewUnion(g, []graph.Operator{in.op, inputs[1].op}), in.columns}
	case "values":
		var rows []expr.Evals
		for row := range strings.SplitSeq(opts["rows"], ";") {
			rows = append(rows, in.evals(row))
		}
		return stream{operators.NewValues(g, rows), list(opts["as"])}
	}
	panic("unknown operator " + kind)
}

// source reads a table through an index in memory. Under recall it is told no more than a file would tell it.
func (r *rig) source(name string, opts options) stream {
	t := r.tables.Named(name)
	var s stream
	for _, column := range t.Schema.Columns {
		s.columns = append(s.columns, column.Name)
	}
	opts["order"] += "," + s.columns[0]
	spec := operators.SourceSpec{Selection: s.selection(opts), Filter: s.test(opts["filter"]), Used: s.positions()}
	if opts.has("used") {
		spec.Used = slices.DeleteFunc(spec.Used, func(at int) bool { return !slices.Contains(list(opts["used"]), s.columns[at]) })
	}
	index := t.Index(memtable.IndexSpec{Name: name + describe(opts), Filter: spec.Filter, Bucket: spec.Bucket, Order: spec.Order})
	spec.Reader, r.indexes = index, append(r.indexes, index)
	var source *operators.Source
	if r.recall {
		source = operators.NewFileSource(r.graph, spec, operators.RecallSpec{
			Columns: s.positions(), Locator: s.keyer(s.columns[0]), Whole: opts.has("whole"),
		})
	} else {
		source = operators.NewSource(r.graph, spec)
	}
	r.sources[t], s.op = append(r.sources[t], source), source
	return s
}

// selection compares the columns of by with $1, $2 and so on. With from, the order's first term is at least that.
func (s stream) selection(opts options) operators.Selection {
	var args []string
	for i := range list(opts["by"]) {
		args = append(args, "$"+strconv.Itoa(i+1))
	}
	selection := operators.Selection{
		Bucket: s.keyer(opts["by"]), Order: s.keyer(opts["order"]), Wanted: s.keyer(strings.Join(args, ",")), Residual: s.test(opts["where"]),
		Possible: func(_, given value.Row) bool { return !slices.ContainsFunc(given[:len(args)], value.Value.IsNull) },
	}
	if opts.has("from") {
		from := s.keyer(opts["from"])
		selection.Bounds = func(args value.Row) (string, string) { return string(from.Append(nil, nil, args)), key.End }
	}
	return selection
}

func join(g *graph.Graph, outer, inner stream, opts options) stream {
	columns := slices.Concat(outer.columns, inner.columns)
	if opts.has("left") {
		columns = append(columns, "matched")
	}
	return stream{operators.NewJoin(g, outer.op, operators.JoinSpec{
		Inner: operators.Inner{Input: inner.op, Args: outer.evals(opts["args"])}, Left: opts.has("left"), Single: opts.has("single"),
		OuterColumns: outer.positions(), InnerColumns: inner.positions(), OuterEnd: key.Relation(0), InnerEnd: key.Relation(1),
	}), columns}
}

// nest appends a column for each stream in scalar, which is its last column, and for each in exists.
func nest(g *graph.Graph, outer stream, opts options, streams map[string]stream) stream {
	var subqueries []operators.Subquery
	names := list(opts["scalar"] + "," + opts["exists"])
	for i, name := range names {
		s := streams[name]
		inner := operators.Inner{Input: s.op, Args: outer.evals(opts["args"])}
		if i < len(list(opts["scalar"])) {
			subqueries = append(subqueries, operators.Subquery{Inner: inner, Value: s.evals(s.columns[len(s.columns)-1])[0]})
		} else {
			subqueries = append(subqueries, operators.Exists(inner))
		}
	}
	return stream{operators.NewNest(g, outer.op, subqueries), slices.Concat(outer.columns, names)}
}

var functions = map[string]expr.Aggregate{
	"count": expr.AggCount, "sum": expr.AggSum, "total": expr.AggTotal, "avg": expr.AggAvg, "min": expr.AggFirst,
	"max": expr.AggFirst, "concat": expr.AggConcat, "array": expr.AggArray, "object": expr.AggObject,
}

// aggregation reads calls such as count(), sum(distinct:score) and concat(name;/). The columns are the
// functions' names, and then carry. With pick, the carried values vary within a group.
func (s stream) aggregation(opts options) (spec operators.AggregateSpec, columns []string) {
	spec = operators.AggregateSpec{Keys: s.keyer(opts["by"]), Carried: s.evals(opts["carry"]), Varies: opts.has("pick"), Pick: s.keyer(opts["pick"])}
	for _, text := range list(opts["calls"]) {
		name, args, _ := strings.Cut(strings.TrimSuffix(text, ")"), "(")
		args, distinct := strings.CutPrefix(strings.ReplaceAll(args, ";", ","), "distinct:")
		call := operators.Call{Function: functions[name], Args: s.evals(args), Filter: s.test(opts["filter"]), Order: s.keyer(opts["order"])}
		switch {
		case name == "min":
			call.Order = s.keyer(args)
		case name == "max":
			call.Order = s.keyer(args + ":desc")
		case distinct:
			call.Distinct = s.keyer(args)
		}
		spec.Calls, columns = append(spec.Calls, call), append(columns, name)
	}
	return spec, append(columns, list(opts["carry"])...)
}

func list(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == ',' })
}

func describe(opts options) string { return opts["filter"] + ";" + opts["by"] + ";" + opts["order"] }

func (s stream) positions() (all []int) {
	for at := range s.columns {
		all = append(all, at)
	}
	return all
}

func (s stream) compiler() expr.Compiler {
	c := expr.Compiler{Args: []expr.ID{-1, -2, -3}}
	for at := range s.columns {
		c.Row = append(c.Row, expr.ID(at))
	}
	return c
}

func (s stream) parse(text string) *expr.Expr {
	if at := slices.Index(s.columns, text); at >= 0 {
		return expr.Ref(expr.ID(at), text, expr.Traits{})
	}
	for i, op := range []expr.Op{expr.Eq, expr.Lt, expr.Gt, expr.Add, expr.Mul} {
		if a, b, ok := strings.Cut(text, "=<>+*"[i:i+1]); ok {
			return expr.New(op, s.parse(a), s.parse(b))
		}
	}
	if number, ok := strings.CutPrefix(text, "$"); ok {
		return expr.Ref(-expr.ID(literal(number).Int()), text, expr.Traits{})
	}
	return expr.Constant(literal(text))
}

func literal(text string) value.Value {
	if number, whole := value.ParseNumber(text); whole {
		return number
	} else if text == "NULL" {
		return value.Null
	}
	return value.Text(text)
}

func (s stream) parseList(text string) (parsed []*expr.Expr) {
	for _, item := range list(text) {
		parsed = append(parsed, s.parse(item))
	}
	return parsed
}

func (s stream) evals(text string) expr.Evals { return s.compiler().Evals(s.parseList(text)) }
func (s stream) test(text string) expr.Test   { return s.compiler().Test(s.parseList(text)) }

func (s stream) keyer(text string) expr.Keyer {
	var terms []expr.Term
	for _, item := range list(text) {
		item, how, _ := strings.Cut(item, ":")
		term := expr.Term{Expr: s.parse(item), Term: key.Term{Desc: how == "desc"}}
		if how == "nocase" {
			term.Collation = value.NoCase
		}
		terms = append(terms, term)
	}
	return s.compiler().Keyer(terms)
}
