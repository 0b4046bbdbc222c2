package engine

import (
	"database/sql"
	"fmt"
	"slices"
	"strconv"

	"github.com/freshet-db/freshet/internal/value"
)

// arguments are what a caller gave for a query's parameters.
type arguments struct {
	values value.Row
	names  []string // nil unless one has a name
}

// convert may run the caller's own Value methods, so it is not called with the mutex held.
func convert(given []any) (_ arguments, err error) {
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

// arrange returns a value for each parameter. A named argument serves the parameters of that name. The
// others serve the rest in order, except that $2 means the second, as it does to the SQLite driver.
func (a arguments) arrange(params []string) (value.Row, error) {
	args, names := a.values, a.names
	if names == nil && !slices.ContainsFunc(params, func(p string) bool { return dollarNumber(p) > 0 }) {
		if len(args) != len(params) {
			return nil, fmt.Errorf("%w: the query takes %d, and got %d", ErrArguments, len(params), len(args))
		}
		return args, nil
	}
	var positional []int
	for i := range args {
		if names == nil || names[i] == "" {
			positional = append(positional, i)
		}
	}
	arranged, used, next := make(value.Row, len(params)), make([]bool, len(args)), 0
	for i, param := range params {
		at := -1
		if param != "" {
			at = slices.Index(names, param[1:])
		}
		if at < 0 {
			n := dollarNumber(param)
			if n == 0 {
				next++
				n = next
			}
			if n > len(positional) {
				return nil, fmt.Errorf("%w: parameter %d %s has none", ErrArguments, i+1, param)
			}
			at = positional[n-1]
		}
		arranged[i], used[at] = args[at], true
	}
	if at := slices.Index(used, false); at >= 0 {
		return nil, fmt.Errorf("%w: the query has no parameter for argument %d", ErrArguments, at+1)
	}
	return arranged, nil
}

func dollarNumber(param string) int {
	if param == "" || param[0] != '$' {
		return 0
	}
	n, _ := strconv.Atoi(param[1:])
	return max(n, 0)
}
