package measure

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Answer is what an engine's views held at one point of a script.
type Answer struct {
	Who    string
	Played int                        // steps after the script's Views
	Views  map[string]json.RawMessage // arrays of rows, by name
	// Unopened counts the views that a peer had no time to open.
	Unopened int
	// Wrong, if set, is told of a mismatch, which then fails nothing: a peer's fault is not the run's.
	Wrong func(error)
}

// ErrMismatch means that a view's result is not SQLite's.
var ErrMismatch = errors.New("the result differs from SQLite's")

// Check compares a JSON array of rows with what a query returns.
func Check(conn *sqlite.Conn, query string, args value.Row, text []byte, ordered bool) error {
	stmt, err := conn.Cached(query)
	if err != nil {
		return err
	}
	names := result.Names(stmt.Columns())
	var rows [][]byte
	err = stmt.Each(args, func(stmt *sqlite.Stmt) bool {
		rows = append(rows, result.AppendRow(nil, names, stmt.Row()))
		return true
	})
	if err != nil {
		return err
	}
	want, err := canonicalRows(fmt.Appendf(nil, "[%s]", bytes.Join(rows, []byte(","))), ordered)
	if err != nil {
		return err
	}
	got, err := canonicalRows(text, ordered)
	if err != nil {
		return err
	}
	if len(got) != len(want) {
		return fmt.Errorf("%w: it has %d rows, and should have %d", ErrMismatch, len(got), len(want))
	}
	for i := range got {
		if got[i] != want[i] {
			return fmt.Errorf("%w: row %d is %s, and should be %s", ErrMismatch, i+1, got[i], want[i])
		}
	}
	return nil
}

// canonicalRows spells each row in one way, with its members in the order of their names.
func canonicalRows(result []byte, ordered bool) ([]string, error) {
	var rows []any
	if err := decode(result, &rows); err != nil {
		return nil, err
	}
	texts := make([]string, len(rows))
	for i, row := range rows {
		text, err := json.Marshal(unquoted(row))
		if err != nil {
			return nil, err
		}
		texts[i] = string(text)
	}
	if !ordered {
		slices.Sort(texts)
	}
	return texts, nil
}

func decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// unquoted parses the nested results of a row, which SQLite returns as text.
func unquoted(row any) any {
	members, _ := row.(map[string]any)
	for name, member := range members {
		if text, _ := member.(string); text != "" && (text[0] == '[' || text[0] == '{') && json.Valid([]byte(text)) {
			var nested any
			_ = decode([]byte(text), &nested)
			members[name] = nested
		}
	}
	return row
}
