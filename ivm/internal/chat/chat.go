// Package chat is sqlc's output for a small application, for tests.
package chat

import (
	"database/sql/driver"
	_ "embed"
	"fmt"
	"strings"
)

// Schema makes the tables.
//
//go:embed schema.sql
var Schema string

// Room is a column's override. It is stored without its leading #.
type Room string

// Scan implements sql.Scanner.
func (r *Room) Scan(src any) error {
	*r = Room(fmt.Sprint("#", src))
	return nil
}

// Value implements driver.Valuer.
func (r Room) Value() (driver.Value, error) { return strings.TrimPrefix(string(r), "#"), nil }
