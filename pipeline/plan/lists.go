package plan

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/lexer"
	"github.com/sqlc-dev/meyer/token"
)

// Use is what a parameter can make of a list.
type Use uint8

const (
	// AsScalar means that it stands somewhere that only one value can.
	AsScalar Use = iota
	// AsJSON means that it is only tested for NULL or given to JSON functions, to which a list is a JSON array.
	AsJSON
	// AsItems means that the rest of its uses, at least one, are as an item of an IN.
	AsItems
)

// Uses returns that of each parameter.
func (s *Statement) Uses() []Use {
	uses, apt := make([]Use, len(s.Params)), map[ast.Node]bool{}
	used := make([]bool, len(uses))
	var note func(Use, []ast.Expr)
	note = func(use Use, list []ast.Expr) {
		for _, e := range list {
			if call, ok := unparen(e).(*ast.FuncCall); ok && use == AsJSON && (sameName(call.Name.Name, "coalesce") || sameName(call.Name.Name, "ifnull")) {
				note(use, call.Args)
			}
			if param, ok := unparen(e).(*ast.BindParam); ok {
				uses[param.Number-1], apt[param] = max(uses[param.Number-1], use), true
			}
		}
	}
	ast.Walk(s.tree, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.InExpr:
			note(AsItems, n.List)
		case *ast.TableRef:
			note(AsJSON, n.Args)
		case *ast.NullCheckExpr:
			note(AsJSON, []ast.Expr{n.X})
		case *ast.IsExpr:
			if literal, ok := n.Y.(*ast.Literal); ok && literal.Kind == ast.LitNull {
				note(AsJSON, []ast.Expr{n.X})
			}
		case *ast.FuncCall:
			if strings.HasPrefix(value.Lower(n.Name.Name), "json") {
				note(AsJSON, n.Args)
			}
		}
		return true
	})
	for _, param := range s.parameters() {
		used[param.Number-1] = true
		if !apt[param] {
			uses[param.Number-1] = AsScalar
		}
	}
	for i := range uses {
		if !used[i] { // its number has been skipped, so it may be anything
			uses[i] = AsItems
		}
	}
	return uses
}

// parameters returns each use of a parameter, in the order of the text.
func (s *Statement) parameters() (list []*ast.BindParam) {
	ast.Walk(s.tree, func(n ast.Node) bool {
		if param, ok := n.(*ast.BindParam); ok {
			list = append(list, param)
		}
		return true
	})
	slices.SortFunc(list, func(a, b *ast.BindParam) int { return a.Pos() - b.Pos() })
	return list
}

// Values returns how many parameters the statement has once it is spread.
func (s *Statement) Values(args value.Row) (n int) {
	for _, param := range s.parameters() {
		n++
		if arg := args[param.Number-1]; IsList(arg) {
			n += arg.Elements().Len() - 1
		}
	}
	return n
}

// IsList reports whether an argument stands for the items of an IN.
func IsList(arg value.Value) bool { return arg.Kind() == value.KindArray }

// WithLists returns the statement for arguments of which those are lists that are among args. Its plan does not
// depend on their lengths.
func (s *Statement) WithLists(args value.Row) *Statement {
	listed := *s
	listed.lists = make([]bool, len(args))
	for i, arg := range args {
		listed.lists[i] = IsList(arg)
	}
	return &listed
}

// Spread returns a statement and its arguments as SQLite can run them, with a parameter for each item of a list.
func Spread(sql string, args value.Row) (string, value.Row, error) {
	if !slices.ContainsFunc(args, IsList) {
		return sql, args, nil
	}
	tree, err := parseSelect(sql)
	if err != nil {
		return "", nil, err
	}
	items := map[*ast.BindParam]ast.Expr{} // with any parentheses around each
	ast.Walk(tree, func(n ast.Node) bool {
		if in, ok := n.(*ast.InExpr); ok {
			for _, item := range in.List {
				if param, ok := unparen(item).(*ast.BindParam); ok && IsList(args[param.Number-1]) {
					items[param] = item
				}
			}
		}
		return true
	})
	var (
		text   strings.Builder
		spread value.Row
		at     int
	)
	for _, param := range (&Statement{tree: tree}).parameters() {
		replaced, values := ast.Expr(param), value.Row{args[param.Number-1]}
		if items[param] != nil {
			replaced, values = items[param], values[0].Items()
		}
		text.WriteString(sql[at:replaced.Pos()] + strings.TrimPrefix(strings.Repeat(",?", len(values)), ","))
		spread, at = append(spread, values...), replaced.End()
	}
	return withoutStrayCommas(text.String() + sql[at:]), spread, nil
}

// withoutStrayCommas mends the lists in which an empty one has stood beside other items.
func withoutStrayCommas(sql string) string {
	text, tokens := []byte(sql), lexer.Lex(sql)
	before := token.EOF
	for i, t := range tokens {
		if t.Kind == token.COMMA && (before == token.LP || tokens[i+1].Kind == token.COMMA || tokens[i+1].Kind == token.RP) {
			text[t.Pos] = ' '
		} else {
			before = t.Kind
		}
	}
	return string(text)
}
