package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/lexer"
	"github.com/sqlc-dev/meyer/parser"
	"github.com/sqlc-dev/meyer/token"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// Limits on a query's text. SQLite adds its own: 64 tables in a join, and 1,000 levels in an expression.
const (
	MaxLength  = 1 << 20 // bytes
	MaxNesting = 200     // parentheses
)

// Errors of queries that are refused.
var (
	ErrNotSelect    = errors.New("not one SELECT statement")
	ErrTooLarge     = errors.New("query too large")
	ErrUnfollowable = errors.New("the query's result cannot be followed")
)

// Statement is one SELECT that SQLite accepts.
type Statement struct {
	SQL     string
	Columns []string // as SQLite names them
	Types   []string // as the columns are declared; "" for an expression
	Params  []string // with their sigils; "" for a bare question mark

	tree         *ast.SelectStmt
	firstWith    int // where in SQL the first WITH is, or its length
	otherSchemas map[string]string
	lists        []bool // by parameter; nil if none is one
}

// Parse checks a query, and has SQLite prepare it on conn for its errors and names.
func Parse(conn *sqlite.Conn, catalog *Catalog, sql string) (s *Statement, err error) {
	err = Try(func() { s = must(parse(conn, catalog, sql)) })
	return s, err
}

func parse(conn *sqlite.Conn, catalog *Catalog, sql string) (*Statement, error) {
	if len(sql) > MaxLength {
		return nil, fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, len(sql), MaxLength)
	}
	sql = strings.TrimPrefix(sql, "\ufeff")
	// Preparing is not harmless for every statement: many pragmas take effect right then.
	tokens := lexer.Lex(sql)
	if err := checkTokens(sql, tokens); err != nil {
		return nil, err
	}
	if err := checkExpansion(catalog, sql, tokens); err != nil {
		return nil, err
	}
	stmt, err := conn.Prepare(sql)
	if err != nil {
		return nil, explainMissing(sql, err)
	}
	defer stmt.Close()
	if !stmt.ReadOnly() {
		return nil, fmt.Errorf("%w: it writes", ErrNotSelect)
	}
	s := &Statement{SQL: sql[:len(sql)-len(stmt.Tail)], Columns: stmt.Columns(), Types: stmt.DeclaredTypes(), Params: stmt.Params()}
	s.tree = must(parseSelect(s.SQL))
	s.otherSchemas = otherSchemas(conn)
	s.firstWith = len(sql)
	if at := slices.IndexFunc(tokens, func(t token.Token) bool { return t.Kind == token.WITH }); at >= 0 {
		s.firstWith = tokens[at].Pos
	}
	return s, nil
}

func checkTokens(sql string, tokens []token.Token) error {
	depth, started, ended := 0, false, false
	for _, t := range tokens {
		switch {
		case t.Kind == token.SEMI || t.Kind == token.EOF:
			ended = started
		case ended:
			return fmt.Errorf("%w: more follows the first semicolon", ErrNotSelect)
		case !started && t.Kind != token.SELECT && t.Kind != token.WITH && t.Kind != token.VALUES:
			return fmt.Errorf("%w: it starts with %.40q", ErrNotSelect, t.Text(sql))
		case t.Kind == token.LP:
			depth++
			if depth > MaxNesting {
				return fmt.Errorf("%w: parentheses nest deeper than %d", ErrTooLarge, MaxNesting)
			}
		case t.Kind == token.RP:
			depth--
		default:
			started = true
		}
	}
	if !started {
		return fmt.Errorf("%w: it is empty", ErrNotSelect)
	}
	return nil
}

// checkExpansion refuses a query before SQLite meets it, if its subqueries' columns multiply beyond measure
// when they are written out. SQLite would do that as it prepares the query, and cannot be stopped meanwhile.
func checkExpansion(catalog *Catalog, sql string, tokens []token.Token) error {
	selects := 0.0
	for _, t := range tokens {
		if t.Kind == token.SELECT {
			selects++
		}
	}
	if selects == 0 || math.Pow(float64(len(tokens))/selects, selects) < 50*maxExprSize { // the most that it could come to
		return nil
	}
	tree, err := parseSelect(sql)
	if err == nil {
		_, err = (&Statement{SQL: sql, tree: tree, Params: make([]string, len(tokens))}).Bind(catalog, nil, nil)
	}
	if errors.Is(err, ErrTooLarge) {
		return err
	}
	return nil // SQLite's checks come next, and say what else is wrong
}

// parseSelect returns the SELECT that sql is, or that defines it if it is a CREATE VIEW.
func parseSelect(sql string) (*ast.SelectStmt, error) {
	stmts, err := parser.ParseString(sql)
	if err != nil {
		return nil, err
	}
	if respelt := respellNotNull(sql, stmts[0]); respelt != sql {
		return parseSelect(respelt)
	}
	switch stmt := stmts[0].(type) {
	case *ast.SelectStmt:
		return stmt, nil
	case *ast.CreateViewStmt:
		return stmt.Select, nil
	}
	return nil, ErrNotSelect
}

// respellNotNull respells the postfix NOT NULL as NOTNULL, at the same length. They mean the same, and the
// parser groups `NOT a NOT NULL` wrongly.
func respellNotNull(sql string, tree ast.Node) string {
	var ends []int
	ast.Walk(tree, func(n ast.Node) bool {
		if check, ok := n.(*ast.NullCheckExpr); ok && check.Test == ast.TestNotNullWords {
			ends = append(ends, check.End())
		}
		return true
	})
	if ends == nil {
		return sql
	}
	text, tokens := []byte(sql), lexer.Lex(sql)
	for _, end := range ends {
		i, _ := slices.BinarySearchFunc(tokens, end, func(t token.Token, end int) int { return t.End - end })
		from := tokens[i-1].Pos
		copy(text[from:end], fmt.Sprintf("%-*s", end-from, "NOTNULL"))
	}
	return string(text)
}

// Constant is a literal that a condition compares a column with for equality.
type Constant struct {
	Text    string
	literal *ast.Literal
}

// Template returns the statement's text without such constants. Queries with one template differ only
// in them, and can share operators if those that differ are bound as further parameters.
func (s *Statement) Template() (string, []Constant) {
	var constants []Constant
	var visit func(ast.Expr)
	visit = func(e ast.Expr) {
		binary, ok := unparen(e).(*ast.BinaryExpr)
		switch {
		case ok && binary.Op == ast.OpAnd:
			visit(binary.X)
			visit(binary.Y)
		case ok && binary.Op == ast.OpEq:
			for _, side := range []ast.Expr{binary.X, binary.Y} {
				if literal, ok := side.(*ast.Literal); ok && (literal.Kind == ast.LitInteger || literal.Kind == ast.LitString) {
					constants = append(constants, Constant{literal.Raw, literal})
				}
			}
		}
	}
	ast.Walk(s.tree, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.SelectQuery:
			visit(n.Where)
		case *ast.TableRef:
			visit(n.On)
		}
		return true
	})
	slices.SortFunc(constants, func(a, b Constant) int { return a.literal.Pos() - b.literal.Pos() })
	var template strings.Builder
	at := 0
	for _, c := range constants {
		template.WriteString(s.SQL[at:c.literal.Pos()] + "\x00")
		at = c.literal.End()
	}
	return template.String() + s.SQL[at:], constants
}
