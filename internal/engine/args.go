package engine

import (
	"database/sql"
	"fmt"
	"slices"
	"strconv"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// arguments are what a caller gave for a query's parameters.
type arguments struct {
	values value.Row
	names  []string // nil unless one has a name
}

// convert may run the caller's own Value methods, so it is not called with the mutex held.
func convert(given []any) (_ arguments, err error) {
	defer sqlite.Recover(&err, "an argument's Value method")
	var names []string
	args := make(value.Row, len(given))
	for i, arg := range given {
		if named, ok := arg.(sql.NamedArg); ok {
			if names == nil {
				names = make([]string, len(given))
			}
			names[i], arg = named.Name, named.Value
		}
		if args[i], err = value.Of(arg); err != nil {
			return arguments{}, fmt.Errorf("%w: argument %d: %w", ErrArguments, i+1, err)
		}
		args[i] = args[i].Plain()
	}
	return arguments{args, names}, nil
}

// arrange returns a value for each parameter: the one that the SQLite driver would bind. A parameter
// whose name no argument has, which the driver refuses, takes the first spare argument without a name.
func (a arguments) arrange(params []string) (value.Row, error) {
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

// positional returns arguments without names that arrange turns into the given value of each parameter.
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
