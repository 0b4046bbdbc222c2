package queryfile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/lexer"
	"github.com/sqlc-dev/meyer/token"
)

// rank is how surely a comment names a statement. sqlc takes only a line in its own spelling, so a file of its may
// have other comments that begin with "name:". Those count only where a statement has nothing better.
type rank uint8

const (
	noName    rank = iota
	malformed      // -- name: two words
	loose          // --Name:Board
	plain          // -- name: Board
	complete       // -- name: Board :many
)

// heading is a comment that may name a statement.
type heading struct {
	pos           int
	name, command string
	rank          rank
	beginsLine    bool
}

// statement is the tokens between a heading and a semicolon. Without a name, pos is that of the first.
type statement struct {
	heading
	body []token.Token
}

var (
	nameComment    = regexp.MustCompile(`(?i)^(?:--|/\*)\s*name\s*:\s*(.*?)\s*(?:\*/)?$`)
	nameAndCommand = regexp.MustCompile(`^([^\s:]+)\s*(?::\s*(\w+))?$`)
)

func headingOf(text string, comment token.Token) heading {
	found := nameComment.FindStringSubmatch(comment.Text(text))
	if found == nil {
		return heading{}
	}
	before := strings.TrimRight(text[:comment.Pos], " \t")
	h := heading{pos: comment.Pos, beginsLine: before == "" || strings.HasSuffix(before, "\n")}
	exact := h.beginsLine && strings.HasPrefix(found[0][2:], " name:")
	parts := nameAndCommand.FindStringSubmatch(found[1])
	if parts == nil {
		if exact {
			h.rank = malformed
		}
		return h
	}
	h.name, h.command = parts[1], strings.ToLower(parts[2])
	switch _, known := returnsRows[h.command]; {
	case known:
		h.rank = complete
	case exact:
		h.rank = plain
	default:
		h.rank = loose
	}
	return h
}

// split returns a file's statements. Of several in a row that have no name, it returns the first.
func split(text string) []statement {
	var (
		statements []statement
		open       *statement // the one that no semicolon has ended
		progress   progress
	)
	tokens, comments := lexer.LexFile(text)
	for _, t := range tokens {
		var headings []heading
		for ; len(comments) > 0 && comments[0].Pos < t.Pos; comments = comments[1:] {
			h := headingOf(text, comments[0])
			// A semicolon may be missing, but a comment within a statement is no name.
			interrupts := h.beginsLine && (h.rank == complete || progress.mayEndBefore(t))
			if h.rank > noName && (open == nil || interrupts) && (t.Kind != token.EOF || h.rank >= plain) {
				headings = append(headings, h)
			}
		}
		if len(headings) > 0 {
			best := slices.MaxFunc(headings, func(a, b heading) int { return int(a.rank) - int(b.rank) }).rank
			for _, h := range slices.DeleteFunc(headings, func(h heading) bool { return h.rank < best }) {
				statements = append(statements, statement{heading: h})
			}
			open = &statements[len(statements)-1]
		}
		if t.Kind == token.SEMI || t.Kind == token.EOF {
			open = nil
			continue
		}
		if open == nil {
			statements = append(statements, statement{heading: heading{pos: t.Pos}})
			open = &statements[len(statements)-1]
		}
		progress = progress.after(t, len(open.body) == 0)
		open.body = append(open.body, t)
	}
	return slices.CompactFunc(statements, func(a, b statement) bool { return a.rank == noName && b.rank == noName })
}

// progress is how far a statement has come.
type progress struct {
	depth     int  // of parentheses
	needsVerb bool // it is in a WITH clause, or just after UNION or the like
}

func (p progress) after(t token.Token, first bool) progress {
	if first {
		return progress{needsVerb: t.Kind == token.WITH}
	}
	switch {
	case t.Kind == token.LP:
		p.depth++
	case t.Kind == token.RP:
		p.depth--
	case p.depth > 0:
	case t.Kind == token.UNION || t.Kind == token.EXCEPT || t.Kind == token.INTERSECT:
		p.needsVerb = true
	case isVerb(t):
		p.needsVerb = false
	}
	return p
}

func (p progress) mayEndBefore(t token.Token) bool {
	return p.depth == 0 && !p.needsVerb && (isVerb(t) && t.Kind != token.VALUES || t.Kind == token.WITH)
}

func isVerb(t token.Token) bool {
	return slices.Contains([]token.Kind{token.SELECT, token.VALUES, token.INSERT, token.UPDATE, token.DELETE}, t.Kind)
}
