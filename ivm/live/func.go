package live

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/intercept"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

// call is a function that stands for a query.
type call struct {
	row     reflect.Type
	resolve resolver
}

// Func returns the query of a function that [ivm.WatchFunc] could watch, such as a method that sqlc generated.
// The function's argument comes from arg, which has the part of a [Query]'s Args. If arg is nil, it is the zero P.
//
// Rows are sent as encoding/json writes them, unless As is set to [HTML] of the same T. The function gets the
// values of the request's context, so what it makes for one client is never sent to another.
func Func[P, T any](fn func(context.Context, P) ([]T, error), arg func(r *http.Request, params url.Values) (P, error)) Query {
	resolve := func(e *engine.Engine, r *http.Request, params url.Values) (_ statement, err error) {
		var given P
		if arg != nil {
			given, err = arg(r, params)
		}
		if err != nil {
			return statement{}, err
		}
		q, err := intercept.Record(r.Context(), e.SQL(), fn, given)
		if err != nil {
			return statement{}, e.OrClosed(err)
		}
		decode := func(columns *engine.Columns, rows []value.Row, of *seq.Tree[value.Row]) (any, error) {
			return q.Decode(context.Background(), columns.ForFunc(), rows, of)
		}
		return statement{sql: q.SQL, args: q.Args, arg: given, decoder: &decoder{decode: decode}}, nil
	}
	return Query{call: &call{reflect.TypeFor[T](), resolve}}
}

func (c *call) check(q Query) error {
	if q.SQL != "" || q.Args != nil {
		return errors.New("it is made by Func, so it can have no SQL or Args")
	}
	if q.As.row != nil && q.As.row != c.row {
		return fmt.Errorf("its function gives rows of %v, and its format takes %v", c.row, q.As.row)
	}
	return nil
}
