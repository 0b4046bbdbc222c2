// Package intercept makes a query of a Go function that runs one SELECT, such as a method that sqlc generated.
//
// The function is called with a context that carries a [Call], and the database's connections hand its
// statements to that instead of running them. Recording answers with no rows, and keeps the statement.
// Decoding answers with a view's rows, and keeps what the function makes of them.
package intercept

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
)

// ErrUnwatchable is wrapped by every error in how a function behaves.
var ErrUnwatchable = errors.New("the function cannot be watched")

func unwatchable(format string, args ...any) error {
	return fmt.Errorf("%w: "+format, append([]any{ErrUnwatchable}, args...)...)
}

// Call is one call of a function. It takes the place of the database.
type Call struct {
	pool   *sql.DB
	answer rows

	mu      sync.Mutex // covers the rest
	asked   bool
	sql     string
	args    []any
	refusal error // kept, since the function may ignore it
}

type callKey struct{}

// From returns the call that a context belongs to, or nil.
func From(ctx context.Context) *Call {
	call, _ := ctx.Value(callKey{}).(*Call)
	return call
}

// callContext ends as one context does, and has the values of another.
type callContext struct {
	context.Context
	values context.Context
	call   *Call
}

func (c callContext) Value(key any) any {
	if key == (callKey{}) {
		return c.call
	}
	return c.values.Value(key)
}

// Query answers a statement that was sent to a pool.
func (c *Call) Query(pool *sql.DB, query string, args []driver.NamedValue) (driver.Rows, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.refusal != nil:
	case pool != c.pool:
		c.refusal = unwatchable("it uses the pool of another database")
	case c.asked:
		c.refusal = unwatchable("it runs a second statement, %.100q; fetch everything in one SELECT, "+
			"with a join (in GORM, Joins in place of Preload) or json_group_array, or watch each by itself", query)
	default:
		c.asked, c.sql, c.args = true, query, make([]any, len(args))
		for i, arg := range args {
			c.args[i] = arg.Value
			if arg.Name != "" {
				c.args[i] = sql.Named(arg.Name, arg.Value)
			}
		}
		return &c.answer, nil
	}
	return nil, c.refusal
}

// Exec refuses a statement that was sent for its effect.
func (c *Call) Exec(query string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refusal == nil {
		c.refusal = unwatchable("it executes %.100q, and may only run a SELECT", query)
	}
	return c.refusal
}

// outcome returns what is wrong with a call that has returned err.
func (c *Call) outcome(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.refusal != nil || c.asked:
		return c.refusal
	case err != nil:
		return fmt.Errorf("the function failed before any statement reached the database: %w", err)
	}
	return unwatchable("no statement reached the database; it must query db.SQL(), with the context that it is given (in GORM, WithContext)")
}
