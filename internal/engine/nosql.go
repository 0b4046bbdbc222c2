package engine

import (
	"context"
	"database/sql/driver"
)

// noSQL is the memory store's pool, so that a program that uses it gets an error and not a nil pointer.
type noSQL struct{}

func (noSQL) Connect(context.Context) (driver.Conn, error) { return nil, ErrNoSQL }
func (noSQL) Open(string) (driver.Conn, error)             { return nil, ErrNoSQL }
func (n noSQL) Driver() driver.Driver                      { return n }
