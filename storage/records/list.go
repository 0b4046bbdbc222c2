package records

import (
	"context"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/durable"
)

// MaxPage is the most records that a page can have.
const MaxPage = 100

// Errors of List. The last two also match ErrInvalidCursor.
var (
	ErrPageSize      = fmt.Errorf("a page has 1 to %d records", MaxPage)
	ErrInvalidCursor = errors.New("invalid cursor")
	ErrCursorVersion = fmt.Errorf("%w: its version is unknown", ErrInvalidCursor)
	ErrForeignCursor = fmt.Errorf("%w: it is for another owner, collection or direction", ErrInvalidCursor)
)

// Query asks for a page of a collection.
type Query struct {
	Owner, Collection string
	Limit             int // from 1 to MaxPage
	Descending        bool
	Cursor            string // the Next of the page before; empty for the first page
}

// Page is part of a collection, in the byte order of its keys.
type Page struct {
	Records []Record
	// Next is an opaque token that is safe in a URL, or empty on the last page. It stays good for ever,
	// with any Limit, and whatever happens to the records.
	Next string
}

// Record is a key and its value.
type Record struct {
	Key   string
	Value json.RawMessage
}

func scanRecord(rows *sql.Rows, r *Record) error { return rows.Scan(&r.Key, (*[]byte)(&r.Value)) }

// List returns a page. Its cost does not depend on how deep in the collection it lies.
func (s *Store) List(ctx context.Context, q Query) (Page, error) {
	part, table, err := locate(q.Owner, q.Collection)
	if err != nil {
		return Page{}, err
	}
	if q.Limit < 1 || q.Limit > MaxPage {
		return Page{}, fmt.Errorf("%w, not %d", ErrPageSize, q.Limit)
	}
	args := []any{q.Owner, q.Collection, q.Limit + 1} // the extra one tells whether this page is the last
	if q.Cursor != "" {
		key, err := q.resume()
		if err != nil {
			return Page{}, err
		}
		args = append(args, key)
	}
	found, err := durable.Select(ctx, s.reader(), part, scanRecord, q.sql(table), args...)
	if len(found) <= q.Limit {
		return Page{Records: found}, err
	}
	return Page{found[:q.Limit], q.cursor(found[q.Limit-1].Key)}, nil
}

func (q Query) sql(table string) string {
	past, order := ` AND key > ?4`, ` ORDER BY key`
	if q.Descending {
		past, order = ` AND key < ?4`, ` ORDER BY key DESC`
	}
	if q.Cursor == "" {
		past = ""
	}
	return `SELECT key, value FROM ` + table + ` WHERE owner = ?1 AND collection = ?2` + past + order + ` LIMIT ?3`
}

const (
	cursorVersion = "1"
	maxCursor     = 8192
)

// cursor ends each field with a NUL, which no name has. So one that was cut short is not taken for another.
func (q Query) cursor(key string) string {
	fields := []string{cursorVersion, strconv.FormatBool(q.Descending), q.Owner, q.Collection, key, ""}
	return base64.RawURLEncoding.EncodeToString([]byte(strings.Join(fields, "\x00")))
}

// resume returns the key in the query's cursor.
func (q Query) resume() (key string, err error) {
	if len(q.Cursor) > maxCursor {
		return "", fmt.Errorf("%w: it is longer than %d bytes", ErrInvalidCursor, maxCursor)
	}
	decoded, err := base64.RawURLEncoding.DecodeString(q.Cursor)
	fields := strings.Split(string(decoded), "\x00")
	if _, notNumber := strconv.ParseUint(fields[0], 10, 64); err != nil || notNumber != nil || len(fields) < 2 {
		return "", fmt.Errorf("%w: it is malformed", ErrInvalidCursor)
	}
	if fields[0] != cursorVersion {
		return "", ErrCursorVersion
	}
	if len(fields) != 6 || durable.CheckKey(fields[4]) != nil {
		return "", fmt.Errorf("%w: it is malformed", ErrInvalidCursor)
	}
	made, key := Query{Descending: fields[1] == "true", Owner: fields[2], Collection: fields[3]}, fields[4]
	switch {
	case made.cursor(key) != q.Cursor:
		return "", fmt.Errorf("%w: it is not in canonical form", ErrInvalidCursor)
	case q.cursor(key) != q.Cursor:
		return "", ErrForeignCursor
	}
	return key, nil
}
