// Package queryfile reads files of named queries, as sqlc spells them:
//
//	-- name: Board :many
//	SELECT * FROM issue WHERE project_id = sqlc.arg(project);
package queryfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/token"
)

// Query is one statement of a file.
type Query struct {
	Name    string  // empty if it has no name line, and then it is left out
	Line    int     // of its name
	Written string  // as the file has it
	SQL     string  // with every parameter spelled :key
	Params  []Param // in the order of their first use
	LeftOut error   // why it cannot be followed, if it cannot
}

// Param is a parameter.
type Param struct {
	Name     string // a question mark has the name that sqlc gives it, or else its key
	Key      string // the name that it was written with, or a question mark's position: "1", "2" and so on
	Optional bool   // sqlc.narg: it is NULL if it is not given
	List     List
}

// List says whether a parameter takes a list, and what one value is to it.
type List uint8

// The ways to take a list.
const (
	NoList List = iota
	Items       // in IN (…), where one value stays as it is
	Array       // in json_each, where one value is JSON if it can be, and else a list of one
	Slice       // sqlc.slice, where it is a list of one
)

// returnsRows has sqlc's commands.
var returnsRows = map[string]bool{
	"one": true, "many": true, "batchone": true, "batchmany": true,
	"exec": false, "execresult": false, "execrows": false, "execlastid": false, "batchexec": false, "copyfrom": false,
}

// Parse returns the statements of a file's decoded text, in their order. An error names its line.
func Parse(text string) ([]Query, error) {
	var queries []Query
	line, counted, lines := 1, 0, map[string]int{}
	for _, s := range split(text) {
		line, counted = line+strings.Count(text[counted:s.pos], "\n"), s.pos
		q := Query{Name: s.name, Line: line}
		if len(s.body) > 0 {
			q.Written = text[s.body[0].Pos:s.body[len(s.body)-1].End]
		}
		switch {
		case s.rank == noName:
			q.LeftOut = errors.New(`it has no "-- name:" line before it`)
		case s.rank == malformed:
			return nil, fmt.Errorf(`line %d: a name is one word, as in "-- name: Board" or "-- name: Board :many"`, line)
		case lines[q.Name] != 0:
			return nil, fmt.Errorf("line %d: query %q is also on line %d", line, q.Name, lines[q.Name])
		default:
			lines[q.Name] = line
			q.LeftOut = q.read(text, s)
		}
		queries = append(queries, q)
	}
	if len(lines) == 0 {
		return nil, errors.New(`there are no queries: put a line such as "-- name: Board" before each`)
	}
	return queries, nil
}

// read sets the query's text and parameters, or returns why it is to be left out.
func (q *Query) read(text string, s statement) error {
	switch rows, known := returnsRows[s.command]; {
	case len(s.body) == 0:
		return errors.New("it is empty")
	case writes(s.body):
		return errors.New("it writes")
	case s.command != "" && !known:
		return fmt.Errorf("sqlc has no command :%s", s.command)
	case s.command != "" && !rows:
		return fmt.Errorf("the command :%s returns no rows", s.command)
	}
	if err := q.respell(text, s.body); err != nil {
		return err
	}
	q.nameQuestionMarks()
	return nil
}

// writes reports whether a statement changes rows, perhaps after a WITH clause.
func writes(body []token.Token) bool {
	return slices.ContainsFunc(body, func(t token.Token) bool {
		return t.Kind == token.INSERT || t.Kind == token.UPDATE || t.Kind == token.DELETE || t.Kind == token.INTO
	})
}
