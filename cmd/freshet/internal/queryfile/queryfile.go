// Package queryfile reads files of named queries, as sqlc spells them:
//
//	-- name: Board :many
//	SELECT * FROM issue WHERE project_id = sqlc.arg(project);
package queryfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/lexer"
	"github.com/sqlc-dev/meyer/token"
)

// Query is one named statement.
type Query struct {
	Name   string
	Line   int     // of its name
	SQL    string  // with every parameter spelled :name
	Params []Param // in the order of their first use
	Writes bool    // it is an INSERT, UPDATE or the like, of which sqlc's files are full
}

// Param is a parameter. One that has only a position is named by that: "1", "2" and so on.
type Param struct {
	Name     string
	Optional bool // sqlc.narg: it is NULL if it is not given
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

var (
	heading     = regexp.MustCompile(`(?i)^(?:--|/\*)\s*name\s*:\s*(.*?)\s*(?:\*/)?$`)
	nameAndKind = regexp.MustCompile(`^([^\s:]+)\s*(?::(\w+))?$`)
)

// Parse returns the queries of a file's decoded text, in their order. An error names its line.
func Parse(text string) ([]Query, error) {
	tokens, trivia := lexer.LexFile(text)
	headings := slices.DeleteFunc(trivia, func(t token.Token) bool { return !heading.MatchString(t.Text(text)) })
	if len(headings) == 0 {
		return nil, errors.New(`there are no queries: put a line such as "-- name: Board" before each`)
	}
	line, counted := 1, 0
	lineAt := func(pos int) int {
		line, counted = line+strings.Count(text[counted:pos], "\n"), pos
		return line
	}
	if tokens[0].Pos < headings[0].Pos {
		return nil, fmt.Errorf(`line %d: a statement has no "-- name:" line before it`, lineAt(tokens[0].Pos))
	}
	queries, lines := make([]Query, len(headings)), map[string]int{}
	for i, h := range headings {
		q, end := &queries[i], len(text)
		if i+1 < len(headings) {
			end = headings[i+1].Pos
		}
		q.Line = lineAt(h.Pos)
		parts := nameAndKind.FindStringSubmatch(heading.FindStringSubmatch(h.Text(text))[1])
		if parts == nil {
			return nil, fmt.Errorf(`line %d: a name is one word, as in "-- name: Board" or "-- name: Board :many"`, q.Line)
		}
		q.Name = parts[1]
		if lines[q.Name] != 0 {
			return nil, fmt.Errorf("line %d: query %q is also on line %d", q.Line, q.Name, lines[q.Name])
		}
		lines[q.Name] = q.Line
		n := slices.IndexFunc(tokens, func(t token.Token) bool { return t.Pos >= end || t.Kind == token.EOF })
		body := tokens[:n]
		tokens = tokens[n:]
		for len(body) > 0 && body[len(body)-1].Kind == token.SEMI {
			body = body[:len(body)-1]
		}
		if len(body) == 0 {
			return nil, fmt.Errorf("line %d: query %q is empty", q.Line, q.Name)
		}
		q.Writes = strings.HasPrefix(parts[2], "exec") || writes(body)
		if q.Writes {
			continue
		}
		if err := q.respell(text, body); err != nil {
			return nil, fmt.Errorf("line %d: query %q: %w", q.Line, q.Name, err)
		}
	}
	return queries, nil
}

// writes reports whether a statement changes rows, perhaps after a WITH clause.
func writes(body []token.Token) bool {
	for i, t := range body {
		if t.Kind == token.SEMI {
			break
		}
		if t.Kind == token.INSERT || t.Kind == token.UPDATE || t.Kind == token.DELETE || t.Kind == token.INTO && i > 0 && body[i-1].Kind == token.REPLACE {
			return true
		}
	}
	return false
}
