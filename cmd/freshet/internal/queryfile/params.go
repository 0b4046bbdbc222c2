package queryfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/meyer/token"
)

var word = regexp.MustCompile(`^[\pL\pN_]+$`)

// respell sets the query's text and parameters from its tokens.
func (q *Query) respell(text string, body []token.Token) error {
	var sql strings.Builder
	at, highest, places := body[0].Pos, 0, map[string]int{}
	for i := 0; i < len(body); i++ {
		t := body[i]
		sql.WriteString(text[at:t.Pos])
		switch macro, operand := macroAt(text, body[i:]); {
		case t.Kind == token.VARIABLE:
			name := t.Text(text)[1:]
			if name == "" {
				name = strconv.Itoa(highest + 1)
			}
			if n, err := strconv.Atoi(name); err == nil {
				highest = max(highest, n)
			}
			sql.WriteString(q.use(Param{Key: name, List: listAfter(text, body[:i])}, places))
		case macro == "":
			sql.WriteString(t.Text(text))
		case macro == "arg" || macro == "narg" || macro == "slice":
			p := Param{Key: strings.Trim(operand, "'\"`"), Optional: macro == "narg", List: listAfter(text, body[:i])}
			if !word.MatchString(p.Key) {
				return fmt.Errorf("the name in sqlc.%s(%s) is not one word", macro, operand)
			}
			if macro == "slice" {
				p.List = Slice
			}
			sql.WriteString(q.use(p, places))
			i += macroLength - 1
		case macro == "embed":
			sql.WriteString(operand + ".*")
			i += macroLength - 1
		default:
			return fmt.Errorf("sqlc.%s is not supported", macro)
		}
		at = body[i].End
	}
	q.SQL = sql.String()
	return nil
}

// use notes a parameter, and returns its spelling. places has the index of each key among the Params.
func (q *Query) use(p Param, places map[string]int) string {
	if i, ok := places[p.Key]; ok {
		known := &q.Params[i]
		known.Optional, known.List = known.Optional || p.Optional, max(known.List, p.List)
	} else {
		p.Name, places[p.Key] = p.Key, len(q.Params)
		q.Params = append(q.Params, p)
	}
	return ":" + p.Key
}

// listAfter returns what a parameter makes of a list, by the tokens before it.
func listAfter(text string, before []token.Token) List {
	n := len(before)
	switch {
	case n < 2 || before[n-1].Kind != token.LP:
	case before[n-2].Kind == token.IN:
		return Items
	case slices.Contains([]string{"json_each", "json_tree"}, strings.ToLower(before[n-2].Text(text))):
		return Array
	}
	return NoList
}

const macroLength = 6 // sqlc . arg ( x )

// macroAt returns the name and the operand of the sqlc macro that tokens begin with, if they do.
func macroAt(text string, tokens []token.Token) (macro, operand string) {
	if len(tokens) < macroLength || !strings.EqualFold(tokens[0].Text(text), "sqlc") ||
		tokens[1].Kind != token.DOT || tokens[3].Kind != token.LP || tokens[5].Kind != token.RP {
		return "", ""
	}
	return strings.ToLower(tokens[2].Text(text)), tokens[4].Text(text)
}
