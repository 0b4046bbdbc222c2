package engine

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// arguments are what a caller gave for a query's parameters.
type arguments struct {
	values value.Row
	names  []string  // nil unless one has a name
	times  value.Row // nil, or the values that were or held a time.Time, with NULL for the rest
}

// convert may run the caller's own Value methods, so it is not called with the mutex held.
func convert(given []any) (_ arguments, err error) {
	defer sqlite.Recover(&err, "an argument's Value method")
	var names []string
	var times value.Row
	args := make(value.Row, len(given))
	for i, arg := range given {
		if named, ok := arg.(sql.NamedArg); ok {
			if names == nil {
				names = make([]string, len(given))
			}
			names[i], arg = named.Name, named.Value
		}
		v, hasTime, err := value.OfTimeArgument(arg)
		if err != nil {
			return arguments{}, fmt.Errorf("%w: argument %d: %w", ErrArguments, i+1, err)
		}
		args[i] = v
		if hasTime {
			if times == nil {
				times = make(value.Row, len(given))
			}
			times[i] = v
		}
	}
	return arguments{args, names, times}, nil
}

// mostValues is how many parameters SQLite lets a statement have. In a rerun, each item of a list is one.
const mostValues = 32766

// arrange returns a value for each of a statement's parameters. That is a list only where it stands for the items of an IN.
func (a arguments) arrange(s *plan.Statement) (value.Row, error) {
	args, err := a.assign(s.Params)
	if err != nil || !slices.ContainsFunc(args, value.Value.IsJSON) {
		return args, err
	}
	args = slices.Clone(args)
	for i, use := range s.Uses() {
		if args[i], err = fit(args[i], use); err != nil {
			return nil, fmt.Errorf("%w: parameter %s %w", ErrArguments, cmp.Or(s.Params[i], strconv.Itoa(i+1)), err)
		}
	}
	if n := s.Values(args); n > mostValues {
		return nil, fmt.Errorf("%w: with their lists they are %d values, and the limit is %d; pass a longer list to json_each", ErrArguments, n, mostValues)
	}
	return args, nil
}

// fit returns an argument as a parameter can use it. JSON text is from a stream or a URL, and may be meant as text.
func fit(arg value.Value, use plan.Use) (value.Value, error) {
	isBlob := func(v value.Value) bool { return v.Kind() == value.KindBlob }
	switch {
	case use == plan.AsItems && arg.Kind() == value.KindJSON:
		return stream.ParseList(arg.Text())
	case !plan.IsList(arg):
	case use == plan.AsItems:
		return arg, nil
	case use == plan.AsScalar:
		return arg, errors.New("is a list, which can only be an item of IN (…) or go to a JSON function")
	case slices.ContainsFunc(arg.Items(), isBlob):
		return arg, errors.New("is a list with a blob, which JSON cannot hold")
	}
	return arg.Plain(), nil
}

// assign returns a value for each parameter: the one that the SQLite driver would bind. A parameter
// whose name no argument has, which the driver refuses, takes the first spare argument without a name.
func (a arguments) assign(params []string) (value.Row, error) {
	if a.names == nil && !slices.ContainsFunc(params, func(p string) bool { return p != "" }) {
		if len(a.values) != len(params) {
			return nil, a.miscount(len(params))
		}
		return a.values, nil
	}
	sources, used := make([]int, len(params)), make([]bool, len(a.values))
	takes := len(params)
	for i, param := range params {
		n := ordinal(param, i)
		sources[i], takes = n-1, max(takes, n)
		if n == 0 {
			sources[i] = slices.Index(a.names, param[1:])
		}
		if sources[i] >= 0 && sources[i] < len(used) {
			used[sources[i]] = true
		}
	}
	arranged, spare := make(value.Row, len(params)), 0
	for i, at := range sources {
		if at < 0 {
			at = a.spare(used, spare)
			spare = at + 1
		}
		if at >= len(a.values) {
			return nil, fmt.Errorf("%w: parameter %d %s has none", ErrArguments, i+1, params[i])
		}
		arranged[i] = a.values[at]
	}
	if a.spare(used, max(spare, takes)) < len(a.values) {
		return nil, a.miscount(takes)
	}
	return arranged, nil
}

// spare returns the first argument at or after from that has no name and is not used, or an index past the last.
func (a arguments) spare(used []bool, from int) int {
	for from < len(used) && (used[from] || a.names != nil && a.names[from] != "") {
		from++
	}
	return from
}

func (a arguments) miscount(takes int) error {
	return fmt.Errorf("%w: the query takes %d, and got %d", ErrArguments, takes, len(a.values))
}

// ordinal returns the number of the argument that the parameter at an index takes, or 0 if it goes by name.
// A bare question mark has SQLite's number, in which $2 counts as one more name.
func ordinal(param string, index int) int {
	if param == "" {
		return index + 1
	}
	n, err := strconv.Atoi(param[1:])
	if err != nil || param[0] != '?' && param[0] != '$' {
		return 0
	}
	return n
}

// positional returns arguments without names that assign turns into the given value of each parameter.
func positional(params []string, arranged value.Row) value.Row {
	byNumber := map[int]value.Value{}
	var byName value.Row
	for i, param := range params {
		if n := ordinal(param, i); n > 0 {
			byNumber[n] = arranged[i]
		} else {
			byName = append(byName, arranged[i])
		}
	}
	var args value.Row
	for n := 1; len(byNumber) > 0 || len(byName) > 0; n++ {
		arg, numbered := byNumber[n]
		delete(byNumber, n)
		if !numbered && len(byName) > 0 {
			arg, byName = byName[0], byName[1:]
		}
		args = append(args, arg)
	}
	return args
}
