package terminal

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/value"
)

// A nested result is spread over columns of its own, one for each member, and has a line for each element.
const (
	mostDepth   = 3 // of arrays and objects; what lies deeper is shown as JSON
	mostMembers = 8 // of one column; more are shown as JSON
)

// cell is one value, somewhere in a row's column.
type cell struct {
	member string // the path to it in a nested result; "" for a plain value
	line   int
	text   string // escaped
	number bool
	faint  bool
	fresh  bool // the row did not have it before
}

// spreader lays out one value.
type spreader struct {
	limits Size // the most cells of text, and elements of an array, that are worth making
	cells  []cell
}

// spread adds the cells of v, which was old before, from a line on, and returns how many lines they take.
func (s *spreader) spread(v, old value.Value, member string, line, depth int) int {
	v, old = result.Parsed(v), result.Parsed(old)
	switch {
	case depth < mostDepth && v.Kind() == value.KindObject:
		height := 1
		names, members := v.Members()
		for i, name := range names.List {
			if slices.Index(names.List, name) == i {
				path := strings.TrimPrefix(member+"."+Escape(name), ".")
				height = max(height, s.spread(members[i], memberOf(old, name), path, line, depth+1))
			}
		}
		return height
	case depth < mostDepth && v.Kind() == value.KindArray:
		return s.spreadArray(v, old, member, line, depth)
	}
	c := cell{member: member, line: line, text: s.spell(v), faint: v.IsNull(), fresh: !value.Same(v, old)}
	c.number = v.Kind() == value.KindInt || v.Kind() == value.KindReal
	s.cells = append(s.cells, c)
	return 1
}

func (s *spreader) spreadArray(v, old value.Value, member string, line, depth int) (height int) {
	shown, unchanged := 0, value.Same(v, old)
	for _, element := range v.Elements().All() {
		if shown == s.limits.Height && shown > 0 {
			more := cell{member: member, line: line + height, text: ellipsis + strconv.Itoa(v.Elements().Len()-shown) + " more", faint: true}
			if at := slices.IndexFunc(s.cells, func(c cell) bool { return c.line >= line && strings.HasPrefix(c.member, member) }); at >= 0 {
				more.member = s.cells[at].member
			}
			s.cells = append(s.cells, more)
			return height + 1
		}
		before := element
		if !unchanged && !hasElement(old, element) {
			before = value.Null
		}
		height += s.spread(element, before, member, line+height, depth+1)
		shown++
	}
	return max(height, 1)
}

func memberOf(object value.Value, name string) value.Value {
	if object.Kind() == value.KindObject {
		if names, members := object.Members(); slices.Contains(names.List, name) {
			return members[slices.Index(names.List, name)]
		}
	}
	return value.Null
}

// hasElement looks among an array's first elements only, since others are not on the screen.
func hasElement(array, element value.Value) bool {
	const first = 100
	for i := 0; array.Kind() == value.KindArray && i < min(first, array.Elements().Len()); i++ {
		if _, other := array.Elements().At(i); value.Same(other, element) {
			return true
		}
	}
	return false
}

// spell returns a value as the sqlite3 shell would, but for NULL and blobs.
func (s *spreader) spell(v value.Value) string {
	text := v.Text()
	if most := 16 * s.limits.Width; most > 0 && len(text) > most { // the rest would be cut off
		text = text[:most]
	}
	switch {
	case v.IsNull():
		return "NULL"
	case v.Kind() == value.KindBlob:
		return value.Blob(text).String()
	case v.Kind() == value.KindReal && !math.IsInf(v.Real(), 0):
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v.Real(), 'g', 15, 64), 64)
		return value.Real(rounded).String()
	}
	return Escape(text)
}
