package pipeline

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// Query is a SELECT, checked and bound against the present schema. It is immutable.
type Query struct {
	*plan.Statement
	plan.Reads
	// Unsupported says why the query cannot be maintained incrementally, or is nil.
	Unsupported error

	variant *variant
	lifted  value.Row // its constants that have become arguments
}

// arguments returns what a partition of the query's shape is opened with.
func (q *Query) arguments(given value.Row) value.Row { return slices.Concat(given, q.lifted) }

// variant is the queries of a family that differ only in constants which have become arguments.
type variant struct {
	logical *plan.Plan
	latest  *Plan      // the last to be opened
	wary    work.Units // while it is above 0, pushes run on a fork
	times   Times
}

// Timed reports whether the query's operators read the time.
func (q *Query) Timed() bool { return q.Unsupported == nil && q.variant.logical.ReadsTime() }

// Variant is equal for the queries that can share operators.
type Variant struct{ *variant }

// Variant returns the query's.
func (q *Query) Variant() Variant { return Variant{q.variant} }

// family is the queries that differ only in constants compared for equality.
type family struct {
	seen     []map[string]bool   // the first few values of each constant
	variants map[string]*variant // by the constants that they keep
}

const (
	// A constant that keeps one of a few values, as in open = 1, allows a smaller index. One that takes
	// more than this is an argument in all but name.
	fewValues    = 3
	mostQueries  = 1024
	mostVariants = 64
)

// Prepare returns a query, which is cached until the schema changes.
func (p *Pipeline) Prepare(sql string) (*Query, error) {
	if q := p.queries[sql]; q != nil {
		return q, nil
	}
	statement, err := plan.Parse(p.store.Conn(), p.catalog, sql)
	if err != nil {
		return nil, err
	}
	q := &Query{Statement: statement}
	if q.Reads, err = statement.Reads(p.catalog); err != nil {
		return nil, err
	}
	return p.keep(q, sql, "")
}

// Comparisons returns those of a query's parameters with stored columns.
func (p *Pipeline) Comparisons(q *Query) ([]plan.Comparison, error) { return q.Comparisons(p.catalog) }

// PrepareFor is Prepare for some arguments, of which it only matters which are lists.
func (p *Pipeline) PrepareFor(sql string, args value.Row) (*Query, error) {
	q, err := p.Prepare(sql)
	if err != nil || !slices.ContainsFunc(args, plan.IsList) {
		return q, err
	}
	lists := "\x00"
	for i, arg := range args {
		if plan.IsList(arg) {
			lists += strconv.Itoa(i) + ","
		}
	}
	if listed := p.queries[lists+sql]; listed != nil {
		return listed, nil
	}
	return p.keep(&Query{Statement: q.WithLists(args), Reads: q.Reads}, sql, lists)
}

// Signature infers the types of a query, whose optional parameters may be NULL.
func (p *Pipeline) Signature(sql string, optional []string) (plan.Signature, error) {
	q, err := p.Prepare(sql)
	if err != nil {
		return plan.Signature{}, err
	}
	return q.Signature(p.catalog, q.Nested, optional)
}

// keep binds a query, and caches it.
func (p *Pipeline) keep(q *Query, sql, lists string) (*Query, error) {
	var unsupported *plan.Unsupported
	if err := p.bind(q, lists); errors.As(err, &unsupported) {
		q.Unsupported = err
	} else if err != nil {
		return nil, err
	}
	if len(p.queries) >= mostQueries {
		clear(p.queries)
	}
	p.queries[lists+sql] = q
	return q, nil
}

func (p *Pipeline) bind(q *Query, lists string) error {
	template, constants := q.Template()
	template = lists + template
	f := p.families[template]
	if f == nil {
		if len(p.families) >= mostQueries {
			clear(p.families)
		}
		f = &family{seen: make([]map[string]bool, len(constants)), variants: map[string]*variant{}}
		p.families[template] = f
	}
	var (
		lifted []plan.Constant
		kept   strings.Builder
	)
	for i, constant := range constants {
		if f.seen[i] == nil {
			f.seen[i] = map[string]bool{}
		}
		if len(f.seen[i]) <= fewValues {
			f.seen[i][constant.Text] = true
		}
		kept.WriteByte(0)
		if len(f.seen[i]) <= fewValues {
			kept.WriteString(constant.Text)
			continue
		}
		v, err := constant.Value(p.catalog)
		if err != nil {
			return err
		}
		lifted, q.lifted = append(lifted, constant), append(q.lifted, v)
	}
	q.variant = f.variants[kept.String()]
	if q.variant != nil {
		return nil
	}
	logical, err := q.Bind(p.catalog, lifted, q.Nested)
	q.variant = &variant{logical: logical}
	if err == nil && len(f.variants) < mostVariants {
		f.variants[kept.String()] = q.variant
	}
	return err
}
