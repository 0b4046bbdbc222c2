package terminal

import (
	"strings"

	"github.com/rivo/uniseg"
)

// Style is how text looks, as the parameters of an SGR sequence.
type Style string

// The styles.
const (
	Plain Style = ""
	Bold  Style = "1"
	Faint Style = "2"
	Red   Style = "31"

	green  Style = "32"
	yellow Style = "1;33"
	cyan   Style = "36"
	struck Style = "9;31"
)

// span is escaped text in one style.
type span struct {
	text  string
	style Style
}

// Line is a line of harmless text. The zero Line is empty.
type Line struct{ spans []span }

// Text returns a line that shows any text.
func Text(style Style, text string) Line { return Line{[]span{{Escape(text), style}}} }

func (l *Line) add(style Style, escaped string) { l.spans = append(l.spans, span{escaped, style}) }

// render returns the line in at most width cells, or whole if that is 0.
func (l Line) render(width int, colour bool) string {
	var plain, out strings.Builder
	for _, s := range l.spans {
		plain.WriteString(s.text)
	}
	whole := strings.TrimRight(plain.String(), " ")
	shown := whole
	if width > 0 {
		shown = cut(whole, width)
	}
	if !colour {
		return shown
	}
	rest := shown
	if shown != whole {
		rest = strings.TrimSuffix(shown, ellipsis)
	}
	mark := shown[len(rest):]
	for _, s := range l.spans {
		text := rest[:min(len(s.text), len(rest))]
		rest = rest[len(text):]
		if s.style == Plain || text == "" {
			out.WriteString(text)
		} else {
			out.WriteString("\x1b[" + string(s.style) + "m" + text + "\x1b[0m")
		}
	}
	return out.String() + mark
}

const ellipsis = "…"

// cut returns text in at most width cells, without splitting a character.
func cut(text string, width int) string {
	if uniseg.StringWidth(text) <= width {
		return text
	}
	rest, state := text, -1
	for used := 0; ; {
		_, after, cells, next := uniseg.FirstGraphemeClusterInString(rest, state)
		used += cells
		if used >= width {
			return text[:len(text)-len(rest)] + ellipsis
		}
		rest, state = after, next
	}
}
