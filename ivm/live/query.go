package live

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"regexp"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm"
)

// Query is a SELECT that clients may watch.
type Query struct {
	SQL string
	// Args returns the query's arguments, or refuses the view with [Refuse]. The request is as middleware
	// left it, and params are this view's own, which the request's URL need not show. A nil Args means no
	// arguments, and no refusals.
	//
	// It is called whenever a client asks for the view, and again at the Recheck interval of [Options].
	// Then an error or a panic ends the view, and other arguments replace its rows. Middleware does not run
	// again, and the request's headers and context values stay as they were, so look the session up here.
	Args func(r *http.Request, params url.Values) ([]any, error)
	// As is how the rows are sent: see [JSON] and [HTML]. By default each is an object of its columns.
	As Format

	call *call // in place of SQL and Args
}

// Queries are queries by name. A name has letters, digits, underscores and hyphens.
type Queries map[string]Query

// served is a query that has been checked.
type served struct {
	resolve resolver
	render  func(w io.Writer, rows any) error
}

type resolver func(*engine.Engine, *http.Request, url.Values) (statement, error)

// statement is what the application makes of a client's request for a view.
type statement struct {
	sql     string
	args    []any
	key     string // of args
	arg     any    // that a [Func] has made it of
	decoder *decoder
}

func (s statement) equal(other statement) bool {
	return s.sql == other.sql && s.key == other.key && reflect.DeepEqual(s.arg, other.arg)
}

var validName = regexp.MustCompile(`^[\pL\pN_-]+$`)

// serve returns the query ready to be served, or why it cannot be.
func (q Query) serve(ctx context.Context, e *engine.Engine, name string) (*served, error) {
	if !validName.MatchString(name) {
		return nil, errors.New("a name may have only letters, digits, underscores and hyphens")
	}
	if q.call != nil {
		return &served{q.call.resolve, q.As.render}, q.call.check(q)
	}
	params, columns, err := e.Check(ctx, q.SQL)
	if err != nil {
		return nil, err
	}
	if params > 0 && q.Args == nil {
		return nil, fmt.Errorf("%w: it takes %d, and has no Args", ivm.ErrArguments, params)
	}
	if q.As.decoder != nil {
		_, err = q.As.decoder.decode(columns, nil, nil)
	}
	return &served{q.resolve, q.As.render}, err
}

func (q Query) resolve(_ *engine.Engine, r *http.Request, params url.Values) (s statement, err error) {
	s = statement{sql: q.SQL, decoder: q.As.decoder}
	if q.Args != nil {
		s.args, err = q.Args(r, params)
	}
	return s, err
}

// argsKey returns a text that only equal arguments share. It copies them, so an Args may reuse its memory.
func argsKey(args []any) (string, error) {
	var key []byte
	for i, arg := range args {
		named, ok := arg.(sql.NamedArg)
		if ok {
			arg = named.Value
		}
		v, err := value.OfArgument(arg)
		if err != nil {
			return "", fmt.Errorf("%w: argument %d: %w", ivm.ErrArguments, i+1, err)
		}
		key = value.Append(value.AppendString(key, named.Name), v)
	}
	return string(key), nil
}
