package sqlitedb

import (
	"strings"

	"github.com/sqlc-dev/meyer/lexer"
	"github.com/sqlc-dev/meyer/token"
)

// tokens reads SQL text. The lexer takes a whole text and needs eight times its size, so it is given
// a window at a time: most statements need only their start read, and a script may be a whole dump.
type tokens struct {
	text string
	at   int // the end of what has been read

	ahead      []token.Token // what is left of the window
	from, size int           // of the window
}

const (
	firstWindow, longWindow = 12, 16 << 10
	lookahead               = 3 // bytes past a token's end that can change it
)

// next returns a token's text, and "" at the end.
func (t *tokens) next() string {
	if t.at == len(t.text) {
		return ""
	}
	if t.at == 0 { // most statements start with a keyword and a space, and are spared the lexer's allocation
		if word, _, _ := strings.Cut(t.text, " "); token.Lookup(word) != token.ID {
			t.at = len(word)
			return word
		}
	}
	if len(t.ahead) == 0 {
		t.lex()
	}
	found := t.ahead[0]
	t.ahead, t.at = t.ahead[1:], t.from+found.End
	return t.text[t.from+found.Pos : t.at]
}

// lex moves the window on, and widens it until it has a token that its end does not cut.
func (t *tokens) lex() {
	t.from, t.size = t.at, min(max(2*t.size, firstWindow), longWindow)
	for t.from+t.size < len(t.text) {
		t.ahead = lexer.Lex(t.text[t.from : t.from+t.size])
		for n := len(t.ahead); n > 0; n-- {
			if last := t.ahead[n-1]; last.Kind != token.EOF && last.End+lookahead <= t.size {
				t.ahead = t.ahead[:n]
				return
			}
		}
		t.size *= 2
	}
	t.ahead = lexer.Lex(t.text[t.from:])
}

// skip reads the next token if it is one of words.
func (t *tokens) skip(words ...string) bool {
	ahead := *t
	if !is(ahead.next(), words...) {
		return false
	}
	*t = ahead
	return true
}

func (t *tokens) name() string { return strings.Trim(t.next(), "\"'`[]") }

// skipStatement reads through the semicolon that ends a statement. A trigger ends at "; END;".
func (t *tokens) skipStatement(trigger bool) {
	if !strings.Contains(strings.TrimSuffix(t.text[t.at:], ";"), ";") {
		t.at, t.ahead = len(t.text), nil
		return
	}
	depth := 0 // a virtual table's arguments may hold semicolons
	for word := t.next(); word != ""; word = t.next() {
		switch {
		case word == "(":
			depth++
		case word == ")":
			depth--
		case word != ";" || depth > 0:
		case !trigger:
			return
		case t.skip("END"):
			trigger = false
		}
	}
}
